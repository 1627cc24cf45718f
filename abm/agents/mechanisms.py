"""Which search engine a scenario asks for."""

from abm.agents.engine import SearchEngine
from abm.agents.position_engine import PositionEngine
from abm.scenario.scenario import Scenario


def engine_class(settings: Scenario) -> type[SearchEngine]:
    if settings.contexts.size:
        from abm.agents.context_engine import ContextEngine

        return ContextEngine
    if settings.engine.mechanism == "gsp":
        return PositionEngine
    from abm.agents.bandit_engine import BanditEngine

    return BanditEngine
