"""The intensity at which a move first pays, in any auction that can give its menus at any intensity."""

from collections.abc import Callable

import numpy as np

from abm.arrays import Bools, Floats
from abm.auction.menu import Enquiry, Menu
from abm.auction.tolerance import negligible_gain

type MenusAt = Callable[[Floats, list[Enquiry]], list[Menu]]  # at an intensity [B], a menu for each enquiry

SCAN_STEPS, BISECTIONS = 17, 22


def finite(max_intensity: Floats) -> Floats:
    """Where nothing is explored, any intensity will do for a probe."""
    return np.where(np.isfinite(max_intensity), max_intensity, 1)


def excesses(menus_at: MenusAt, intensity: Floats, everyone: Enquiry, allowed: Floats | float) -> list[Floats]:
    """[B × N, options]: each move's advantage less the ad's `allowed` [B × N], unexplored and at `intensity`."""
    unaware = everyone._replace(ignore_exploration=np.ones_like(everyone.ignore_exploration))
    return [_excess(menu, everyone, allowed) for menu in menus_at(intensity, [unaware, everyone])]


def least_breaking(
    menus_at: MenusAt, max_intensity: Floats, everyone: Enquiry, fees: Floats | float, *, linear: bool
) -> Floats:
    """[B]: 0 where somebody gains without exploration; infinite where nobody does at any possible intensity."""
    ceiling, negligible = finite(max_intensity), negligible_gain(everyone.values, everyone.ctr)[:, None]

    def breaks_at(share: Floats | float) -> Bools:
        gains = _excess(menus_at(share * ceiling, [everyone])[0], everyone, fees) > negligible
        return np.asarray(gains.reshape(len(ceiling), -1).any(axis=1))

    if not linear:
        return ceiling * _first_share(breaks_at)

    # Advantages are linear in the intensity, so both ends and one ratio test settle it.
    before, after = excesses(menus_at, ceiling, everyone, fees)
    slack = np.where(-before > negligible, -before, 0)
    shares = np.divide(
        slack, after - before, out=np.full(slack.shape, np.inf), where=(after > negligible) & (after > before)
    )
    least: Floats = np.where(before > negligible, 0, shares).reshape(len(ceiling), -1).min(axis=1)
    return ceiling * least


def _excess(menu: Menu, everyone: Enquiry, allowed: Floats | float) -> Floats:
    return np.where(menu.reachable, menu.advantages(everyone.values) - np.reshape(allowed, (-1, 1)), -1.0)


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
