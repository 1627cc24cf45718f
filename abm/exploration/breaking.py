"""The intensity at which bids really break: the least at which somebody's gain passes its fee."""

import numpy as np

from abm.arrays import Floats
from abm.auction.menu import Enquiry
from abm.auction.position import PositionAuction
from abm.auction.tolerance import negligible_gain
from abm.exploration.plan import Plan


def explore(auction: PositionAuction, plan: Plan) -> Plan:
    """Put a plan in force. Returns it as it can be served to the ads that are ranked now."""
    if not auction.book.reserve:
        auction.show(plan.exposure)
        return plan
    ranked = auction.book.ranked
    served = plan.limited_to(ranked)
    auction.show(served.exposure, plan.limited_to(ranked + 1).exposure)
    return served


def breaking_intensity(
    auction: PositionAuction, plan: Plan, everyone: Enquiry, fees: Floats | float = 0.0
) -> Floats:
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
        # Laddered prices depend on the exposure and have a floor, so advantages are only piecewise linear.
        holds, breaks = np.zeros_like(ceiling), ceiling
        broken = [by_keyword(excess(end) - negligible).max(axis=1) > 0 for end in (holds, breaks)]
        for _ in range(30):
            middle = (holds + breaks) / 2
            gains = by_keyword(excess(middle) - negligible).max(axis=1) > 0
            holds, breaks = np.where(gains, holds, middle), np.where(gains, middle, breaks)
        return np.where(broken[0], 0, np.where(broken[1], breaks, np.inf))

    # Advantages are linear in the intensity, so both ends and one ratio test settle it.
    before = excess(ceiling, everyone._replace(ignore_exploration=np.ones_like(everyone.ignore_exploration)))
    after = excess(ceiling)
    slack = np.where(-before > negligible, -before, 0)
    shares = np.divide(
        slack, after - before, out=np.full(slack.shape, np.inf), where=(after > negligible) & (after > before)
    )
    return ceiling * by_keyword(np.where(before > negligible, 0, shares)).min(axis=1)
