import numpy as np
from pytest import approx
from scipy.stats import binom

from abm.bandits.binomial import binomial_draws


def test_the_draws_are_the_quantiles_of_the_uniforms():
    trials, chances = np.meshgrid([0, 1, 7, 215, 10**6], [0, 1e-9, 0.03, 0.5, 0.999, 1])
    uniforms = np.random.default_rng(0).random((*chances.shape, 300)).transpose(2, 0, 1)
    draws = binomial_draws(trials, chances, 300, np.random.default_rng(0))
    assert (draws == binom.ppf(uniforms, trials, chances)).all()


def test_few_draws_of_many_trials():
    draws = binomial_draws(np.full((40, 5), 10**8), np.full((40, 5), 0.5), 50, np.random.default_rng(0))
    assert draws.shape == (50, 40, 5)
    assert (draws.mean(), draws.std()) == approx((5e7, 5_000), abs=200)
