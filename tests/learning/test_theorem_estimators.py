from functools import partial

import numpy as np
import pytest
from scipy.optimize import isotonic_regression

from abm.errors import InputError
from abm.learning.theorem_estimators import (
    theorem_3,
    theorem_3_least_impressions,
    theorem_8,
    theorem_10_as_printed,
    theorem_10_corrected,
    usable,
)
from tests.learning.counts import extreme_counts, observe


def failure_rate(result, ctr):
    return (np.abs(result.estimates - ctr) > result.bound).any(axis=(1, 2)).mean()


def geometric(top, ratio, slots):
    return np.tile(top * ratio ** np.arange(slots), (2000, 1, 1))


def test_theorem_3_by_hand():
    estimates, bound = theorem_3(np.array([[[200, 0]]]), np.array([[[50, 0]]]), 0.1)
    np.testing.assert_allclose(estimates[0, 0], [0.25, np.nan])
    np.testing.assert_allclose(bound[0, 0], [np.sqrt(np.log(40) / 400), np.nan])


def test_theorem_8_by_hand():
    shown, clicks = np.array([[[100, 900], [0, 0]]]), np.array([[[30, 90], [0, 0]]])
    estimates, bound = theorem_8(shown, clicks, np.array([[1, 0.5]]), 0.1)
    np.testing.assert_allclose(estimates[0], [[0.2, 0.1], [np.nan, np.nan]])
    np.testing.assert_allclose(bound[0, 0], np.sqrt(np.log(40) / 1800) * np.array([2, 1]))


def test_theorem_10_by_hand():
    estimates, bound = theorem_10_as_printed(np.array([[[5, 100, 400]]]), np.array([[[0, 20, 40]]]), 0.1)
    squared = np.log(40) / 100
    np.testing.assert_allclose(estimates[0, 0], [0.4, 0.2, 0.1])
    np.testing.assert_allclose(bound[0, 0], [(x + 1) * squared**0.5 + x * squared / 0.2 for x in (6, 10, 16)])


@pytest.mark.parametrize("delta", [0.05, 0.5])
@pytest.mark.parametrize(("top", "ratio"), [(0.5, 1.0), (0.7, 0.7), (1.0, 0.05), (0.01, 0.9)])
@pytest.mark.parametrize("queries", [10, 1000, 10**9])
def test_bounds_hold_when_impressions_are_random(delta, top, ratio, queries):
    rng = np.random.default_rng(0)
    ctr = geometric(top, ratio, 4)
    exposure = rng.dirichlet(np.ones(4), (2000, 1))
    shown, clicks = observe(rng, ctr, rng.multinomial(queries, exposure))
    assert failure_rate(theorem_3(shown, clicks, delta), ctr) < delta
    assert failure_rate(theorem_8(shown, clicks, ctr[:, 0] / top, delta), ctr) < delta
    assert failure_rate(theorem_10_corrected(shown, clicks, delta), ctr) < delta
    assert (shown < theorem_3_least_impressions(exposure, queries, delta)).any(axis=(1, 2)).mean() < delta


def test_least_impressions_by_hand():
    least = theorem_3_least_impressions(np.array([[[0.9], [0.001]]]), 1000, 0.1)
    assert least.ravel() == pytest.approx([900 - np.sqrt(500 * np.log(40)), 0])


@pytest.mark.parametrize("estimator", [theorem_3, partial(theorem_8, slot_factors=np.ones((1, 1)))])
def test_only_the_anytime_bound_survives_an_ad_that_leaves_on_its_clicks(estimator):
    """An ad with CTR 1/2 leaves once its record breaks the bound. The chance of that is computed exactly."""
    shown = np.arange(1, 10_001).reshape(-1, 1, 1)
    chances = []
    for anytime in (False, True):
        staying = np.ones(1)
        for n, bound in enumerate(estimator(shown, 0 * shown, anytime=anytime).bound.ravel(), 1):
            staying = np.convolve(staying, [0.5, 0.5]) * (np.abs(np.arange(n + 1) / n - 0.5) <= bound)
        chances.append(1 - staying.sum())
    assert chances[0] == pytest.approx(0.152, abs=0.001)
    assert chances[1] < 0.05


def test_theorem_10_fails_above_the_anchor():
    ctr = geometric(0.5, 0.05, 4)
    counts = observe(np.random.default_rng(1), ctr, [0, 0, 10**6, 10**6])
    assert failure_rate(theorem_10_as_printed(*counts), ctr) > 0.6
    assert failure_rate(theorem_10_corrected(*counts), ctr) < 0.05


def test_theorem_10_fails_where_the_ratio_is_estimated_above_one():
    ctr = geometric(0.1, 1.0, 20)
    counts = observe(np.random.default_rng(2), ctr, [100, 100] + [0] * 18)
    assert failure_rate(theorem_10_as_printed(*counts), ctr) > 0.1
    assert failure_rate(theorem_10_corrected(*counts), ctr) < 0.05


def test_corrected_theorem_10_covers_every_ctr_that_its_two_margins_allow():
    rng = np.random.default_rng(3)
    ctr = rng.random((20_000, 1, 1)) * rng.random((20_000, 1, 1)) ** np.arange(5)
    shown = np.rint(10 ** rng.uniform(0, 8, ctr.shape))
    worst = rng.choice([-0.999, 0.999], ctr.shape) * np.sqrt(np.log(4 / 0.05) / (2 * shown))
    clicks, anchors = shown * np.clip(ctr + worst, 0, 1), rng.integers(0, 4, (20_000, 1))
    result = theorem_10_corrected(shown, clicks, 0.05, anchors)
    assert failure_rate(result, ctr) == 0
    assert np.nanmax(np.abs(result.estimates - ctr) / result.bound) > 0.99
    wider = theorem_10_corrected(shown, clicks, 0.05, anchors, anytime=True)
    assert np.nanmin(wider.bound - result.bound) >= 0


@pytest.mark.parametrize("slots", [1, 2, 100])
@pytest.mark.parametrize("estimator", [theorem_3, theorem_10_as_printed, theorem_10_corrected])
def test_extreme_counts_give_usable_estimates(estimator, slots):
    estimates, bound = estimator(*extreme_counts(np.random.default_rng(4), (100, 3, slots)))
    assert (np.isnan(estimates) == np.isnan(bound)).all()
    repaired = usable(estimates, np.full(estimates.shape, 0.1))
    assert ((repaired > 0) & (repaired <= 1)).all()
    assert (np.diff(repaired) <= 0).all()


def test_usable_is_isotonic_regression_of_the_filled_rows():
    rng = np.random.default_rng(5)
    estimates, fallback = rng.random((2, 1, 50, 6))
    missing = rng.random(estimates.shape) < 0.3
    repaired = usable(np.where(missing, np.nan, estimates), fallback)
    expected = [isotonic_regression(row, increasing=False).x for row in np.where(missing, fallback, estimates)[0]]
    np.testing.assert_allclose(repaired[0], expected)
    falling = -np.sort(-estimates)
    assert (usable(falling, fallback) == falling).all()


@pytest.mark.parametrize("delta", [0, 1, np.nan])
def test_delta_must_be_a_probability(delta):
    with pytest.raises(InputError, match="delta"):
        theorem_3(np.ones((1, 1, 1)), np.ones((1, 1, 1)), delta)
