"""Each pricing rule's and strategy's time, over the default scenario's."""

from functools import partial

from timing import seconds

import abm
from abm.agents.catalogue import STRATEGIES

VARIANTS = {
    **{rule: {"engine.pricing": rule} for rule in ("vcg", "first_price")},
    **{name: {"advertisers.strategy": name} for name in STRATEGIES if name != "best_response"},
}


def measure() -> dict[str, float]:
    default = seconds(partial(abm.run, workers=1))
    times = {name: seconds(partial(abm.run, None, keys, workers=1)) for name, keys in VARIANTS.items()}
    return {f"{name}, time over the default's": time / default for name, time in times.items()}
