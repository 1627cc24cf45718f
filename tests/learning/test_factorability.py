import numpy as np
import pytest
from scipy import optimize, stats

from abm.learning.factorability import ads_differ_p_value, factorability_test, slots_differ_p_value
from tests.auction.equilibrium_markets import draw
from tests.learning.counts import extreme_counts, observe, real_counts

NEIGHBOURS = 20_000 * np.eye(6, 4) + 1000 * (np.eye(6, 4, 1) + np.eye(6, 4, -1))


def test_the_statistic_matches_a_general_optimiser():
    shown = np.array([[900.0, 400, 300], [500, 2000, 0], [100, 700, 800]])
    clicks = np.array([[500.0, 100, 40], [90, 300, 0], [30, 200, 100]])

    def ctr(logs):
        return np.exp(logs[:3, None] + np.append(0, logs[3:]))

    def misfit(logs):
        return -stats.binom.logpmf(clicks, shown, np.minimum(ctr(logs), 0.999)).sum()

    fit = ctr(optimize.minimize(misfit, np.full(5, -1.0), method="Powell", tol=1e-12).x)
    expected = ((clicks - shown * fit) ** 2 / np.maximum(shown * fit * (1 - fit), 1e-9)).sum()
    statistic, freedom, p_value = factorability_test(shown[None], clicks[None])
    assert statistic == pytest.approx([expected], rel=1e-4)
    assert freedom.tolist() == [3]
    assert p_value == pytest.approx(stats.chi2.sf(statistic, 3))


def test_degrees_of_freedom_are_the_cells_less_the_rank_of_the_model():
    shown = 1e6 * (np.random.default_rng(0).random((200, 6, 7)) < 0.3)
    result = factorability_test(shown, shown / 10)
    for cells, freedom in zip(shown, result.degrees_of_freedom, strict=True):
        ads, slots = np.nonzero(cells)
        assert freedom == len(ads) - np.linalg.matrix_rank(np.hstack([np.eye(6)[ads], np.eye(7)[slots]]))
    assert (np.isnan(result.p_value) == (result.degrees_of_freedom == 0)).all()


@pytest.mark.parametrize("impressions", [200, 2000, 1e12, NEIGHBOURS, np.where(np.eye(6, 4), 1e15, 1000)])
def test_calibrated_when_ctrs_factor(impressions):
    rng = np.random.default_rng(1)
    _, ctr = draw(rng, (2000, 6, 4), steps="factorable")
    p_value = factorability_test(*observe(rng, ctr, impressions)).p_value
    assert 0.03 < np.mean(p_value[~np.isnan(p_value)] < 0.05) < 0.07


def test_finds_ctrs_that_do_not_factor():
    rng = np.random.default_rng(2)
    _, ctr = draw(rng, (200, 10, 5))
    assert np.mean(factorability_test(*observe(rng, ctr, 2000)).p_value < 0.05) > 0.95


@pytest.mark.parametrize("shape", [(100, 4, 3), (20, 1, 3), (20, 3, 1)])
def test_extreme_counts_give_probabilities_whatever_the_block(shape):
    counts = extreme_counts(np.random.default_rng(3), shape)
    for test in (lambda *both: factorability_test(*both).p_value, ads_differ_p_value, slots_differ_p_value):
        p_value = test(*counts)
        assert not ((p_value < 0) | (p_value > 1)).any()
        np.testing.assert_array_equal(p_value[5:9], test(counts[0][5:9], counts[1][5:9]))


def test_one_ad_with_many_clicks_is_pearsons_test():
    shown, clicks = np.array([3284, 3388, 3328]), np.array([10, 22, 14])
    expected = stats.chi2_contingency([clicks, shown - clicks]).pvalue
    assert slots_differ_p_value(shown[None, None], clicks[None, None]) == pytest.approx([expected], rel=1e-3)


def test_few_clicks_give_the_exact_tail():
    expected = stats.hypergeom.sf(1, 110, 10, 3)
    p_value = ads_differ_p_value(np.array([[[10], [100]]]), np.array([[[2], [1]]]))
    assert p_value == pytest.approx([expected], abs=0.012)


def test_an_effect_of_slots_is_not_taken_for_one_of_ads():
    rng = np.random.default_rng(4)
    ctr = np.tile([0.02, 0.01, 0.003, 0.001], (400, 6, 1))
    counts = observe(rng, ctr, NEIGHBOURS / 10)
    assert np.mean(ads_differ_p_value(*counts) <= 0.05) < 0.075
    assert np.mean(slots_differ_p_value(*counts) <= 0.05) > 0.15


def test_the_real_log_cannot_tell_ads_or_slots_apart():
    counts = real_counts()
    assert ads_differ_p_value(*counts) > 0.3
    assert slots_differ_p_value(*counts) > 0.1
    assert np.isnan(factorability_test(*counts).p_value)
