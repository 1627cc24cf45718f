"""CTR estimates from one game's clicks X and impressions Y [..., N, K], and the slot factors β [..., K]."""

from typing import Literal

import numpy as np

from abm.arrays import Bools, Floats, Ints, quotient
from abm.auction.tolerance import TOLERANCE
from abm.learning.estimator import pooled_slot_factors

type Estimator = Literal["pooled", "paper", "per_cell", "per_cell_raw"]


def pooled_quality(clicks: Ints, impressions: Ints, slot_factors: Floats) -> Floats:
    """α′ = ΣX / ΣβY, and 0 for an ad never shown."""
    return quotient(np.einsum("...k->...", clicks), np.einsum("...nk,...k->...n", impressions, slot_factors))


def paper_quality(clicks: Ints, impressions: Ints, slot_factors: Floats) -> Floats:
    """α′ = the mean of X / βY over the cells shown. It is not clipped, so it can exceed 1."""
    weighted = impressions * slot_factors[..., None, :]
    return quotient(np.einsum("...k->...", quotient(clicks, weighted)), np.einsum("...k->...", np.sign(weighted)))


def proportional(ctr: Floats, slot_factors: Floats) -> Bools:
    """Whether each row of `ctr` [..., K] is a multiple of `slot_factors`, whose first entry is positive."""
    scaled = slot_factors * (ctr[..., :1] / slot_factors[..., :1])
    return np.all(np.abs(ctr - scaled) <= TOLERANCE * ctr[..., :1], axis=-1)


def known_slot_factors(ctr: Floats, estimates: Floats) -> Floats:
    """[G, K], starting at 1: the true β where the CTRs factor, else that pooled from the estimates."""
    true, pooled = pooled_slot_factors(ctr), pooled_slot_factors(estimates)
    factorable = proportional(ctr, true[:, None]).all(axis=1)
    return np.where(factorable[:, None], true, pooled)
