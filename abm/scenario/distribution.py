"""Distributions as a scenario writes them, such as "lognormal(0.35, 0.71)"."""

import math
import re
from collections.abc import Callable
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from abm.errors import suggestion


class Family(NamedTuple):
    form: str
    valid: Callable[..., bool]
    largest: Callable[..., float]


FAMILIES = {
    "lognormal": Family("lognormal(mu, sigma), sigma >= 0", lambda _, sigma: sigma >= 0, lambda *_: math.inf),
    "beta": Family("beta(a, b), both above 0", lambda a, b: min(a, b) > 0, lambda *_: 1),
    "uniform": Family("uniform(low, high), 0 <= low <= high", lambda low, high: 0 <= low <= high, max),
    "exponential": Family("exponential(mean), mean above 0", lambda mean: mean > 0, lambda _: math.inf),
    "pareto": Family("pareto(least, shape), both above 0", lambda x, shape: min(x, shape) > 0, lambda *_: math.inf),
    "constant": Family("constant(x), x >= 0", lambda x: x >= 0, float),
}


def parse_distribution(text: str) -> tuple[str, list[float]]:
    """The family's name and its parameters."""
    match = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text)
    name = match[1] if match else text
    if name not in FAMILIES:
        raise ValueError(f"{name!r} is no distribution. {suggestion(name, FAMILIES)}")
    try:
        parameters = [float(part) for part in match[2].split(",")] if match else []
        valid = all(map(math.isfinite, parameters)) and FAMILIES[name].valid(*parameters)
    except (TypeError, ValueError):
        valid = False
    if not valid:
        raise ValueError(f"{text!r} should read {FAMILIES[name].form}.")
    return name, parameters


def _any_size(text: str) -> str:
    parse_distribution(text)
    return text


def _at_most_one(text: str) -> str:
    name, parameters = parse_distribution(text)
    if FAMILIES[name].largest(*parameters) > 1:
        raise ValueError(f"{text!r} can exceed 1. Use beta, or uniform or constant within [0, 1].")
    return text


Distribution = Annotated[str, AfterValidator(_any_size)]
UnitDistribution = Annotated[str, AfterValidator(_at_most_one)]
