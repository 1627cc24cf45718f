"""The search engine of section 9 of the k-swap paper: a position auction in each context, and one bid for all."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from abm.agents.engine import SearchEngine, Traffic
from abm.agents.position_engine import PositionEngine
from abm.agents.traffic import serve_counts
from abm.arrays import Bools, Floats, Ints
from abm.auction.book import Book, ranking_weights
from abm.auction.menu import Enquiry, Menu
from abm.auction.position import all_ads
from abm.columns import Columns
from abm.contexts import safety
from abm.contexts.auction import ContextAuction, Contexts, enquiry_of
from abm.contexts.equilibrium import first_guess, gains, search
from abm.contexts.points import at_points
from abm.contexts.sampling import by_row
from abm.errors import InputError
from abm.exploration.breaking import explore
from abm.exploration.kswap import KSwapPlan
from abm.exploration.plan import NoExploration, Plan, headroom
from abm.exploration.policies import POLICIES
from abm.exploration.policy import Limits, Proposal, Situation
from abm.scenario.scenario import Scenario
from abm.theory.contexts import theorem_columns

# The only values that these keys may have beside contexts.
SUPPORTED = {
    "engine.mechanism": ("gsp",),
    "engine.pricing": ("gsp", "vcg"),
    "engine.values": ("known",),
    "exploration.policy": ("kswap", "uniform", "none"),
    "sampling": ("counts",),
}


class ContextEngine(SearchEngine):
    """It learns base CTRs. What each context multiplies them by is known to all."""

    auction: ContextAuction
    proposal: Proposal  # this phase's plan at intensity 1, on B × C rows; the rest of it is by keyword
    intensity: Floats  # [B], as applied
    served: Plan

    _order: Ints | None = None

    @classmethod
    def check(cls, settings: Scenario) -> None:
        for key, choices in SUPPORTED.items():
            if (chosen := attrgetter(key)(settings)) not in choices:
                raise InputError(
                    f"{key} = {chosen!r} does not work with contexts. "
                    f"Use {' or '.join(map(repr, choices))}, or remove [contexts]."
                )
        PositionEngine.check(settings)

    @cached_property
    def contexts(self) -> Contexts:
        self.check(self.settings)
        if self.ledger.contexts is None:
            raise InputError("contexts: the scenario has them, but this market has none. Use abm.models.")
        return Contexts(*self.ledger.contexts)

    @property
    def bids(self) -> Floats:
        return self.auction.bids

    def seat(self, bids: Floats, present: Bools) -> None:
        repeat, reserve = self.contexts.repeat, self.settings.engine.reserve
        self._open(Book.from_bids(self._weights(), repeat(bids), reserve, repeat(present), self._order))

    def seat_equilibrium(self, values: Floats, ctr: Floats, present: Bools) -> None:
        """It searches under `ctr` itself: left to settle, each information level would start somewhere else."""
        settings = self.settings
        if settings.engine.pricing == "vcg":
            self.seat(values, present)
            return
        start = (settings.market.equilibrium, settings.engine.reserve, present)
        self._open(first_guess(self.contexts, self._weights(), values, ctr, *start))
        search(self.auction, values, ctr, settings.contexts.search_rounds, self.traffic_rng.spawn(1)[0])

    def plan(self, values: Floats | None, fees: Floats) -> None:
        assert values is not None
        settings = self.settings.exploration
        permitted = fees if settings.permitted_gain == "fee" else np.full(len(fees), settings.permitted_gain)
        self.proposal = self._propose(values, permitted)
        self.intensity = np.minimum(settings.intensity, safety.max_intensity(self.auction, self.proposal.plan))
        self._adopt(self.proposal.plan.scaled(self.contexts.repeat(self.intensity)))

    def menus(self, enquiries: Sequence[Enquiry]) -> list[Menu]:
        return self.auction.menus(enquiries)

    def accept(self, keywords: Ints, ads: Ints, bids: Floats) -> Bools:
        book, changed = self.auction.book, self.auction.place(keywords, ads, bids)
        self._unpriced[keywords[changed]] = True
        if book.reserve and changed.any() and (book.ranked != self._ranked).any():
            self._adopt(self._plan, keywords[changed])
        return changed

    def serve(self, ctr: Floats) -> Traffic:
        contexts, rng = self.contexts, self.traffic_rng
        if len(keywords := np.flatnonzero(self._unpriced)):
            self._prices[contexts.rows(keywords)], self._unpriced[:] = self.auction.prices(keywords), False
        plan, queries = by_row(self.served, rng.multinomial(self.settings.queries, contexts.probabilities).ravel())
        served = serve_counts(plan, self.auction.book, self._prices, contexts.ctr(ctr), queries, rng)
        impressions = contexts.group(served.impressions)
        self._weighted = np.einsum("bcnk,bcnk->bnk", impressions, contexts.effects)
        self.ledger.weighted_impressions += self._weighted
        clicks, spend = contexts.group(served.clicks).sum(axis=1), contexts.group(served.spend).sum(axis=1)
        return Traffic(impressions.sum(axis=1), clicks, spend)

    def as_evidence(self, traffic: Traffic) -> Traffic:
        return traffic._replace(impressions=self._weighted)

    def opening_columns(self, everyone: Enquiry, fees: Floats, ctr: Floats) -> Columns:
        settings, auction, plan = self.settings, self.auction, self.proposal.plan
        values = everyone.values.reshape(ctr.shape[:2])
        started_under = everyone.ctr.reshape(ctr.shape) if settings.market.start == "beliefs" else self.ledger.estimates
        ranks = self.contexts.group(auction.book.ranked).max(axis=1)[:, None, None]
        cells = (np.arange(ctr.shape[1])[:, None] < ranks) & (np.arange(ctr.shape[2]) < ranks)
        exposure = self.contexts.mean(self.served.exposure.shown)
        columns: Columns = {
            "equilibrium_found": ~gains(auction.unexplored(), values, started_under).any(axis=1),
            "intensity": self.intensity,
            "intensity_capped": self.intensity < settings.exploration.intensity * (1 - 1e-9),
            "safe": self.intensity <= np.multiply(self.proposal.safe_up_to, 1 + 1e-9),
            "least_exposure": exposure.min(axis=(1, 2), where=cells, initial=1) * cells.any(axis=(1, 2)),
        }
        if settings.advertisers.measure_gains:
            columns["breaking_intensity"] = safety.breaking_intensity(auction, plan, everyone, fees[everyone.ads])
            columns |= theorem_columns(auction, self._plan, values, ctr)
        return columns

    def closing_columns(self) -> Columns:
        return {"tied": self.contexts.group(self.auction.book.tied(self.auction.each.slots)).any(axis=1)}

    def phase_rows(self) -> dict[str, Columns]:
        book, contexts = self.auction.book, self.contexts
        present = book.scores >= 0
        rows, ads = np.nonzero(present)
        ranks = np.where(book.scores >= book.reserve, book.ranks + 1, np.nan)
        tables = {
            "contexts": {
                "keyword": rows // contexts.size, "advertiser": ads, "context": rows % contexts.size + 1,
                "probability": contexts.probabilities.ravel()[rows],
                "effect": contexts.effects[..., 0].reshape(present.shape)[present],
                "weight": book.weights[present], "rank": ranks[present], "price": self._prices[present],
            }
        }  # fmt: skip
        if (limits := self.proposal.limits) is not None:
            tables["limits"] = {
                "advertiser" if name == "ad" else name: column for name, column in limits._asdict().items()
            }
        return tables

    def _propose(self, values: Floats, permitted: Floats) -> Proposal:
        """The policy shapes the plan of each context. Only under VCG is a plan safe for being safe in each."""
        settings, auction, repeat = self.settings.exploration, self.auction, self.contexts.repeat
        factors, separable = np.tile(self._rate_factors(), len(values)), auction.each.pricing == "vcg"
        guarded, evidence = (repeat(values),) if separable else (), map(repeat, self.ledger.evidence)
        situation = Situation(repeat(self.keywords), auction.each, guarded, *evidence, permitted, settings)  # type: ignore[arg-type, call-arg]
        each = POLICIES[settings.policy]().propose(situation)
        plan = each.plan.scaled(factors)
        if separable:
            up_to = np.multiply(
                each.safe_up_to, headroom(factors), out=np.full(len(factors), np.inf), where=factors > 0
            )
            return Proposal(plan, self.contexts.group(up_to).min(axis=1))

        everyone = enquiry_of(*all_ads(np.arange(len(values)), len(permitted)), values, self.ledger.estimates)
        limits: Limits | None = None
        if isinstance(plan, KSwapPlan):
            limits = safety.safe_rates(auction, plan, factors, everyone, permitted[everyone.ads])
            safe = limits.safe_rate.reshape(len(values), -1)
            rates = safe if settings.rate == "safe" else np.broadcast_to(settings.rate, safe.shape).astype(float)
            plan, limits = replace(plan, rates=repeat(rates) * factors[:, None]), limits._replace(rate=rates.ravel())
        return Proposal(plan, safety.safe_intensity(auction, plan, everyone, permitted[everyone.ads])[0], limits)

    def _rate_factors(self) -> Floats:
        table = self.settings.contexts
        factors = np.array(table.rate_factors or [1.0] * table.size)
        return at_points(factors, table.size) if table.kind == "continuous" else factors

    def _weights(self) -> Floats:
        return ranking_weights(self.contexts.ctr(self.ledger.estimates), self.settings.engine.exponent)

    def _open(self, book: Book) -> None:
        self.auction = ContextAuction.of(self.contexts, book, self.ledger.estimates, self.settings.engine.pricing)
        self._order, self._prices = book.order, np.zeros(book.bids.shape)
        self._unpriced = np.ones(len(self.keywords), dtype=bool)
        self._plan: Plan = NoExploration(*self.auction.each.estimates.shape)
        self._ranked = book.ranked

    def _adopt(self, plan: Plan, affected: Ints | slice = slice(None)) -> None:
        self._plan, self._ranked = plan, self.auction.book.ranked
        self.served = explore(self.auction.each, plan)
        self._unpriced[affected] = True
