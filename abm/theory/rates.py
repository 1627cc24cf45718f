"""The swap rates [B] that the paper's theorems allow at an SNE, each as printed.

The engine never plans with these: `abm.exploration.safe_rates` guards every move, whatever the multipliers.
They are a second derivation of it, and the subject of the trials. Theorems 7 and 9 as printed can be unsafe.
"""

import numpy as np

from abm.arrays import Floats
from abm.auction.tolerance import negligible_gain, noise_floor
from abm.exploration.plan import headroom
from abm.theory.notation import Notation, own


def theorem_2(paper: Notation, k: int) -> Floats:
    """Any CTRs, at distance k."""
    return _least(_probability_term(paper, k), _z_terms(paper, k), _j_terms(paper, k))


def theorem_7(paper: Notation) -> Floats:
    """CTRs that factor, under the theorem's multipliers: only ad 1's moves among the slots are checked."""
    return _least(_probability_term(paper, 1), _z_terms(paper, 1), _j_terms(paper, 1)[:, 0])


def last_slot(paper: Notation) -> Floats:
    """Section 8.1, for CTRs that factor and at least one loser: r_K, from ad K's moves alone."""
    last = paper.slots - 1
    value, margins = paper.values[:, last], paper.margins[:, last]
    payoffs = paper.estimates[:, last] * margins
    upward = (payoffs[:, last:] - payoffs[:, :last]) * headroom(payoffs[:, last:]).clip(max=1e300)
    losing = margins[:, last] / (value * (paper.q_max[:, 0] + 1) - paper.paid[:, last])
    return np.maximum(_least(upward, losing), 0)


def theorem_9(paper: Notation) -> Floats:
    """Constant ratios, under the theorem's multipliers: only ads 1 and K are checked."""
    ends = [0, -1]
    return np.minimum(_least(_z_terms(paper, 1)[:, ends], _j_terms(paper, 1)[:, ends]), 0.5)


def _probability_term(paper: Notation, k: int) -> Floats:
    return headroom(paper.moved(k)[:, 1:])


def _z_terms(paper: Notation, k: int) -> Floats:
    """[B, K]: the rate at which winner i would rather lose, by Equation 2."""
    winners, margin = slice(paper.slots), own(paper.margins)
    alpha, ctr = paper.shown_as_loser(k)
    z = margin * own(paper.d(k)) + (alpha * paper.q_max * ctr * paper.values)[:, winners]
    has_losers = paper.plan.ranked[:, None] > paper.slots
    return _ratio(margin * own(paper.estimates[:, winners]), z * has_losers, _noise(paper))


def _j_terms(paper: Notation, k: int) -> Floats:
    """[B, K, K]: the rate at which winner i envies rank j, by Equation 1."""
    payoffs, losses = paper.margins * paper.estimates[:, : paper.slots], paper.margins * paper.d(k)
    j = (own(losses)[:, :, None] - losses) * paper.filled[:, None]
    return _ratio(own(payoffs)[:, :, None] - payoffs, j, _noise(paper)[:, :, None])


def _noise(paper: Notation) -> Floats:
    """[B, K]: the J or Z that is 0 but for rounding."""
    return noise_floor(negligible_gain(paper.values, paper.estimates)[:, : paper.slots])


def _ratio(slack: Floats, rise: Floats, noise: Floats) -> Floats:
    ratio: Floats = np.divide(np.maximum(slack, 0), rise, out=np.full(rise.shape, np.inf), where=rise > noise)
    return ratio


def _least(*terms: Floats) -> Floats:
    least: Floats = np.concatenate([term.reshape(len(term), -1) for term in terms], axis=1).min(axis=1)
    return least
