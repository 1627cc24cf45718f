"""Significance tests on counts [B, N, K]: do CTRs factor, and do ads or slots differ at all?"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from abm.arrays import Bools, Floats, Ints

ENOUGH = 5.0  # the expected count from which a chi-squared distribution is trusted
FIT_ROUNDS = 40  # fixed, so that a keyword's result does not depend on its block
SHUFFLES = 999
HYPERGEOMETRIC_LIMIT = 10**9  # NumPy's


class Factorability(NamedTuple):
    """Per keyword [B]. With no degree of freedom, the statistic and the p-value are NaN."""

    statistic: Floats
    degrees_of_freedom: Ints
    p_value: Floats


def factorability_test(impressions: Floats | Ints, clicks: Floats | Ints) -> Factorability:
    """Pearson's test that each CTR is an ad factor times a slot factor; a small p-value says it is not.

    Cells where the fit expects fewer than five clicks, or five misses, are left out.
    """
    shown, clicked = np.asarray(impressions, dtype=np.float64), np.asarray(clicks, dtype=np.float64)
    fit = _factored_fit(shown, clicked)
    kept = shown * np.minimum(fit, 1 - fit) >= ENOUGH
    shown, clicked = shown * kept, clicked * kept
    fit = _factored_fit(shown, clicked)
    variance = np.where(kept, shown * fit * (1 - fit), 1.0)
    freedom = _degrees_of_freedom(kept)
    statistic = np.where(freedom > 0, ((clicked - shown * fit) ** 2 / variance).sum(axis=(1, 2)), np.nan)
    return Factorability(statistic, freedom, chdtrc(np.maximum(freedom, 1), statistic))


def ads_differ_p_value(impressions: Floats | Ints, clicks: Floats | Ints) -> Floats:
    """The p-value [B] of "within a slot, all ads have one CTR"; 1 where the counts hold no comparison."""
    return slots_differ_p_value(impressions.swapaxes(1, 2), clicks.swapaxes(1, 2))


def slots_differ_p_value(impressions: Floats | Ints, clicks: Floats | Ints) -> Floats:
    """The p-value [B] of "each ad has one CTR in all slots"; 1 where the counts hold no comparison."""
    tables = zip(np.rint(impressions), np.rint(clicks), strict=True)
    return np.array([_columns_differ(shown, clicked) for shown, clicked in tables], dtype=np.float64)


def _factored_fit(shown: Floats, clicked: Floats) -> Floats:
    """The binomial maximum-likelihood CTRs of the form ad × slot, by Fisher scoring on their logs."""
    rates = clicked / np.where(shown > 0, shown, 1.0)
    start = (clicked.sum(axis=2, keepdims=True) + 0.5) / (shown.sum(axis=2, keepdims=True) + 1)
    unclipped = start * np.ones_like(shown)
    identity = np.eye(shown.shape[2])
    for _ in range(FIT_ROUNDS):
        fit = np.minimum(unclipped, 1 - 1e-9)
        weight, error = shown * fit / np.maximum(1 - fit, 0.01), rates / unclipped - 1
        share = weight / np.maximum(weight.sum(axis=2, keepdims=True), 1e-300)
        # Eliminating the ads leaves a graph Laplacian on slots. Without its diagonal nothing cancels.
        ties = weight.swapaxes(1, 2) @ share * (1 - identity)
        pulls = (weight * error).swapaxes(1, 2) @ share * (1 - identity)
        laplacian = identity * (ties.sum(axis=2, keepdims=True) * (1 + 1e-10) + 1e-10) - ties
        slot_step = np.linalg.solve(laplacian, (pulls - pulls.swapaxes(1, 2)).sum(axis=2, keepdims=True))
        slot_step = np.clip(slot_step.swapaxes(1, 2), -1, 1)
        ad_step = np.clip((share * (error - slot_step)).sum(axis=2, keepdims=True), -1, 1)
        unclipped *= np.exp(ad_step + slot_step)
    return np.minimum(unclipped, 1 - 1e-9)


def _degrees_of_freedom(kept: Bools) -> Ints:
    """The independent cycles in the graph whose nodes are ads and slots and whose edges are cells."""
    linked = kept.swapaxes(1, 2) @ kept
    for _ in range(kept.shape[2].bit_length()):
        linked = linked @ linked
    used = kept.any(axis=1)
    components = (used & (linked.argmax(axis=2) == np.arange(kept.shape[2]))).sum(axis=1)
    freedom: Ints = kept.sum(axis=(1, 2)) - kept.any(axis=2).sum(axis=1) - used.sum(axis=1) + components
    return freedom


def _columns_differ(shown: Floats, clicked: Floats) -> float:
    """The Cochran–Mantel–Haenszel test that columns share a CTR within each row of one table."""
    total, hits = shown.sum(axis=1), clicked.sum(axis=1)
    telling = (hits > 0) & (hits < total) & ((shown > 0).sum(axis=1) > 1)
    if not telling.any():
        return 1.0
    cells = np.ix_(telling, shown[telling].any(axis=0))
    shown, clicked, total, hits = shown[cells], clicked[cells], total[telling], hits[telling]

    share = shown / total[:, None]
    ties = share.T * (hits * (total - hits) / (total - 1)) @ share
    np.fill_diagonal(ties, 0)
    variance = ties.sum(axis=1)
    scale = np.sqrt(variance)
    sizes, directions = np.linalg.eigh((np.diag(variance) - ties) / np.outer(scale, scale))
    free = sizes > 1e-10
    whitening = directions[:, free] / np.sqrt(sizes[free]) / scale[:, None]
    expected = hits @ share
    statistic = (((clicked.sum(axis=0) - expected) @ whitening) ** 2).sum()
    if variance.min() >= ENOUGH:
        return float(chdtrc(free.sum(), statistic))

    # Sparse counts: deal each row's clicks out again over its impressions. Equal counts give equal results.
    rng = np.random.default_rng(0)
    dealt = np.zeros((SHUFFLES, shown.shape[1]))
    for row, row_share, row_hits in zip(shown.astype(np.int64), share, hits.astype(np.int64), strict=True):
        if row.sum() < HYPERGEOMETRIC_LIMIT:
            dealt += rng.multivariate_hypergeometric(row, row_hits, SHUFFLES)
        else:  # with replacement, which errs toward large p-values
            dealt += rng.multinomial(row_hits, row_share, SHUFFLES)
    as_extreme = (((dealt - expected) @ whitening) ** 2).sum(axis=1) >= statistic * (1 - 1e-9)
    return float((1 + as_extreme.sum()) / (1 + SHUFFLES))
