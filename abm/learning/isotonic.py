"""Making click rates fall down the page."""

import numpy as np

from abm.arrays import Floats, Ints, quotient


def falling_rates(clicks: Floats | Ints, impressions: Floats | Ints) -> Floats:
    """The likeliest CTRs that never rise down the page; a cell never shown gets the least that fits.

    This is isotonic regression by its min-max formula, which leaves pooled cells exactly equal.
    """
    rates = np.full(clicks.shape, np.inf)
    for first in range(clicks.shape[-1]):
        means = quotient(clicks[..., first:].cumsum(axis=-1), impressions[..., first:].cumsum(axis=-1))
        highest_onward = np.maximum.accumulate(means[..., ::-1], axis=-1)[..., ::-1]
        np.minimum(rates[..., first:], highest_onward, out=rates[..., first:])
    return rates
