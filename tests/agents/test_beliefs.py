import numpy as np
from pytest import approx

import abm
from abm.agents.beliefs import Learning, Noisy
from tests.auction.brute_force import model_of, rough_market


def test_levels_mix_within_a_market():
    market = rough_market(1, ads=4)
    levels = {"advertisers.information": ["informed", "omniscient", "noisy", "learning"], "advertisers.noise": 0}
    believed = model_of(market, levels).bidders.believed
    assert (believed[:, [0, 3]] == market.estimates[:, [0, 3]]).all()
    assert (believed[:, [1, 2]] == market.ctr[:, [1, 2]]).all()


def test_noise_is_unbiased_has_its_size_and_lasts():
    truth, belief = np.tile([0.1, 0.01], (20_000, 1)), Noisy(0.2, np.random.default_rng(0))
    believed = belief.form(truth, truth, truth)
    assert ((believed / truth).mean(), np.log(believed / truth).std()) == approx((1, 0.2), rel=0.01)
    assert (belief.form(truth, truth, truth) == believed).all()


def test_much_noise_still_gives_ctrs_that_never_rise():
    truth = np.tile([0.9, 0.8, 0.7], (1000, 1))
    believed = Noisy(10, np.random.default_rng(0)).form(truth, truth, truth)
    assert (np.diff(believed) <= 0).all()
    assert 0 <= believed.min() < believed.max() <= 1


def test_a_learner_pools_its_counts_with_the_evidence():
    belief = Learning(0, np.random.default_rng(0))
    belief.form(np.array([[0.2, 0.1]]), np.array([[100.0, 100.0]]), None)
    assert belief.update(np.array([[300, 0]]), np.array([[100, 0]]))[0] == approx([0.3, 0.1])
    assert belief.update(np.array([[0, 100]]), np.array([[0, 90]]))[0] == approx(
        [220 / 600] * 2, rel=1e-3
    )  # rising, so pooled


def test_a_learner_who_sees_every_slot_ends_up_knowing_the_truth():
    keys = {"advertisers.information": "learning", "exploration.policy": "uniform", "exploration.rate": 0.5}
    model = next(abm.models({"queries": 10**10, "epochs": 2, "market": {"keywords": 20}}, keys))
    model.run_model()
    assert model.bidders.believed == approx(model.market.ctr, rel=0.01)
