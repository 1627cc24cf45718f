"""How cost grows with the number of contexts C, relative to C log C. At most 1 means no faster than that."""

import math

from timing import seconds

import abm

COUNTS = (16, 64, 256, 1024, 4096)
ROWS = 16_384  # keywords × contexts, so that Python's own cost is shared alike at every count


def seconds_a_keyword(count: int) -> float:
    """A whole run: searching, planning, best responses, traffic and tables. Nobody rests at this rate."""
    keywords = ROWS // count
    keys = {"epochs": 5, "market.keywords": keywords, "exploration.rate": 0.2}
    scenario = abm.load_scenario({"contexts": {"count": count, "kind": "continuous", "search_rounds": 5}}, keys)
    return seconds(lambda: abm.run(scenario, workers=1)) / keywords


def measure() -> dict[str, float]:
    """Each count's cost over C log C, as a multiple of that at the smallest count."""
    costs = {count: seconds_a_keyword(count) / (count * math.log(count)) for count in COUNTS}
    return {f"cost over C log C at C = {count}": costs[count] / costs[COUNTS[0]] for count in COUNTS[1:]}
