from itertools import permutations

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import linear_sum_assignment

from abm.bandits.matching import best_pages, vcg


def welfare(worth):
    return worth[linear_sum_assignment(worth, maximize=True)].sum()


@pytest.mark.parametrize(("ads", "slots"), [(1, 1), (3, 3), (5, 2), (5, 4)])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_the_page_is_the_least_of_the_best(ads, slots, scale):
    rng = np.random.default_rng(slots)
    bids, tenths = rng.integers(0, 4, (200, ads)), rng.integers(0, 4, (200, ads, slots))
    every = np.array(list(permutations(range(ads), slots)))  # in lexicographic order
    exact = (bids[..., None] * tenths)[:, every, np.arange(slots)].sum(axis=2)
    assert (best_pages(bids * scale, tenths / 10) == every[exact.argmax(axis=1)]).all()


@pytest.mark.parametrize(("ads", "slots"), [(1, 3), (2, 4), (3, 3), (12, 5)])
def test_vcg_charges_each_winner_its_harm_to_the_others(ads, slots):
    rng = np.random.default_rng(ads)
    values, ctr = rng.random((30, ads)), -np.sort(-rng.random((30, ads, slots)))
    for worth, best, revenue in zip(values[..., None] * ctr, *vcg(values, ctr), strict=True):
        assert best == approx(welfare(worth))
        without = sum(welfare(np.delete(worth, ad, axis=0)) for ad in range(ads))
        assert revenue == approx(without - (ads - 1) * best)
