import numpy as np
import pytest

from abm import InputError, Policy, Proposal, models
from abm.exploration.pages import PagePlan
from abm.exploration.plan import NoExploration

SHAPES = [(7, 3), (4, 4), (3, 5), (5, 1), (1, 1), (40, 10)]


def mixed_exposure(rng, ads, slots, exploring):
    exposure, used = (1 - exploring) * np.eye(ads, slots), min(ads, slots)
    for chance in rng.dirichlet(np.ones(3 * ads)):
        exposure[rng.permutation(ads)[:used], np.arange(used)] += exploring * chance
    return exposure


@pytest.mark.parametrize(("ads", "slots"), SHAPES)
@pytest.mark.parametrize("exploring", [0, 1e-7, 0.3, 1])
def test_pages_add_up_to_the_exposure_and_never_repeat_an_ad(ads, slots, exploring):
    rng = np.random.default_rng(ads)
    exposure = np.array([mixed_exposure(rng, ads, slots, exploring) for _ in range(10)])
    plan = PagePlan.from_exposure(exposure)
    pages, chances = plan.with_unexplored
    added = np.einsum("bp,bpkn->bnk", chances, np.eye(ads)[pages])
    assert added == pytest.approx(exposure[:, :, :ads], abs=1e-15 + 1e-12 * exploring)
    assert plan.exposure.shown == pytest.approx(exposure, abs=1e-12)
    assert (np.diff(np.sort(pages)) > 0).all()


def test_both_samplers_follow_the_exposure():
    rng, queries = np.random.default_rng(1), 40_000
    exposure = np.array([mixed_exposure(rng, 5, 3, share) for share in (0.2, 1)])
    plan = PagePlan.from_exposure(exposure)
    counts = plan.draw_counts(queries, rng).shown
    by_page = np.eye(5)[plan.draw_pages(queries, rng).ranks].sum(axis=1).swapaxes(1, 2)
    for drawn in (counts, by_page):
        assert (drawn.sum(axis=1) == queries).all()
        assert (np.abs(drawn - queries * exposure) <= 4.5 * np.sqrt(queries * exposure)).all()


def test_a_page_that_names_a_rank_nobody_holds_is_served_unexplored():
    plan = PagePlan.from_pages([[1, 0, 2], [0, 3, 2], [0, 1, 2]], [0.1, 0.2, 0.7], (2, 4, 3))
    shown = plan.limited_to(np.array([4, 2])).exposure.shown
    assert shown[0, :, 1] == pytest.approx([0.1, 0.7, 0, 0.2])
    assert shown[1, :, 1] == pytest.approx([0.1, 0.9, 0, 0])
    assert plan.max_intensity == pytest.approx(1 / 0.3)


def test_losing_ranks_of_equal_exposure_stay_exactly_equal():
    exposure = 0.999 * np.eye(30, 7) + 0.001 / 30
    losers = PagePlan.from_exposure([exposure]).exposure.shown[0, 7:]
    assert (losers == losers[0]).all()


@pytest.mark.parametrize(
    ("exposure", "message"),
    [
        ([[1, 0], [0, 1]], "keywords, ranks, slots"),
        ([[[1, 0], [0]]], "rows of one length"),
        ([[[np.nan, 0], [0, 1]]], r"exposure\[0, 0, 0\] is nan"),
        ([[[1.5, 0], [-0.5, 1]]], r"exposure\[0, 1, 0\] is -0.5"),
        ([[[1, 0], [0, 0.9]]], r"exposure\[0, :, 1\] sums to 0.9"),
        ([[[1, 0.5], [0, 0.5]]], r"exposure\[0, 0, :\] sums to 1.5"),
    ],
)
def test_an_impossible_exposure_is_refused(exposure, message):
    with pytest.raises(InputError, match=message):
        PagePlan.from_exposure(exposure)


@pytest.mark.parametrize(
    ("pages", "chances", "message"),
    [
        ([[0, 1, 2]], [0.1], "2 slots to fill"),
        ([[1, 0]], [0.1, 0.2], "probabilities has the shape"),
        ([[0, 3]], [0.1], "rank from 0 to 2"),
        ([[1, 1]], [0.1], "twice"),
        ([[1, 0], [2, 0]], [0.6, 0.6], "at most 1"),
    ],
)
def test_impossible_pages_are_refused(pages, chances, message):
    with pytest.raises(InputError, match=message):
        PagePlan.from_pages(pages, chances, (1, 3, 2))


class Faulty(Policy):
    def propose(self, situation):
        return {1: None, 2: Proposal(NoExploration(1, 1, 1))}[situation.shape[0]]


@pytest.mark.parametrize(("keywords", "message"), [(1, "must return"), (2, r"\(2, 10, 5\)"), (3, "KeyError")])
def test_a_faulty_policy_is_named(keywords, message):
    with pytest.raises(InputError, match=f"exploration.policy.*{message}"):
        next(models(None, {"exploration.policy": f"{__file__}:Faulty", "market.keywords": keywords}))
