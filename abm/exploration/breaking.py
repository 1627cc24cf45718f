"""The intensity at which bids really break: the least at which somebody's gain passes its fee."""

from collections.abc import Callable

import numpy as np

from abm.arrays import Bools, Floats
from abm.auction.menu import Enquiry
from abm.auction.position import PositionAuction
from abm.auction.tolerance import negligible_gain
from abm.exploration.plan import Plan

SCAN_STEPS, BISECTIONS = 17, 22


def explore(auction: PositionAuction, plan: Plan) -> Plan:
    """Put a plan in force. Returns it as it can be served to the ads that are ranked now."""
    if not auction.book.reserve:
        auction.show(plan.exposure)
        return plan
    ranked = auction.book.ranked
    served = plan.limited_to(ranked)
    auction.show(served.exposure, plan.limited_to(ranked + 1).exposure)
    return served


def breaking_intensity(auction: PositionAuction, plan: Plan, everyone: Enquiry, fees: Floats | float = 0.0) -> Floats:
    """[B]: 0 where somebody gains without exploration; infinite where nobody does at any possible intensity."""
    probe = PositionAuction(auction.book, auction.estimates, auction.pricing, auction.tick)
    ceiling = np.where(np.isfinite(plan.max_intensity), plan.max_intensity, 1)
    negligible = negligible_gain(everyone.values, everyone.ctr)[:, None]
    fee = np.reshape(fees, (-1, 1))

    def excess(intensity: Floats, enquiry: Enquiry = everyone) -> Floats:
        """[B × N, R]: each move's advantage over the fee."""
        explore(probe, plan.scaled(intensity))
        menu = probe.menu(enquiry)
        return np.where(menu.reachable, menu.advantages(enquiry.values) - fee, -1.0)

    def by_keyword(table: Floats) -> Floats:
        return table.reshape(auction.keywords, -1)

    if auction.pricing == "vcg":
        return ceiling * _first_share(lambda share: by_keyword(excess(share * ceiling) - negligible).max(axis=1) > 0)

    # Advantages are linear in the intensity, so both ends and one ratio test settle it.
    before = excess(ceiling, everyone._replace(ignore_exploration=np.ones_like(everyone.ignore_exploration)))
    after = excess(ceiling)
    slack = np.where(-before > negligible, -before, 0)
    shares = np.divide(
        slack, after - before, out=np.full(slack.shape, np.inf), where=(after > negligible) & (after > before)
    )
    return ceiling * by_keyword(np.where(before > negligible, 0, shares)).min(axis=1)


def _first_share(breaks_at: Callable[[Floats | float], Bools]) -> Floats:
    """The least share of the ceiling that breaks the bids, by a scan and then bisection.

    Laddered prices depend on the exposure, so a gain is not linear in the intensity and may come and go.
    """
    grid = np.linspace(0, 1, SCAN_STEPS + 1)
    broken = np.array([breaks_at(share) for share in grid])
    first = broken.argmax(axis=0)
    holds, breaks = grid[np.maximum(first - 1, 0)], grid[first]
    for _ in range(BISECTIONS):
        middle = (holds + breaks) / 2
        gains = breaks_at(middle)
        holds, breaks = np.where(gains, holds, middle), np.where(gains, middle, breaks)
    return np.where(broken.any(axis=0), breaks, np.inf)
