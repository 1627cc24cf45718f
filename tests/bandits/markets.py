"""Small games for the bandit tests."""

import numpy as np

from abm.bandits.games import slots_of

HALVING = np.array([1.0, 0.5])


def settle(rule, bids, clicks, impressions, pre_estimates=None, slot_factors=HALVING):
    """One game after exploration: its estimates, page, prices a click and lump sums."""
    bids = np.array([bids], float)
    estimates = rule.estimate(np.array([clicks]), np.array(impressions), slot_factors)
    page = rule.page(bids, estimates)
    weights = rule.payment_weights(estimates, slot_factors, pre_estimates)
    prices, lump_sums = rule.charges(rule.steps(bids, estimates), weights, bids, slots_of(page, rule.ads))
    return estimates[0], page[0].tolist(), prices[0], lump_sums[0]


def realisation(rounds, ads, slots, clicked):
    """[1, T, N, K], true at each (round, ad, slot) in `clicked`."""
    cells = np.zeros((1, rounds, ads, slots), bool)
    for cell in clicked:
        cells[0][cell] = True
    return cells


def uniform_market(rng, games, ads=4, slots=2):
    """The regret experiment's values, CTRs and slot factors."""
    slot_factors = -np.sort(-rng.random((games, slots)))
    return rng.random((games, ads)), rng.random((games, ads, 1)) * slot_factors[:, None], slot_factors
