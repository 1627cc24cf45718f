"""Pages of k-swap's kind, for an exposure that its pair swaps can reach."""

import numpy as np

from abm.arrays import Floats
from abm.exploration.kswap import Swaps
from abm.exploration.plan import Ranks


def swap_pages(exposure: Floats, swaps: Swaps) -> tuple[Ranks, Floats]:
    """Pages [P, U] that each swap at one distance, and their probabilities, for an exposure [R, U].

    The swaps of one distance form chains, in which neighbours exclude each other. Laid out on that distance's
    share of the queries from its two ends in turn, no neighbours overlap.
    """
    used = exposure.shape[1]
    exposure = np.maximum(exposure, 0)
    chance = np.vstack([exposure[:used], exposure[used:].sum(axis=0)])[swaps.lower, swaps.upper]
    busy = chance + np.append(chance, 0)[swaps.rival]
    pages, probabilities = [], []
    for distance in np.unique(swaps.distance):
        own = swaps.distance == distance
        upper, lower, share = swaps.upper[own], swaps.lower[own], busy[own].max()
        from_start = upper // (lower - upper) % 2 == 0
        edges = np.where(from_start, chance[own], share - chance[own])
        cuts = np.unique([0, *edges, share])
        for start, width in zip(cuts, np.diff(cuts), strict=False):
            swapped = (start < edges) == from_start
            if width <= 1e-14 * share or not swapped.any():
                continue
            page = np.arange(used + 1)
            page[upper[swapped]], page[lower[swapped]] = lower[swapped], upper[swapped]
            odds = np.ones(1) if page[used] == used else exposure[used:, page[used]]  # of each loser, if one is shown
            pages += [np.where(page == used, used + loser, page)[:used] for loser in np.flatnonzero(odds)]
            probabilities += list(width * odds[odds > 0] / odds.sum())
    return np.array(pages, np.int16).reshape(-1, used), np.array(probabilities)
