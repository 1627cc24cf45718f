import numpy as np
import pytest
from numpy.testing import assert_allclose

from abm.exploration.plan import NoExploration
from tests.contexts import brute_force
from tests.markets import drawn, model, typed

VARIANTS = [
    {},
    {"engine.reserve": 0.06},
    {"engine.ranking": "bid"},
    {"exploration.policy": "uniform", "engine.reserve": 0.04},
    {"exploration.loser_weights": [3, 1, 0]},
    {"contexts.kind": "continuous", "contexts.probabilities": [1, 5]},
    {"market.advertisers": 2, "market.slots": 3},
    {"market.advertisers": 1, "market.slots": 1},
]


@pytest.mark.parametrize("keys", VARIANTS, ids=str)
def test_menus_and_gains_match_brute_force(keys):
    contexts = {"count": 3, "spread": 0.5, "rate_factors": [1, 0.2, 0.6], "search_rounds": 1}
    run = model(drawn((5, 2), keywords=3, contexts=contexts, exploration={"rate": 0.3}), keys)
    everyone, plan = run.bidders.everyone(), run.engine.proposal.plan
    menu = run.engine.menus([everyone])[0]
    for row, (keyword, ad, value, ctr) in enumerate(zip(*everyone[:4], strict=True)):
        bids = brute_force.trial_bids(run, keyword, ad)
        options = (menu.low[row] > bids[:, None]).sum(axis=1)
        assert menu.reachable[row, options].all()
        expected = [brute_force.payoff(run, keyword, ad, bid, ctr, plan) for bid in bids]
        assert_allclose((value * menu.clicks[row] - menu.cost[row])[options], expected, atol=1e-13)
        for name, known in (("gain", ctr), ("true_gain", run.market.ctr[keyword, ad])):
            gain = brute_force.gain(run, keyword, ad, known, plan)
            assert run.state[name][keyword, ad] == pytest.approx(gain, abs=1e-9)


def test_tied_rivals_leave_no_bid_between_them():
    market = {"values": [10, 1, 1], "bids": [1, 4, 4], "ctr": [[0.2, 0.19]] * 3}
    run = model(typed(market, contexts={"effects": [[1, 1, 1], [2, 1, 1]]}, exploration={"policy": "none"}))
    menu = run.engine.menus([run.bidders.everyone()])[0]
    assert_allclose(menu.clicks[0, menu.reachable[0]], [0.3, 0])
    assert_allclose(menu.held_clicks, [0, 0.2, 0.19])
    assert run.state["gain"][0, 0] == pytest.approx(0.3 * (10 - 4))


def test_equilibrium_found_is_true_of_equilibria_and_of_nothing_else():
    run = model(drawn((4, 2), keywords=30, epochs=1, contexts={"count": 6, "search_rounds": 6}))
    plan = NoExploration(30 * 6, 4, 2)
    largest = [
        max(brute_force.gain(run, keyword, ad, run.ledger.estimates[keyword, ad], plan) for ad in range(4))
        for keyword in range(30)
    ]
    run.run_model()
    found = run.tables()["keywords"]["equilibrium_found"]
    assert 0 < found.mean() < 1
    assert found.tolist() == (np.array(largest) < 1e-10).tolist()


def test_quadrature_converges_on_the_integral():
    # The first ad's effect runs from 0.5 to 1.5, and it wins where that passes 1: half of all contexts.
    market = {"values": [3, 1], "bids": [1, 1], "ctr": [[0.2]] * 2}
    contexts = {"kind": "continuous", "count": 400, "effects": [[0.5, 1], [1.5, 1]], "probabilities": [1, 3]}
    run = model(typed(market, contexts=contexts, exploration={"policy": "none"}, engine={"ranking": "revenue"}))
    # It earns 0.2 (3 (x + 0.5) - 1) there, and the density is x + 0.5.
    assert run.state["payoff"][0, 0] == pytest.approx(0.2 * ((1.5**3 - 1) - (1.5**2 - 1) / 2), rel=1e-5)
