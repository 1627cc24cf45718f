"""The paper's examples, the counterexamples to its claims, and the enumeration against brute force."""

from itertools import product

import numpy as np
import pytest
from pytest import approx

from abm.bandits.integral import integral_payment, worth_of
from abm.bandits.own_rule import own_rule
from abm.bandits.properties import CHECKS
from abm.bandits.rules import built_in, clicks_on
from abm.bandits.trials import Trial, every_trial, profiles_of
from tests.bandits.markets import HALVING, realisation

PRE_ESTIMATE = np.array([0.5, 0.25])


def trial_of(rule, ad, bids, grid, realisations):
    """A trial that calls the rule itself, with no tree."""
    grid = np.array(grid, float)
    profiles = profiles_of(ad, np.array(bids, float), grid)

    def play(profile, cells):
        return rule.play(np.tile(profiles[profile], (len(cells), 1)), cells)

    return Trial(rule, ad, grid, profiles, realisations, play)


def influential(rule, ad, bids, cells):
    trial = trial_of(rule, ad, bids, [bids[ad]], cells)
    return [(t, trial.pages[0, 0, t, slot], slot) for t, slot in np.argwhere(trial.moves[0][0, 0])]


def payments(rule, bids, cells, pre_estimate=None):
    return [integral_payment(rule, np.array([bids], float), cells, ad, pre_estimate)[0] for ad in range(rule.ads)]


def holds(rule, name):
    return not any(CHECKS[name](trial) for trial in every_trial(rule, np.array([1.0, 2, 3])))


def truthful_in_expectation(rule, cells):
    """Definition 13, for a few values, lies and rival bids."""
    for ad, rivals in product(range(rule.ads), (1.0, 2.0, 3.0)):
        own = np.array([0.5, 1.5, 2.5, 4])
        bids = np.where(np.arange(rule.ads) == ad, own[:, None], rivals)
        tiled = cells.repeat(4, axis=0)
        clicks = worth_of(rule.play(bids, tiled), ad, PRE_ESTIMATE)
        payoffs = own[:, None] * clicks - integral_payment(rule, bids, tiled, ad, PRE_ESTIMATE)
        if (payoffs > payoffs.diagonal()[:, None] + 1e-9).any():
            return False
    return True


def test_the_example_after_definition_8():
    rule, bids = built_in("retain_on_click", 4, HALVING, 2), [1, 4, 3, 2]
    later = [(1, 1, 1), (1, 2, 0)]
    retained, unclicked = realisation(2, 4, 2, [(0, 1, 1), *later]), realisation(2, 4, 2, later)
    for cells, expected in ((retained, [0, 0, 1, 0]), (unclicked, [0, 2, 1, 0])):
        assert rule.play(np.array([bids], float), cells)[0].tolist() == [[0, 1], [2, 1]]
        assert payments(rule, bids, cells) == approx(expected)
    assert [influential(rule, ad, bids, retained) for ad in range(4)] == [[(0, 0, 0)], [], [(0, 0, 0)], []]
    assert influential(rule, 0, [5, 4, 3, 2], retained) == []


@pytest.mark.parametrize(
    ("top", "second", "payment", "truthful", "shaded"), [(1, 1, 1, 2, 2), (1, 0, 2, 1, 0), (0, 1, -1, 1, 2)]
)
def test_theorem_1s_payment_fails_under_explore_first(top, second, payment, truthful, shaded):
    """The first two games look alike to the engine but owe different sums; in the third a lie pays."""
    rule = built_in("explore_first", 3, np.ones(2), 3, "paper")
    cells = np.ones((1, 3, 3, 2), bool)  # every α′ is 1
    cells[0, 2, 0] = top, second

    def last_round_payoff(bid):
        clicks = worth_of(rule.play(np.array([[bid, 2.0, 1]]), cells)[:, 2:], 0, cells[:, 2:, 0])[0]
        return 3 * clicks - payments(rule, [bid, 2, 1], cells)[0]

    assert payments(rule, [3, 2, 1], cells)[0] == approx(payment)
    assert [last_round_payoff(3), last_round_payoff(1.5)] == approx([truthful, shaded], abs=1e-9)


def test_the_papers_own_experiment_is_not_type_ii_separated():
    rule, cells = (built_in("explore_first", 3, HALVING, 3, "paper"), realisation(3, 3, 2, [(0, 0, 0), (0, 1, 1)]))
    assert influential(rule, 0, [5, 1, 3], cells) == [(0, 0, 0), (1, 2, 1)]
    assert influential(rule, 0, [9, 1, 3], cells) == [(0, 0, 0)]


def test_proposition_2_does_not_need_weak_monotonicity():
    def two_of_three(game):
        leader = 0 if game.bids[0] >= game.bids[1] else 1
        return [leader, 1 - leader] if game.pages else [1 - leader, leader]

    rule, cells = own_rule(two_of_three, "rule", 2, HALVING, 3), realisation(3, 2, 2, [])
    assert payments(rule, [3, 2], cells, PRE_ESTIMATE) == approx([0.5, 0])
    assert truthful_in_expectation(rule, cells)
    assert not holds(rule, "weakly_pointwise_monotone")


def test_theorem_2_does_not_need_type_i():
    def one_round_either_way(game):
        t = len(game.pages)
        return [0 if game.bids[0] >= 2 or (t and t == (1 if game.clicks[0][0] else 2)) else 1, 2]

    rule = own_rule(one_round_either_way, "rule", 3, HALVING, 3)
    for cells in (realisation(3, 3, 2, []), realisation(3, 3, 2, [(0, 1, 0)])):
        assert payments(rule, [3, 1, 1], cells, PRE_ESTIMATE) == approx([2, 0, 0])
        assert truthful_in_expectation(rule, cells)
    assert not holds(rule, "type_I_separated")
    assert all(holds(rule, name) for name in ("fair", "weakly_pointwise_monotone", "theorem_2_payment_computable"))


@pytest.mark.parametrize("seed", range(12))
def test_the_cells_that_matter_give_the_verdicts_of_all_realisations(seed):
    """For arbitrary rules, on 2 ads, 2 slots and 2 rounds or on 3 ads, 1 slot and 3 rounds."""
    ads, slots, rounds = (2, 2, 2) if seed % 2 else (3, 1, 3)
    options = [[0, 1], [1, 0], [None, 0], [1, None]] if slots == 2 else [[0], [1], [2], [None]]
    picks = np.random.default_rng(seed).choice(4, (2, rounds, 3), p=[0.55, 0.25, 0.1, 0.1])

    def arbitrary(game):
        return options[picks[int(game.bids[0] > 1.5), len(game.pages), sum(map(sum, game.clicks))]]

    rule = own_rule(arbitrary, "rule", ads, HALVING[:slots], rounds)
    reduced = next(every_trial(rule, np.array([1.0, 2])))
    everything = np.array(list(product([False, True], repeat=rounds * ads * slots)))
    full = trial_of(rule, 0, [1] * ads, [1, 2], everything.reshape(-1, rounds, ads, slots))
    for name in CHECKS.keys() - {"default_payment_normalised"}:
        assert (CHECKS[name](reduced) is None) == (CHECKS[name](full) is None), name


def test_with_one_slot_explore_first_is_truthful_whatever_the_clicks():
    rule, rng = built_in("explore_first", 3, np.ones(1), 6), np.random.default_rng(0)
    assert holds(rule, "strongly_pointwise_monotone") and holds(rule, "type_I_separated")
    bids, cells = rng.random((50, 3)), rng.random((50, 6, 3, 1)) < 0.7
    pages = rule.play(bids, cells)
    charged = rule.charge(bids, pages, clicks_on(pages, cells))[:, 0]
    assert charged.any() and charged == approx(integral_payment(rule, bids, cells, 0), abs=1e-9)
