"""Theorem 2: the largest k-swap rate at which nobody is tempted to move."""

from dataclasses import replace

import numpy as np

from abm.auction.tolerance import noise_floor
from abm.exploration.kswap import KSwapPlan
from abm.exploration.moves import Moves
from abm.exploration.plan import headroom
from abm.exploration.policy import Limits


def safe_rates(plan: KSwapPlan, guarded: list[Moves]) -> Limits:
    """Each distance's own safe rate and the move that sets it: B × D rows, by keyword and then distance.

    Only the shape of `plan` matters, not its rates. No rate makes a probability pass 1.
    """
    unit = replace(plan, rates=np.ones_like(plan.rates))
    ceiling = headroom(unit.busiest)
    has_swaps = np.isfinite(ceiling)
    ceiling[~has_swaps] = 0
    fullest = replace(plan, rates=ceiling)
    share = np.ones(ceiling.shape)  # of the ceiling
    ad, from_rank, to_rank = np.full(share.shape, -1), np.zeros(share.shape, int), np.zeros(share.shape, int)
    keywords, plain = np.arange(len(share)), np.eye(plan.ads, plan.slots)
    slacks = [moves.slack for moves in guarded]
    for index in range(len(plan.distances)):
        departure = fullest.only(index).exposure.shown - plain
        for moves, slack in zip(guarded, slacks, strict=True):
            rise = moves.advantages(departure)
            ratios = np.divide(
                slack, rise, out=np.ones_like(rise), where=rise > noise_floor(moves.negligible[:, :, None])
            )
            mover, move = np.divmod(ratios.reshape(len(keywords), -1).argmin(axis=1), ratios.shape[2])
            least = ratios[keywords, mover, move]
            binds = least < share[:, index] * (1 - 1e-12)
            share[binds, index], ad[binds, index] = least[binds], mover[binds]
            for shown, rank in ((from_rank, moves.origin[keywords, mover, move]), (to_rank, moves.target[move])):
                shown[binds, index] = np.where(rank < plan.ads, rank + 1, 0)[binds]
    cause = np.where(ad >= 0, "move", np.where(has_swaps, "probability", "no swap")).astype(object)
    rows, distances = np.broadcast_arrays(keywords[:, None], plan.distances)
    limits = Limits(rows, distances, plan.rates, share * ceiling, ad, from_rank, to_rank, cause)
    return Limits._make(map(np.ravel, limits))
