"""The two samplers, against each other and against Algorithm 1 enumerated."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import abm
from abm.exploration.kswap import KSwapPlan
from abm.exploration.uniform import UniformPlan
from tests.markets import SHAPES, drawn


def kswap(shape, keywords):
    ads, slots = shape
    rng = np.random.default_rng(ads * slots)
    weights, losers = rng.dirichlet(np.ones(slots)), rng.dirichlet(np.ones(max(ads - slots, 0)))
    rates, alpha, losers = (
        np.tile(row, (keywords, 1)) for row in (rng.uniform(0.2, 0.5, slots), rng.random(slots), losers)
    )
    return KSwapPlan(tuple(range(1, slots + 1)), weights, rates, alpha, losers, np.full(keywords, ads), ads)


def uniform(shape, keywords):
    return UniformPlan(np.full(keywords, 0.4), np.full(keywords, shape[0]), *shape)


def every_page(plan):
    """Each page of the first keyword with its probability, by following Algorithm 1 down every branch."""
    ads, slots = plan.ads, plan.slots
    for k, weight, rate in zip(plan.distances, plan.distance_weights, plan.rates[0], strict=True):
        r = [rate * plan.alpha[0, i] for i in range(slots - k + 1) if i + k < ads]
        for swapped in itertools.product([False, True], repeat=len(r)):
            chance, page = weight, list(range(min(ads, slots + 1)))
            for i, swap in enumerate(swapped):
                p = r[i] if i < k else 0 if swapped[i - k] else r[i] / (1 - r[i - k])
                chance *= p if swap else 1 - p
                if swap:
                    page[i], page[i + k] = page[i + k], page[i]
            page = page[:slots]
            for loser, q in enumerate(plan.loser_weights[0], start=slots) if slots in page else [(slots, 1)]:
                yield [loser if rank == slots else rank for rank in page], chance * q


def tally(pages, shape):
    return np.stack([(pages == rank).sum(axis=-2) for rank in range(shape[0])], axis=-2)


@pytest.mark.parametrize("shape", SHAPES)
def test_exposure_is_that_of_algorithm_1(shape):
    plan = kswap(shape, 1)
    expected = np.zeros(shape)
    for page, chance in every_page(plan):
        expected[page, range(len(page))] += chance
    assert_allclose(plan.exposure.shown[0], expected, atol=1e-14)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("make", [kswap, uniform])
@pytest.mark.parametrize("gone", [0, 1])
def test_counts_and_pages_agree_in_means_and_covariances(shape, make, gone):
    repeats, queries, rng = 6000, 12, np.random.default_rng(0)
    held = max(shape[0] - gone, 1)
    plan, used = make(shape, repeats).limited_to(np.full(repeats, held)), min(held, shape[1])
    pages = plan.draw_pages(queries, rng).ranks[:, :, :used]
    assert (np.diff(np.sort(pages, axis=2), axis=2) > 0).all()
    assert pages.max() < held
    counts = plan.draw_counts(queries, rng).shown[:, :held, :used]
    assert (counts.sum(axis=1) == queries).all()
    assert counts.sum(axis=2).max() <= queries

    samples = [table.reshape(repeats, -1) for table in (counts, tally(pages, (held, used)))]
    chance = plan.exposure.shown[0, :held, :used].ravel()
    spread = np.sqrt(queries * chance * (1 - chance))
    for sample in samples:
        assert (np.abs(sample.mean(axis=0) - queries * chance) <= 4.5 * spread / np.sqrt(repeats) + 1e-9).all()
    gap = np.abs(np.cov(samples[0].T) - np.cov(samples[1].T))
    assert (gap <= 0.1 * np.outer(spread, spread) + 0.02).all()


@pytest.mark.parametrize("exploration", [{}, {"policy": "uniform", "rate": 0.2}, {"policy": "none"}])
def test_the_click_log_adds_up_to_the_trajectories(exploration):
    result = abm.run(drawn((5, 3), keywords=4, sampling="pages", exploration=exploration))
    log = result.clicks.assign(spend=lambda rows: rows["click"] * rows["price"])
    assert len(log) == 4 * 3 * 1000 * 3
    assert not log.duplicated(["keyword", "epoch", "query", "advertiser"]).any()
    keys = ["keyword", "epoch", "advertiser"]
    totals = log.groupby(keys).agg(impressions=("click", "size"), clicks=("click", "sum"), spend=("spend", "sum"))
    recorded = result.bids.set_index(keys).query("impressions > 0")[totals.columns]
    assert_allclose(totals, recorded.sort_index())
    # Each slot's propensities are a distribution over the ranks, so their inverses average to its support.
    cells = log.groupby(["keyword", "rank", "slot"])["propensity"].agg(["first", "size"]).query("first > 0.05")
    assert_allclose(cells["size"] / 3000, cells["first"], atol=0.04)


@pytest.mark.parametrize("sampling", ["counts", "pages"])
@pytest.mark.parametrize("exploration", [{"intensity": 3}, {"policy": "uniform", "rate": 0.5}])
def test_clicks_and_spend_match_their_expectations(sampling, exploration):
    result = abm.run(drawn(keywords=100, epochs=5, sampling=sampling, exploration=exploration))
    served, expected = result.bids.query("epoch > 0"), result.epochs.query("epoch > 0")
    assert served["spend"].sum() == pytest.approx(1000 * expected["revenue"].sum(), rel=0.015)
    assert (served["clicks"] * served["value"]).sum() == pytest.approx(1000 * expected["welfare"].sum(), rel=0.015)
