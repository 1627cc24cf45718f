"""Trials of the theorems on equilibria and on the rates that keep them: 1, 2, 7, 9, 14 and section 8.1."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from abm.arrays import Floats
from abm.auction.position import PositionAuction
from abm.exploration.kswap import KSwapPlan
from abm.exploration.plan import headroom
from abm.study.claims.markets import Family, families
from abm.theory import rates
from abm.theory.notation import Notation
from abm.theory.premises import Facts
from abm.theory.trials import Trials

BISECTIONS = 16


def theorem_1(rng: np.random.Generator, markets: int) -> Iterator[Trials]:
    """The solver's bids leave no envy, and their scores fall with rank."""
    for family in families(rng, markets):
        auction = family.auction()
        scores = np.take_along_axis(auction.book.scores, auction.book.order, axis=1)
        fault = Facts(auction, family.values, family.ctr).true_envy + np.diff(scores).clip(min=0).sum(axis=1)
        yield Trials(fault, np.zeros_like(fault), np.zeros_like(fault))


def theorem_2(rng: np.random.Generator, markets: int) -> Iterator[Trials]:
    for family in families(rng, markets):
        auction = family.auction()
        plan = family.safe_plan(auction, alpha=[1.0, *rng.choice([0.3, 1.0, 1.0, 2.0], auction.slots - 1)])
        paper = Notation.of(auction.book, family.values, family.ctr, plan)
        for index, k in enumerate(plan.distances):
            yield _rate_trials(family, auction, plan.only(index), rates.theorem_2(paper, k))


def theorem_7(rng: np.random.Generator, markets: int, *, losers: bool) -> Iterator[Trials]:
    for family in families(rng, markets, "factorable"):
        if family.has_losers == losers:
            auction, plan, paper = _special_case(family, "theorem_7")
            yield _rate_trials(family, auction, plan, rates.theorem_7(paper))


def last_slot(rng: np.random.Generator, markets: int) -> Iterator[Trials]:
    for family in families(rng, markets, "factorable"):
        if family.has_losers:
            auction, plan, paper = _special_case(family, "last_slot")
            yield _rate_trials(family, auction, plan, rates.last_slot(paper))


def theorem_9(rng: np.random.Generator, markets: int) -> Iterator[Trials]:
    for family in families(rng, markets, "constant_ratio"):
        if family.has_losers and family.ctr.shape[2] > 1:
            auction, plan, paper = _special_case(family, "theorem_9")
            yield _rate_trials(family, auction, plan, rates.theorem_9(paper))


def theorem_14(rng: np.random.Generator, markets: int, ctr_model: str) -> Iterator[Trials]:
    """At the lowest SNE the top ad strictly prefers its slot: the reciprocal of its lead is finite.

    The proof gives a lead of (v₁ − w₂v₂/w₁)(c₁¹ − c₁²), for CTRs that factor.
    """
    for family in families(rng, markets, ctr_model):
        if family.ctr.shape[2] > 1:
            auction = family._replace(equilibrium=0.0).auction()
            paper = Notation.of(auction.book, family.values, family.ctr, family.safe_plan(auction))
            payoffs = paper.margins[:, 0] * paper.estimates[:, 0] * paper.filled
            rounding = 1e-13 * paper.values[:, 0] * paper.estimates[:, 0, 0]
            lead = payoffs[:, 0] - payoffs[:, 1:].max(axis=1)
            over_second = paper.values[:, 0] - paper.values[:, 1] * paper.weights[:, 1] / paper.weights[:, 0]
            proved = headroom(over_second * paper.fall(1)[:, 0, 0] - rounding)
            corrected = np.where(ctr_model == "factorable", proved, np.nan)
            yield Trials(headroom(lead), headroom(rounding), corrected)


def _special_case(family: Family, alpha: str) -> tuple[PositionAuction, KSwapPlan, Notation]:
    auction = family.auction()
    plan = family.safe_plan(auction, alpha=alpha)
    return auction, plan, Notation.of(auction.book, family.values, family.ctr, plan)


def _rate_trials(family: Family, auction: PositionAuction, safe: KSwapPlan, printed: Floats) -> Trials:
    """A rate is a lower bound, so trials hold its reciprocal: the queries for each swap."""
    return Trials(headroom(_first_envy(family, auction, safe)), headroom(printed), headroom(safe.rates[:, 0]))


def _first_envy(family: Family, auction: PositionAuction, plan: KSwapPlan) -> Floats:
    """The rate at which the auction itself first shows envy or a probability reaches 1, rounded up."""
    unit = replace(plan, rates=np.ones_like(plan.rates))
    holds, breaks = np.zeros(auction.keywords), unit.max_intensity
    for _ in range(BISECTIONS):
        middle = (holds + breaks) / 2
        auction.show(unit.scaled(middle).exposure)
        envious = Facts(auction, family.values, family.ctr).true_envy > 0
        holds, breaks = np.where(envious, holds, middle), np.where(envious, middle, breaks)
    return breaks
