import numpy as np
import pytest
from scipy import stats

from abm.errors import InputError
from abm.learning.intervals import impressions_needed, wilson_interval
from tests.auction.equilibrium_markets import draw
from tests.learning.counts import extreme_counts


def coverage(impressions, ctrs):
    clicks = np.arange(impressions + 1)
    low, high = wilson_interval(np.full_like(clicks, impressions), clicks)
    ctrs = ctrs.reshape(-1, 1)
    return (stats.binom.pmf(clicks, impressions, ctrs) * ((low <= ctrs) & (ctrs <= high))).sum(axis=1)


@pytest.mark.parametrize(("impressions", "clicks"), [(10, 5), (100, 4), (2000, 180), (50, 0), (50, 50)])
def test_matches_scipy_away_from_the_correction(impressions, clicks):
    expected = stats.binomtest(clicks, impressions).proportion_ci(method="wilson")
    assert wilson_interval(np.array(impressions), np.array(clicks)) == pytest.approx(tuple(expected))


def test_few_clicks_get_the_poisson_limit():
    clicks = np.array([1, 2, 3])
    low, _ = wilson_interval(np.full(3, 1000), clicks)
    assert stats.poisson.sf(clicks - 1, 1000 * low) == pytest.approx(0.05)


def test_extreme_counts_give_ordered_probabilities():
    shown, clicks = extreme_counts(np.random.default_rng(0), (100, 4, 3))
    low, high = wilson_interval(shown, clicks)
    assert ((low >= 0) & (low < high) & (high <= 1)).all()
    assert (high - low == 1)[shown == 0].all()
    assert (low[clicks == 0] == 0).all()
    assert (high[clicks == shown] == 1).all()


@pytest.mark.parametrize("impressions", [1, 2, 3, 5, 10, 20, 50, 100, 1000])
def test_exact_coverage(impressions):
    _, ctr = draw(np.random.default_rng(1), (10, 10, 5))
    assert coverage(impressions, ctr).mean() > 0.949
    assert coverage(impressions, np.geomspace(1e-5, 0.5, 500)).min() > 0.91


def test_six_cells_within_five_percent_take_about_25000_impressions():
    assert impressions_needed(0.1, 0.05, cells=6) == pytest.approx(25_000, rel=0.01)


def test_impressions_needed_is_the_first_count_with_that_precision():
    ctr = np.array([0.001, 0.1, 0.6])
    needed = impressions_needed(ctr, 0.1)
    for shown, enough in [(needed, True), (needed - 1, False)]:
        low, high = wilson_interval(shown, shown * ctr)
        assert (((high - low) / 2 <= 0.1 * ctr) == enough).all()
    assert impressions_needed(0.0, 0.1) == np.inf


@pytest.mark.parametrize(("precision", "cells"), [(0, 1), (np.nan, 1), (0.1, 0)])
def test_impossible_requests_are_refused(precision, cells):
    with pytest.raises(InputError):
        impressions_needed(0.1, precision, cells)
