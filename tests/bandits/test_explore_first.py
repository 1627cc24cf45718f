from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import isotonic_regression

from abm.bandits.estimators import known_slot_factors
from abm.bandits.explore_first import ExploreFirst, Partitioned, PerCell, exploration_rounds
from abm.bandits.games import at_slots, slots_of
from abm.bandits.integral import integral_payment
from abm.bandits.matching import vcg
from abm.bandits.rules import clicks_on, explore_first_rule
from abm.errors import InputError
from abm.learning.isotonic import falling_rates
from tests.bandits.markets import HALVING, settle, uniform_market

# Game lengths that leave 1, 5, 10 and 900 rounds after exploration.
LEAVING = {1: 3, 5: 9, 10: 16, 900: 1_000}
SHAPES = [(4, 2), (3, 3), (5, 1), (6, 4), (1, 1)]
RULES = [
    (ExploreFirst, "pooled"),
    (ExploreFirst, "paper"),
    (Partitioned, "pooled"),
    (PerCell, "per_cell"),
    (PerCell, "per_cell_raw"),
]


def test_exploration_rounds():
    assert [exploration_rounds(t) for t in (8, 27, 100, 1_000, 10**6)] == [4, 9, 21, 100, 10_000]
    for rounds in [*range(1, 3_000), *(n**3 + off for n in range(100, 21_000, 97) for off in (-1, 0, 1))]:
        assert exploration_rounds(rounds) ** 3 <= rounds**2 < (exploration_rounds(rounds) + 1) ** 3


def test_three_payments_on_one_game():
    def paying(payment):
        rule = ExploreFirst(4, 2, LEAVING[10], "paper", payment)
        return settle(rule, [4, 3, 2, 1], [[2, 1], [4, 0], [2, 1], [1, 1]], [[4, 4]] * 4, np.array([0.6, 0.2]))

    quality, page, prices, _ = paying("per_click")
    assert quality[:, 0] == approx([0.5, 0.5, 0.5, 0.375])
    assert page == [0, 1]
    assert prices == approx([2.5, 2, 0, 0])
    assert paying("estimate")[3] == approx([12.5, 5, 0, 0])
    assert paying("pre_estimate")[3] == approx([16, 4, 0, 0])


def test_estimates_are_unclipped_and_skip_cells_never_shown():
    game = [1, 9, 1], [[1, 2], [0, 0], [2, 0]], [[2, 2], [2, 2], [2, 0]]
    quality, page, _, payments = settle(ExploreFirst(3, 2, LEAVING[1], "paper", "estimate"), *game)
    assert quality[:, 0] == approx([1.25, 0, 1])
    assert page == [0, 2]
    assert payments == approx([0.5, 0, 0])
    assert settle(ExploreFirst(3, 2, 3), *game)[0][:, 0] == approx([1, 0, 1])


@pytest.mark.parametrize("payment", ["estimate", "per_click"])
def test_with_no_clicks_the_lowest_indices_win_for_nothing(payment):
    rule = ExploreFirst(3, 2, LEAVING[5], "paper", payment)
    _, page, prices, lump_sums = settle(rule, [1, 2, 3], [[0, 0]] * 3, [[1, 1]] * 3)
    assert page == [0, 1]
    assert not prices.any() and not lump_sums.any()


def test_rounding_does_not_break_a_tie():
    assert 0.1 * 3 > 0.3
    assert settle(ExploreFirst(2, 1, 9), [0.3, 0.1], [[1], [3]], [[1], [1]], slot_factors=np.ones(1))[1] == [0]


@pytest.mark.parametrize(("payment", "truthful_payoff"), [("estimate", -1 / 8), ("per_click", 1 / 16)])
def test_theorem_3_is_not_truthful_under_the_true_ctrs(payment, truthful_payoff):
    def payoff(bid):
        total = 0
        for clicked in (0, 1):  # equally likely; the rival is always clicked
            rule = ExploreFirst(2, 1, 3, "paper", payment)
            _, page, prices, sums = settle(rule, [bid, 0.75], [[clicked], [1]], [[1], [1]], None, np.ones(1))
            total += (0.5 * (page == [0]) * (1 - prices[0]) - sums[0]) / 2
        return total

    assert payoff(1) == approx(truthful_payoff)
    assert payoff(0.5) == 0


@pytest.mark.parametrize("payment", ["estimate", "pre_estimate"])
def test_a_winner_with_no_click_pays_under_theorems_2_and_3(payment):
    rule = ExploreFirst(3, 2, 1_000, "paper", payment)
    _, _, _, payments = settle(rule, [3, 2, 1], [[1, 0]] * 3, [[33, 33]] * 3, np.array([0.5, 0.25]))
    assert payments[0] > 3 * 1  # more than its bid for the one click that it may ever get


@pytest.mark.parametrize(("bid", "page", "payment", "payoff"), [(1, [0, 1], 0, 1_620), (3, [1, 0], -360, 1_440)])
def test_raw_per_cell_estimates_drop_an_ad_that_bids_more(bid, page, payment, payoff):
    beliefs = np.array([0.6, 0.4])
    game = [bid, 5, 1, 1], [[10, 15], [10, 12], [0, 0], [0, 0]], [[25, 25]] * 4, beliefs
    _, raw_page, _, payments = settle(PerCell(4, 2, LEAVING[900], "per_cell_raw", "pre_estimate"), *game)
    assert raw_page == page
    assert payments[0] == approx(payment)
    assert 900 * 3 * beliefs[page.index(0)] - payments[0] == approx(payoff)
    assert settle(PerCell(4, 2, LEAVING[900], "per_cell", "pre_estimate"), *game)[1] == [0, 1]


def test_falling_rates_are_the_isotonic_regression():
    rng = np.random.default_rng(0)
    impressions = rng.integers(0, 6, (300, 5))
    clicks = rng.binomial(impressions, 0.4)
    for rates, x, y in zip(falling_rates(clicks, impressions), clicks, impressions, strict=True):
        seen = y > 0
        assert rates[seen] == approx(isotonic_regression(x[seen] / y[seen], weights=y[seen], increasing=False).x)
        assert (np.diff(rates) <= 0).all()


def test_slot_factors_are_true_only_where_ctrs_factor():
    ctr = np.array([[[0.4, 0.2], [0.2, 0.1]], [[0.4, 0.2], [0.2, 0.2]]])
    estimates = np.array([[[0.5, 0.1], [0.3, 0.1]]] * 2)
    assert known_slot_factors(ctr, estimates) == approx(np.array([[1, 0.5], [1, 0.25]]))


@pytest.mark.parametrize(("kind", "estimator"), RULES)
@pytest.mark.parametrize(("ads", "slots"), SHAPES)
def test_closed_form_payments_equal_the_integral(kind, estimator, ads, slots):
    """On few clicks and whole bids, so that ties and estimates of 0 are common."""
    rng, games, rounds = np.random.default_rng(ads), 25, 9
    factors, beliefs = 0.5 ** np.arange(slots), -np.sort(-rng.random(slots))
    rule = kind(ads, slots, rounds, estimator, "pre_estimate")
    stepwise = explore_first_rule(rule, factors)
    bids = rng.integers(1, 5, (games, ads)).astype(float)
    cells = rng.random((games, rounds, ads, slots)) < 0.6
    pages = stepwise.play(bids, cells)
    shown = pages[:, : rule.explored, None] == np.arange(ads)[:, None]
    assert (shown.sum(axis=1) == rule.exploration_impressions()).all()
    estimates = rule.estimate((shown & cells[:, : rule.explored]).sum(axis=1), shown.sum(axis=1), factors)
    _, payments = rule.charges(rule.steps(bids, estimates), beliefs, bids, slots_of(pages[:, -1], ads))
    for ad in {0, ads - 1}:
        assert payments[:, ad] == approx(integral_payment(stepwise, bids, cells, ad, beliefs), abs=1e-8)


def test_partitioned_charges_theorem_1s_integral():
    rng = np.random.default_rng(1)
    rule = explore_first_rule(Partitioned(5, 2, 12, payment="realised"), HALVING)
    bids, cells = rng.random((40, 5)), rng.random((40, 12, 5, 2)) < 0.6
    pages = rule.play(bids, cells)
    charged = rule.charge(bids, pages, clicks_on(pages, cells))
    assert charged.any()
    for ad in range(5):
        assert charged[:, ad] == approx(integral_payment(rule, bids, cells, ad), abs=1e-9)


@pytest.mark.parametrize("kind", [ExploreFirst, Partitioned])
@pytest.mark.parametrize(("ads", "slots"), SHAPES)
@pytest.mark.parametrize("rounds", [1, 2, 30, 10**13])
def test_per_click_never_charges_above_the_bid(kind, ads, slots, rounds):
    rng = np.random.default_rng(rounds)
    bids, ctr, factors = uniform_market(rng, 500, ads, slots)
    bids = bids.round(1)
    rule = kind(ads, slots, rounds)
    games = rule.play(bids, ctr, factors, rng)
    assert (games.impressions.sum(axis=1) == rounds).all()
    assert (games.clicks <= games.impressions).all()
    assert ((games.spend >= 0) & (games.spend <= bids * games.clicks.sum(axis=2))).all()
    estimates = games.estimates[..., :1] / factors[:, None, :1]
    unclipped = rule.steps(bids, estimates).payment(factors[:, None], bids, games.slots)
    assert unclipped == approx(games.prices * at_slots(factors[:, None], games.slots), abs=1e-12)


def test_counts_have_the_distribution_of_rounds_played_one_by_one():
    rng, games = np.random.default_rng(2), 20_000
    rule, ctr = ExploreFirst(3, 2, 12), np.array([[0.7], [0.5], [0.3]]) * HALVING
    bids = np.tile([1.0, 1.3, 2.0], (games, 1))
    counted = rule.play(bids, np.tile(ctr, (games, 1, 1)), np.tile(HALVING, (games, 1)), rng)
    stepwise = explore_first_rule(rule, HALVING)
    for draws in (rng.random((games, 12, 3, 2)), rng.random((games, 12, 3, 1))):  # independent, precedence
        pages = stepwise.play(bids, draws < ctr)
        spend = stepwise.charge(bids, pages, clicks_on(pages, draws < ctr))
        assert counted.spend.mean(axis=0) == approx(spend.mean(axis=0), abs=0.06)
        assert counted.expected_spend.mean(axis=0) == approx(spend.mean(axis=0), abs=0.06)


def test_payments_that_need_what_nobody_saw_are_refused():
    game = *uniform_market(np.random.default_rng(0), 1), np.random.default_rng(0)
    with pytest.raises(InputError, match="nobody saw"):
        ExploreFirst(4, 2, 100, payment="realised").play(*game)
    with pytest.raises(InputError, match="per-cell estimates have none"):
        PerCell(4, 2, 100, "per_cell").play(*game)
    with pytest.raises(InputError, match="cannot fill"):
        ExploreFirst(1, 2, 100)


@pytest.mark.parametrize("rounds", [3, 10, 100])
def test_partitioned_loses_one_in_every_round(rounds):
    class TwoRounds(Partitioned):
        explored = 2

    values, ctr = np.array([[2.0, 1, 1, 1]]), np.array([[[1.0, 1], [0, 0], [1, 1], [0, 0]]])
    games = TwoRounds(4, 2, rounds).play(values, ctr, np.ones((1, 2)), np.random.default_rng(0))
    assert games.regret(values, ctr, rounds * vcg(values, ctr)[0]) == approx([rounds + 1])


def mean_regret(kind, estimator, rounds):
    rng = np.random.default_rng(rounds)
    values, ctr, factors = uniform_market(rng, 100_000)
    games = kind(4, 2, rounds, estimator, "estimate").play(values, ctr, factors, rng)
    return games.regret(values, ctr, rounds * vcg(values, ctr)[0]).mean()


@pytest.mark.parametrize(
    ("kind", "estimator", "power", "expected"),
    [
        (ExploreFirst, "paper", 2 / 3, [0.2898, 0.2781, 0.2517, 0.2254, 0.2060]),
        (ExploreFirst, "pooled", 2 / 3, [0.2621, 0.2314, 0.2058, 0.1913, 0.1842]),
        (Partitioned, "pooled", 1, [0.0958, 0.0731, 0.0638, 0.0603, 0.0584]),
    ],
)
def test_regret_table(kind, estimator, power, expected):
    lengths = 10 ** np.arange(2, 7)
    regrets = np.array([mean_regret(kind, estimator, int(rounds)) for rounds in lengths])
    assert regrets / lengths**power == approx(expected, abs=0.006 if power < 1 else 0.002)
    if kind is ExploreFirst:
        assert np.polyfit(np.log(lengths), np.log(regrets), 1)[0] == approx(0.63, abs=0.01)


def test_raw_matching_comes_closest_to_the_papers_third():
    for rounds, expected in ((10**3, 0.315), (10**4, 0.288)):
        assert mean_regret(PerCell, "per_cell_raw", rounds) / rounds ** (2 / 3) == approx(expected, abs=0.006)


@pytest.mark.parametrize(("kind", "estimator"), RULES)
def test_steps_give_the_slot_of_every_other_bid(kind, estimator):
    rng = np.random.default_rng(3)
    rule, bids = kind(5, 3, 40, estimator), rng.integers(0, 4, (300, 5)).astype(float)
    shown = rule.exploration_impressions()
    estimates = rule.estimate(rng.binomial(shown, 0.3, (300, 5, 3)), shown, 0.5 ** np.arange(3))
    steps = rule.steps(bids, estimates)
    for ad, bid in product(range(5), rng.lognormal(0, 2, 8)):
        passed = (steps.bids[:, ad] < bid).sum(axis=1)
        expected = np.where(passed, steps.slots[np.arange(300), ad, passed - 1], 3)
        assert (slots_of(rule.page(np.where(np.arange(5) == ad, bid, bids), estimates), 5)[:, ad] == expected).all()
