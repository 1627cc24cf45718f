"""The multipliers α [B, K] of the paper's special cases, all for swaps of neighbours."""

import numpy as np

from abm.arrays import Bools, Floats


def theorem_7(slot_factors: Floats) -> Floats:
    """For CTRs that factor: every rank but the first keeps its effective CTR."""
    gaps = np.maximum(-np.diff(slot_factors, axis=1, append=0), 1e-12)
    multipliers: Floats = gaps[:, :1] / gaps
    return multipliers


def last_slot(keywords: int, slots: int) -> Floats:
    """For CTRs that are known to factor: only losers need showing, in the last slot."""
    return np.tile(np.eye(slots)[-1], (keywords, 1))


def theorem_9(estimates: Floats, loser_weights: Floats, counted: Bools) -> Floats:
    """For constant ratios γ: the last multiplier is (1 − γ)² / q_max, least over the `counted` ads, at most 1."""
    keywords, _, slots = estimates.shape
    multipliers = np.ones((keywords, slots))
    if slots > 1:
        ratios = (estimates[:, :, -1] / np.maximum(estimates[:, :, 0], 1e-300)) ** (1 / (slots - 1))
        least = np.where(counted, (1 - ratios) ** 2, 1).min(axis=1)
        multipliers[:, -1] = np.minimum(least / np.maximum(loser_weights.max(axis=1, initial=0), 1e-300), 1)
    return multipliers
