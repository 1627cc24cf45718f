"""Small markets whose answers are known from the papers or by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import abm
from tests.markets import EXAMPLE_1, column, model, typed

NONE = {"policy": "none"}


def test_example_1_safe_rates_are_set_by_the_top_ad_dropping_one_slot():
    result = abm.run(typed(EXAMPLE_1))
    limits = result.limits
    assert limits["distance"].tolist() == [1, 2]
    assert_allclose(limits["safe_rate"], [0.4, 0.2])
    assert limits[["advertiser", "from_rank", "to_rank"]].to_numpy().tolist() == [[1, 1, 2]] * 2
    assert result.keywords["max_envy_without_exploration"].item() == 0
    assert result.summary["revenue_without_exploration"] == pytest.approx(1.2)
    assert result.summary["stable_share"] == 1


@pytest.mark.parametrize(
    ("rate", "exposure", "gain", "revenue"),
    [(0.4, [[0.6, 0.4], [0.4, 0.2], [0, 0.4]], 0, 1.0), (0.45, [[0.55, 0.45], [0.45, 0.1], [0, 0.45]], 0.025, 0.975)],
)
def test_example_1_holds_at_its_limit_and_moves_past_it(rate, exposure, gain, revenue):
    scenario = typed(EXAMPLE_1, exploration={"distances": [1], "rate": rate})
    assert_allclose(model(scenario).engine.served.exposure.shown[0], exposure, atol=1e-15)
    result = abm.run(scenario)
    assert_allclose(column(result, "gain"), [gain, 0, 0])
    assert result.epochs["revenue"].iloc[0] == pytest.approx(revenue)
    assert (result.summary["bid_changes"] > 0) == (gain > 0)
    assert result.keywords["safe"].item() == (gain == 0)
    assert result.keywords["breaking_intensity"].item() == pytest.approx(0.4 / rate)


def test_only_exploration_tempts_an_omniscient_ad_whose_second_slot_is_overrated():
    market = EXAMPLE_1 | {"ctr": [[0.2, 0.08], [0.2, 0.1], [0.2, 0.1]], "estimates": EXAMPLE_1["ctr"]}
    scenario = typed(market, exploration={"distances": [1], "rate": 0.4})
    informed = abm.run(scenario)
    assert_allclose(column(informed, "gain"), 0)
    assert_allclose(column(informed, "true_gain"), [0.008, 0, 0])
    omniscient = abm.run(scenario, {"advertisers.information": "omniscient"})
    assert_allclose(column(omniscient, "gain"), [0.008, 0, 0])
    assert omniscient.summary["max_gain"] == pytest.approx(0.008)
    assert omniscient.summary["max_gain_without_exploration"] == 0


def test_shown_losers_pay_nothing_and_stay_put():
    market = {"values": [10, 5, 2, 1], "bids": [10, 5, 2, 1], "ctr": [[0.2, 0.1]] * 4}
    result = abm.run(typed(market, exploration={"distances": [1], "rate": 0.1}))
    assert_allclose(column(result, "gain"), 0)
    assert_allclose(column(result, "price"), [5, 2, 0, 0])
    assert column(result, "clicks", epoch=1)[2:].sum() > 0
    assert_allclose(column(result, "spend", epoch=1), column(result, "clicks", epoch=1) * [5, 2, 0, 0])


def test_the_running_example_of_edelman_ostrovsky_and_schwarz():
    market = {"values": [10, 4, 2], "ctr": [[0.2, 0.1]] * 3}
    truthful = abm.run(typed(market | {"bids": [10, 4, 2]}, exploration=NONE))
    assert_allclose(column(truthful, "price"), [4, 2, 0])
    assert_allclose(column(truthful, "envy"), 0)
    lowest = abm.run(typed(market | {"equilibrium": 0}, exploration=NONE))
    assert_allclose(column(lowest, "price"), [3, 2, 0])


def test_truthful_bids_need_be_no_equilibrium():
    market = {"values": [10, 4, 2], "bids": [10, 4, 2], "ctr": [[0.2, 0.199]] * 3}
    assert_allclose(column(abm.run(typed(market, exploration=NONE)), "gain"), [0.392, 0, 0])


def test_envy_without_gain_moves_nobody():
    market = {"values": [9, 8, 1], "bids": [7, 5, 3], "ctr": [[0.1, 0.04]] * 3}
    result = abm.run(typed(market, exploration=NONE))
    assert_allclose(column(result, "gain"), 0)
    assert_allclose(column(result, "envy"), [0, 0.1, 0])
    assert result.keywords["verdict"].item() == "stable"


@pytest.mark.parametrize(("equilibrium", "top_price"), [(0, 1.9), (0.5, 4.45)])
def test_the_equilibrium_order_can_differ_from_the_order_of_values(equilibrium, top_price):
    market = {"values": [10, 9, 1], "ctr": [[0.2, 0.18], [0.2, 0.05], [0.2, 0.1]], "equilibrium": equilibrium}
    result = abm.run(typed(market, exploration=NONE))
    assert column(result, "rank").tolist() == [2, 1, 3]
    assert_allclose(column(result, "price"), [1, top_price, 0])


CYCLING = {"values": [161, 160, 159, 100], "bids": [130.5, 130, 129.5, 100], "ctr": [[0.3, 0.2, 0.1]] * 4}


def test_balanced_bidding_all_at_once_has_period_two():
    result = abm.run(
        typed(CYCLING, 6, exploration=NONE, advertisers={"strategy": "balanced", "update": "simultaneous"})
    )
    for epoch in range(7):
        expected = [145.5, 145.25, 144.75, 100] if epoch % 2 else CYCLING["bids"]
        assert_allclose(column(result, "bid", epoch), expected)
    assert result.keywords["verdict"].item() == "cycling"


def test_restricted_balanced_bidding_settles():
    advertisers = {"strategy": "restricted_balanced", "update": "simultaneous"}
    result = abm.run(typed(CYCLING, 100, exploration=NONE, advertisers=advertisers))
    assert_allclose(column(result, "bid", 100), [451 / 3, 419 / 3, 129.5, 100])
    assert result.keywords["verdict"].item() == "settled"


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0), (2, 1, 0)])
def test_of_two_tied_bids_the_earlier_ranks_first_and_pays_it_in_full(order):
    bids = np.array([5, 5, 2])[list(order)]
    market = {"values": np.array([6, 6, 2])[list(order)].tolist(), "bids": bids.tolist(), "ctr": [[0.2, 0.1]] * 3}
    prices = column(abm.run(typed(market, exploration=NONE)), "price")
    assert prices[bids == 5].tolist() == [5, 2]
    assert prices[bids == 2].tolist() == [0]


@pytest.mark.parametrize(("fee", "moves"), [(0.024, True), (0.026, False)])
def test_a_fee_above_the_gain_keeps_the_bid(fee, moves):
    scenario = typed(EXAMPLE_1, exploration={"distances": [1], "rate": 0.45}, advertisers={"bid_change_fee": fee})
    assert (abm.run(scenario).summary["bid_changes"] > 0) == moves


def test_what_a_deviator_really_earns():
    market = {"values": [10, 4, 2], "bids": [10, 4, 2], "ctr": [[0.2, 0.199]] * 3}
    advertisers = {"strategy": ["best_response", "hold", "hold"]}
    summary = abm.run(typed(market, exploration=NONE, advertisers=advertisers)).summary
    # With rivals who never answer, it earns all that it expected.
    assert summary["deviators"] == 1
    assert summary["deviator_earned"] == pytest.approx(0.392) == summary["deviator_gain"]
