"""Counts for a plan whose rows, being contexts, have unequal numbers of queries."""

from dataclasses import fields
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from abm.arrays import Ints
from abm.exploration.kswap import KSwapPlan
from abm.exploration.plan import NoExploration, Plan


class _KSwapByRow(KSwapPlan):
    def _tally(self, total: Any, moved: NDArray[Any], losers: NDArray[Any]) -> NDArray[Any]:
        table, slots = super()._tally(0, moved, losers), np.arange(min(self.ads, self.slots))
        table[:, slots, slots] += np.reshape(total, (-1, 1))
        return table


def by_row(plan: Plan, queries: Ints) -> tuple[Plan, int]:
    """The plan and the argument with which its `draw_counts` gives each row its own number of queries."""
    if isinstance(plan, KSwapPlan):
        plan = _KSwapByRow(*(getattr(plan, field.name) for field in fields(plan)))
    return plan, cast(int, queries[:, None, None] if isinstance(plan, NoExploration) else queries)
