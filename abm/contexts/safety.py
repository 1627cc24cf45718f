"""Safe exploration with one bid for all contexts.

The bids need be no equilibrium in any one context, so Theorem 2 says nothing. What is guarded is each real
move on the exact menu. Under GSP its advantage is linear in the exposure, so ratio tests settle everything.
"""

from dataclasses import replace

import numpy as np

from abm.arrays import Floats, Ints
from abm.auction.menu import Enquiry, Menu
from abm.auction.tolerance import negligible_gain, noise_floor
from abm.contexts.auction import ContextAuction
from abm.exploration.breaking import explore
from abm.exploration.kswap import KSwapPlan
from abm.exploration.plan import Plan, headroom
from abm.exploration.policy import Limits
from abm.exploration.thresholds import MenusAt, excesses, finite, least_breaking


def _max_intensity(auction: ContextAuction, plan: Plan) -> Floats:
    """[B]: the factor at which a probability reaches 1 in some context."""
    least: Floats = auction.contexts.group(plan.max_intensity).min(axis=1)
    return least


def safe_intensity(auction: ContextAuction, plan: Plan, everyone: Enquiry, permitted: Floats) -> tuple[Floats, Ints]:
    """[B]: the intensity up to which no move's advantage passes the larger of `permitted` and what it was.

    Also the ad that sets it. Where none does at any possible intensity, they are infinity and -1.
    """
    ceiling = finite(_max_intensity(auction, plan))
    before, after = excesses(_menus_at(auction, plan), ceiling, everyone, permitted)
    noise = noise_floor(negligible_gain(everyone.values, everyone.ctr)[:, None])
    slack, rise = np.where(-before > noise, -before, 0), after - before
    shares = np.divide(slack, rise, out=np.full(rise.shape, np.inf), where=(rise > noise) & (rise > slack + noise))
    by_ad = shares.min(axis=1).reshape(len(ceiling), -1)
    least = by_ad.min(axis=1)
    return ceiling * least, np.where(np.isfinite(least), by_ad.argmin(axis=1), -1)


def safe_rates(
    auction: ContextAuction, plan: KSwapPlan, factors: Floats, everyone: Enquiry, permitted: Floats
) -> Limits:
    """Each distance's largest safe rate, when a context's rate is that times its factor [B × C]: B × D rows.

    Any mixture of the distances is then safe too. A bid has no one rank, so no ranks are named.
    """
    unit = replace(plan, rates=np.broadcast_to(factors[:, None], plan.rates.shape))
    ceiling = auction.contexts.group(headroom(unit.busiest)).min(axis=1)
    found = [safe_intensity(auction, unit.only(index), everyone, permitted) for index in range(len(plan.distances))]
    safe, ads = (np.stack(column, axis=1) for column in zip(*found, strict=True))
    rates = np.where(np.isfinite(ceiling), np.minimum(safe, ceiling), 0)
    cause = np.where(ads >= 0, "new bid", np.where(np.isfinite(ceiling), "probability", "no swap")).astype(object)
    keywords, distances = np.broadcast_arrays(np.arange(len(rates))[:, None], plan.distances)
    columns = (keywords, distances, rates, rates, ads, np.zeros_like(ads), np.zeros_like(ads), cause)
    return Limits(*(column.ravel() for column in columns))


def breaking_intensity(auction: ContextAuction, plan: Plan, everyone: Enquiry, fees: Floats) -> Floats:
    """[B]: 0 where somebody gains without exploration; infinite where nobody does at any possible intensity."""
    ceiling, linear = _max_intensity(auction, plan), auction.each.pricing != "vcg"
    return least_breaking(_menus_at(auction, plan), ceiling, everyone, fees, linear=linear)


def _menus_at(auction: ContextAuction, plan: Plan) -> MenusAt:
    probe = auction.unexplored()

    def menus_at(intensity: Floats, enquiries: list[Enquiry]) -> list[Menu]:
        explore(probe.each, plan.scaled(auction.contexts.repeat(intensity)))
        return probe.menus(enquiries)

    return menus_at
