"""When two amounts count as equal. Tolerances are relative, so cents and millions act alike."""

import numpy as np

from abm.arrays import Bools, Floats

TOLERANCE = 1e-9
ROUNDING = 1e-12  # scores this close are a tie that arithmetic has blurred


def negligible_gain(values: Floats, ctr: Floats) -> Floats:
    """The largest gain that counts as none, for each ad."""
    return TOLERANCE * values * ctr[..., 0]


def bids_differ(old: Floats, new: Floats) -> Bools:
    return np.abs(new - old) > TOLERANCE * old


def noise_floor(negligible: Floats) -> Floats:
    """The change in an advantage that a safe plan puts down to rounding. It is well under a `negligible_gain`."""
    return negligible / 10
