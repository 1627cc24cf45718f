"""Drawn and real counts for the tests of learning."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

REAL_LOG = Path(__file__).parents[3] / "shared" / "data" / "obd_random_men.csv"


def observe(rng, ctr, impressions):
    shown = np.broadcast_to(impressions, ctr.shape).astype(np.int64)
    return shown, rng.binomial(shown, ctr)


def extreme_counts(rng, shape):
    """Cells with no, fractional, few and vast counts side by side, some clicked never or always."""
    shown = rng.choice([0, 0, 0.25, 1, 10, 1e4, 1e15], shape)
    return shown, shown * rng.choice([0, 0, 1e-6, 0.1, 0.5, 1], shape)


def real_counts():
    if not REAL_LOG.exists():
        pytest.skip("The Open Bandit sample is not here.")
    cells = pd.read_csv(REAL_LOG).groupby(["item_id", "position"])["click"]
    return cells.size().unstack().to_numpy()[None], cells.sum().unstack().to_numpy()[None]
