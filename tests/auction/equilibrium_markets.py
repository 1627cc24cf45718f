"""Ordinary and awkward markets for the equilibrium solver, and an independent measure of envy."""

import numpy as np

VALUES = {
    "lognormal": lambda rng, shape: rng.lognormal(0.35, 0.71, shape),
    "tied": lambda rng, shape: rng.integers(0, 4, shape).astype(float),
    "nearly_tied": lambda rng, shape: 1 + rng.random(shape) * 10.0 ** rng.integers(-16, -3, shape),
    "far_apart": lambda rng, shape: 10.0 ** rng.uniform(-9, 9, shape),
}
STEPS = {
    "general": lambda rng, shape: rng.uniform(0.5, 0.9, shape),
    "factorable": lambda rng, shape: np.full(shape, 0.7),
    "constant_ratio": lambda rng, shape: rng.uniform(0.5, 0.9, (*shape[:2], 1)) * np.ones(shape),
    "tied": lambda rng, shape: rng.choice([1.0, 0.5], shape),
    "nearly_tied": lambda rng, shape: 1 - rng.random(shape) * 10.0 ** rng.integers(-16, 0, shape),
    "zeros": lambda rng, shape: rng.choice([1.0, 0.8, 0.5, 0.0], shape, p=[0.3, 0.3, 0.3, 0.1]),
    "cliffs": lambda rng, shape: 10.0 ** -(12 * rng.random(shape) ** 6),
}


def draw(rng, shape, values="lognormal", steps="general"):
    top = rng.beta(2.71, 25.43, (*shape[:2], 1))
    return VALUES[values](rng, shape[:2]), top * np.cumprod(STEPS[steps](rng, shape), axis=2)


def relative_envy(values, ctr, order, scores, reserve=0.0):
    """Each rank's envy [B, N] as a share of value × top CTR; 0 for unranked ads."""
    keywords, ads, slots = ctr.shape
    used = min(ads, slots)
    rows = np.arange(keywords)[:, None]
    value, clicks = values[rows, order], ctr[rows, order, :used]
    prices = np.maximum(np.pad(scores[rows, order], ((0, 0), (0, 1)))[:, 1 : used + 1], reserve)
    payoffs = clicks * (value[:, :, None] - prices[:, None, :])
    own = np.pad(np.diagonal(payoffs, axis1=1, axis2=2), ((0, 0), (0, ads - used)))
    envy = np.where(value >= reserve, np.maximum(payoffs.max(axis=2), 0) - own, 0)
    return envy / np.maximum(value * clicks[:, :, 0], 1e-300)
