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
    ranked, used = exposure.shape
    losers = np.arange(used, ranked)
    chance = np.maximum(exposure[swaps.lower, swaps.upper], 0) * np.where(swaps.lower < used, 1, len(losers))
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
            shown = losers if page[used] != used else [used]
            pages += [np.where(page == used, loser, page)[:used] for loser in shown]
            probabilities += [width / len(shown)] * len(shown)
    return np.array(pages, np.int16).reshape(-1, used), np.array(probabilities)
