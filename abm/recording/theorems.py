"""The paper's bounds, beside what a run measures."""

from abm.agents.bidders import Bidders
from abm.agents.engine import Columns
from abm.agents.ledger import Ledger
from abm.arrays import Floats


def incentive_and_revenue_bounds(bidders: Bidders, truth: Floats) -> Columns:
    """Columns [B] of the keywords table, at epoch 0."""
    return {}


def learning_bounds(ledger: Ledger, truth: Floats, bidders: Bidders) -> tuple[Columns, Columns]:
    """Columns [B] of the keywords table and [B, N, K] of the estimates table, at a phase's end."""
    return {}, {}
