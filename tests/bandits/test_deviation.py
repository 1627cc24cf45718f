from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy.stats import binom

from abm.bandits.deviation import ExploreFirstSimulation, IndexSimulation
from abm.bandits.explore_first import ExploreFirst, Partitioned, PerCell
from abm.bandits.index_rules import IndexRule
from tests.bandits.markets import HALVING, settle, uniform_market

ALIKE = np.tile(0.5 * HALVING, (4, 1))


def gain(found, value=1.0):
    return value * found.more_clicks - found.more_cost


@pytest.mark.parametrize(("rounds", "bid", "expected"), [(10**3, 0.89, 2.9), (10**4, 0.95, 11)])
def test_an_omniscient_ad_gains_by_shading_under_theorem_3(rounds, bid, expected):
    simulation = ExploreFirstSimulation(
        ExploreFirst(4, 2, rounds, "paper", "estimate"), ALIKE, HALVING, ALIKE, 100_000, 1
    )
    found = simulation.deviation(np.ones(4), 0, 1.0, ALIKE[0])
    assert found.bid == approx(bid, abs=0.02)
    assert gain(found) == approx(expected, abs=3 * found.error)
    assert found.error < expected / 30


@pytest.mark.parametrize(
    "rule", [ExploreFirst(3, 2, 6, "pooled", "estimate"), PerCell(3, 2, 6, "per_cell_raw", "pre_estimate"),
             ExploreFirst(3, 2, 6, "paper", "per_click")],
)  # fmt: skip
def test_the_gain_and_its_error_agree_with_exact_enumeration(rule):
    """Equal bids and few clicks, so that ties matter."""
    ctr, pre = np.array([[0.6, 0.5], [0.5, 0.2], [0.7, 0.3]]), np.tile([0.9, 0.2], (3, 1))
    shown = rule.exploration_impressions()

    def exact(bid):
        total = 0
        for counts in product(*(range(count + 1) for count in shown.flat)):
            clicks = np.reshape(counts, (3, 2))
            _, page, prices, sums = settle(rule, [1, bid, 1], clicks, shown, pre)
            own = rule.exploited * ctr[1, page.index(1)] if 1 in page else 0
            total += binom.pmf(clicks, shown, ctr).prod() * (own * (1 - prices[1]) - sums[1])
        return total

    simulations = (ExploreFirstSimulation(rule, ctr, HALVING, pre, 400, seed) for seed in range(100))
    found = [simulation.deviation(np.ones(3), 1, 1.0, ctr[1], known_best=0.6) for simulation in simulations]
    gains, error = [gain(each) for each in found], np.mean([each.error for each in found])
    assert np.mean(gains) == approx(exact(0.6) - exact(1), abs=4 * error / 10)
    assert np.std(gains) == approx(error, rel=0.25)


@pytest.mark.parametrize(
    ("kind", "estimator", "payment"),
    [
        *product([ExploreFirst], ["pooled", "paper"], ["per_click", "estimate", "pre_estimate"]),
        *product([PerCell], ["per_cell", "per_cell_raw"], ["estimate", "pre_estimate"]),
        *product([Partitioned], ["pooled"], ["realised", "per_click", "estimate", "pre_estimate"]),
    ],
)
def test_no_lie_pays_in_any_game_exactly_where_the_rule_says_so(kind, estimator, payment):
    rng, rule = np.random.default_rng(0), kind(4, 2, 200, estimator, payment)
    promised, lie_paid = np.zeros((2, 4), bool)
    for values, ctr, factors in zip(*uniform_market(rng, 8), strict=True):
        pre = -np.sort(-rng.random((4, 2)))
        simulation = ExploreFirstSimulation(rule, ctr, factors, pre, 60, 0)
        for kind_of_belief, beliefs in enumerate([None, ctr[0], pre[0], -np.sort(-rng.random(2))]):
            rows = None if beliefs is None else beliefs[None]
            promised[kind_of_belief] = rule.rewards_truth(rows, factors[None], pre[:1])[0]
            clicks, cost = simulation.outcomes(values, 0, values[0] * np.arange(21) / 10, beliefs).swapaxes(0, 1)
            payoffs = values[0] * clicks - cost
            lie_paid[kind_of_belief] |= (payoffs > payoffs[10] + 1e-9).any()
    assert promised.tolist() == (~lie_paid).tolist()


@pytest.mark.parametrize("payment", ["per_click", "estimate", "pre_estimate"])
def test_the_payoff_curve_is_the_mean_of_the_games(payment):
    values, ctr, factors = np.sqrt([1.1, 0.9, 0.7, 1.3]), ALIKE, HALVING
    simulation = ExploreFirstSimulation(ExploreFirst(4, 2, 300, payment=payment), ctr, factors, ALIKE, 50, 0)
    simulation.estimates[1] = simulation.estimates[0]
    beliefs = np.array([0.5, 0.4])
    clicks, cost = simulation.outcomes(values, 1, values[1] * simulation.shares[1:], beliefs).swapaxes(0, 1)
    curve = simulation.payoffs(values, 1, values[1], beliefs)[1:] * simulation.rule.exploited
    assert curve.any()
    clicks -= simulation.shown[1] @ beliefs  # those of exploration
    assert curve == approx((values[1] * clicks - cost).sum(axis=1), abs=1e-9)


def test_measuring_on_other_games_does_not_flatter_the_chosen_bid():
    rule = ExploreFirst(4, 2, 1_000, "paper", "estimate")
    simulations = (ExploreFirstSimulation(rule, ALIKE, HALVING, ALIKE, 10, seed) for seed in range(400))
    gains = [gain(simulation.deviation(np.ones(4), 0, 1.0, ALIKE[0])) for simulation in simulations]
    assert np.mean(gains) < 2.9  # no bid gains more; the best of ten games would seem to gain twice that


def test_shading_pays_under_ucb():
    simulation = IndexSimulation(IndexRule(500, True), ALIKE, HALVING, ALIKE, 100, 1)
    found = simulation.deviation(np.array([1.0, 0.9, 0.2, 0.1]), 0, 1.0, ALIKE[0])
    assert found.bid < 0.9
    assert gain(found) > 10 * found.error > 0
