"""Running one block of keywords: the unit of work of every study."""

import pandas as pd

from abm.market import Market
from abm.model import SponsoredSearch
from abm.scenario.scenario import Scenario
from abm.study.markets import Block

type Tables = dict[str, pd.DataFrame]

YARDSTICK_COLUMNS = ("revenue", "welfare", "ctr_error_after")


def simulate(scenario: Scenario, block: Block) -> Tables:
    """A block's tables. Over several phases, `keywords` also holds what two other engines would have got."""
    market, kept = block.market(scenario), scenario.output.trajectories
    detailed = None if kept == "all" else max(kept - block.position, 0)
    tables = _run(market, scenario, block, detailed=detailed)
    if scenario.phases > 1 and scenario.engine.mechanism == "gsp":
        idle = scenario.changed(
            {"exploration.policy": "none", "advertisers.measure_gains": False, "sampling": "counts"}
        )
        for name, oracle in (("never_exploring", False), ("knowing_truth", True)):
            other = _run(market, idle, block, detailed=0, oracle=oracle)["keywords"]
            for column in YARDSTICK_COLUMNS[: 2 if oracle else 3]:
                tables["keywords"][f"{column}_{name}"] = other[column]
    return tables


def _run(market: Market, scenario: Scenario, block: Block, *, detailed: int | None, oracle: bool = False) -> Tables:
    model = SponsoredSearch(market, scenario, block.index, detailed=detailed, oracle=oracle)
    model.run_model()
    tables = model.tables()
    # A Mesa model is full of reference cycles. Left to the collector, the arrays of many blocks would pile up.
    model.__dict__.clear()
    return tables
