import numpy as np
import pytest

from abm.learning.estimator import pooled_slot_factors, rising_cells, shrunk_estimates
from tests.auction.equilibrium_markets import draw
from tests.learning.counts import extreme_counts, observe, real_counts


def error(estimates, ctr):
    return np.sqrt(np.mean((estimates - ctr) ** 2))


@pytest.mark.parametrize("shape", [(2000, 4, 3), (500, 1, 5), (500, 5, 1), (50, 1, 1), (50, 3, 100)])
def test_any_counts_give_positive_falling_probabilities(shape):
    shown, clicks = extreme_counts(np.random.default_rng(0), shape)
    for counts in [(shown, clicks), (shown, shown), (shown, 0 * shown), (0 * shown, 0 * shown)]:
        estimates = shrunk_estimates(*counts)
        assert ((estimates > 0) & (estimates <= 1)).all()
        assert (np.diff(estimates) < 0).all()


def test_a_keyword_does_not_depend_on_its_block():
    shown, clicks = extreme_counts(np.random.default_rng(1), (20, 4, 3))
    assert (shrunk_estimates(shown, clicks)[7:8] == shrunk_estimates(shown[7:8], clicks[7:8])).all()


@pytest.mark.parametrize("steps", ["general", "constant_ratio", "factorable"])
@pytest.mark.parametrize("impressions", [20, 2000])
def test_beats_clicks_over_impressions(steps, impressions):
    rng = np.random.default_rng(2)
    _, ctr = draw(rng, (500, 10, 5), steps=steps)
    shown, clicks = observe(rng, ctr, impressions)
    assert error(shrunk_estimates(shown, clicks), ctr) < 0.97 * error(clicks / shown, ctr)


@pytest.mark.parametrize("steps", ["general", "tied", "zeros", "cliffs"])
def test_error_falls_as_one_over_the_root_of_impressions(steps):
    rng = np.random.default_rng(3)
    _, ctr = draw(rng, (300, 10, 5), steps=steps)
    for impressions in (1e4, 1e8, 1e12):
        standard_error = np.sqrt(np.mean(ctr * (1 - ctr)) / impressions)
        assert 0.7 < error(shrunk_estimates(*observe(rng, ctr, impressions)), ctr) / standard_error < 1.15


def test_a_thin_cell_does_not_move_well_known_neighbours():
    estimates = shrunk_estimates(np.array([[[1e15, 10, 1e15]]]), np.array([[[1e14, 9, 1e14]]]))
    assert estimates == pytest.approx(0.1, rel=1e-6)


def test_unseen_cells_borrow_from_the_other_ads():
    shown = np.array([[[1e6, 1e6], [1e6, 0], [0, 0]]])
    estimates = shrunk_estimates(shown, shown * [[0.2, 0.08], [0.1, 0], [0, 0]])[0]
    assert estimates[1, 1] == pytest.approx(0.04, rel=0.01)
    assert estimates[2] == pytest.approx([0.15, 0.06], rel=0.01)


def test_the_real_log_keeps_its_clicks_and_its_slots_apart():
    shown, clicks = real_counts()
    estimates = shrunk_estimates(shown, clicks)
    assert (estimates * shown).sum() == pytest.approx(46, abs=2)
    assert (estimates[..., 1:] < 0.95 * estimates[..., :-1]).all()
    assert not rising_cells(shown, clicks).any()


def test_rising_cells_marks_clear_rises_even_across_an_unseen_slot():
    shown = np.array([[[1000, 1000, 1000], [1000, 0, 1000], [10, 10, 10], [1e15, 1e15, 1e15]]])
    clicks = np.array([[[50, 120, 40], [50, 0, 120], [0, 2, 1], [1e14, 1e14 + 1e6, 2e14]]])
    assert np.argwhere(rising_cells(shown, clicks)[0]).tolist() == [[0, 1], [1, 2], [3, 2]]


@pytest.mark.parametrize("impressions", [[5000, 5000, 5000], [100_000, 1, 20]])
def test_rising_cells_rarely_marks_flat_ctrs(impressions):
    counts = observe(np.random.default_rng(4), np.full((2000, 4, 3), 0.02), impressions)
    assert rising_cells(*counts).any(axis=(1, 2)).mean() < 0.05


def test_pooled_slot_factors():
    ctr = np.array([[[0.3, 0.1], [0.1, 0.1]], [[0, 0], [0, 0]]])
    assert pooled_slot_factors(ctr).tolist() == [[1, 0.5], [1, 1]]
