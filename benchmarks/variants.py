"""Each pricing rule's and strategy's time, over the default scenario's."""

import time

import abm
from abm.agents.catalogue import STRATEGIES

REPEATS = 3
VARIANTS = {
    **{rule: {"engine.pricing": rule} for rule in ("vcg", "first_price")},
    **{name: {"advertisers.strategy": name} for name in STRATEGIES if name != "best_response"},
}


def seconds(keys: dict[str, str]) -> float:
    start = time.process_time()
    abm.run(None, keys)
    return time.process_time() - start


def measure() -> dict[str, float]:
    """The fastest of a few rounds, in which the variants alternate. The first round also compiles."""
    rounds = [{name: seconds(keys) for name, keys in ({"default": {}} | VARIANTS).items()} for _ in range(REPEATS)]
    fastest = {name: min(times[name] for times in rounds) for name in rounds[0]}
    return {f"{name}_over_default": fastest[name] / fastest["default"] for name in VARIANTS}


if __name__ == "__main__":
    for name, ratio in measure().items():
        print(f"{name}: {ratio:.2f}")
