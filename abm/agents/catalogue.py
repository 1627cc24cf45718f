"""The strategies and information levels, by the names that a scenario uses."""

from abm.agents import beliefs, strategies
from abm.agents.beliefs import Belief
from abm.agents.strategy import Strategy
from abm.errors import InputError
from abm.loading import find_class
from abm.scenario.scenario import Scenario

STRATEGIES: dict[str, type[Strategy]] = {
    "best_response": strategies.BestResponse,
    "balanced": strategies.Balanced,
    "restricted_balanced": strategies.RestrictedBalanced,
    "truthful": strategies.Truthful,
    "hold": strategies.Hold,
}

BELIEFS: dict[str, type[Belief]] = {
    "informed": beliefs.Informed,
    "omniscient": beliefs.Omniscient,
    "noisy": beliefs.Noisy,
    "learning": beliefs.Learning,
}


def strategy_class(name: str, settings: Scenario) -> type[Strategy]:
    found = find_class("advertisers.strategy", name, STRATEGIES, Strategy)  # type: ignore[type-abstract]
    for key in ("mechanism", "pricing"):
        if found.needs_second_price and (other := getattr(settings.engine, key)) != "gsp":
            raise InputError(
                f"advertisers.strategy = {name!r} sets the price of the rank above, which no bid does under "
                f'engine.{key} = {other!r}. Use "best_response", or engine.{key} = "gsp".'
            )
    return found


def belief_class(name: str) -> type[Belief]:
    return find_class("advertisers.information", name, BELIEFS, Belief)  # type: ignore[type-abstract]
