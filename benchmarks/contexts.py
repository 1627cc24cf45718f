"""How cost grows with the number of contexts C, relative to C log C. At most 1 means no faster than that."""

import math
import time

import abm
from abm.study.markets import Markets
from abm.study.simulate import simulate

COUNTS = (16, 64, 256, 1024, 4096)
ROWS = 16_384  # keywords × contexts, so that Python's own cost is shared alike at every count
REPEATS = 3


def seconds_a_keyword(count: int) -> float:
    """A whole run: searching, planning, best responses, traffic and tables. Nobody rests at this rate."""
    keywords = ROWS // count
    keys = {"epochs": 5, "market.keywords": keywords, "exploration.rate": 0.2}
    scenario = abm.load_scenario({"contexts": {"count": count, "kind": "continuous", "search_rounds": 5}}, keys)
    start = time.process_time()
    for block in Markets(scenario.market).blocks(scenario):
        simulate(scenario, block)
    return (time.process_time() - start) / keywords


def measure() -> dict[str, float]:
    """Each count's cost over C log C, as a multiple of that at the smallest count."""
    costs = {
        count: min(seconds_a_keyword(count) for _ in range(REPEATS)) / (count * math.log(count)) for count in COUNTS
    }
    return {f"cost_over_c_log_c_at_{count}": costs[count] / costs[COUNTS[0]] for count in COUNTS[1:]}


if __name__ == "__main__":
    print(measure())
