"""The search engine of the k-swap paper: a position auction that explores."""

from collections.abc import Sequence

import numpy as np

from abm.agents.engine import SearchEngine, Traffic
from abm.agents.ledger import ESTIMATORS
from abm.agents.traffic import ClickLog, serve_counts
from abm.arrays import Bools, Floats, Ints
from abm.auction.book import Book, ranking_weights
from abm.auction.menu import Enquiry, Menu
from abm.auction.position import PositionAuction, all_ads
from abm.auction.tolerance import TOLERANCE
from abm.columns import Columns
from abm.errors import InputError, suggestion
from abm.exploration.breaking import breaking_intensity, explore
from abm.exploration.inference import infer_values, unexplored_copy
from abm.exploration.kswap import KSwapPlan
from abm.exploration.moves import premise_holds, safe_intensity
from abm.exploration.plan import NoExploration, Plan
from abm.exploration.policies import policy_class
from abm.exploration.policy import Policy, Proposal, Situation
from abm.exploration.uniform import UniformPlan
from abm.loading import users_code
from abm.scenario.scenario import Scenario


class PositionEngine(SearchEngine):
    auction: PositionAuction
    proposal: Proposal  # this phase's plan, at intensity 1
    intensity: Floats  # [B], as applied
    served: Plan  # the plan at that intensity, for the ads that are ranked now

    _order: Ints | None = None
    _policy: Policy | None = None
    _log: ClickLog | None = None

    @classmethod
    def check(cls, settings: Scenario) -> None:
        policy_class(settings.exploration.policy)
        if (estimator := settings.engine.estimator) not in ESTIMATORS:
            raise InputError(f'engine.estimator: {estimator!r} is none of "gsp". {suggestion(estimator, ESTIMATORS)}')
        if settings.engine.payment is not None:
            raise InputError(
                'engine.payment is for the bandit rules, but engine.mechanism is "gsp". Name a rule such as '
                '"explore_first", or choose prices with engine.pricing.'
            )
        _check_planning(settings)

    @property
    def bids(self) -> Floats:
        return self.auction.book.bids

    def seat(self, bids: Floats, present: Bools) -> None:
        self._open(Book.from_bids(self._weights(), bids, self.settings.engine.reserve, present, self._order))

    def seat_equilibrium(self, values: Floats, ctr: Floats, present: Bools) -> None:
        engine, position = self.settings.engine, self.settings.market.equilibrium
        if engine.pricing == "vcg":
            self.seat(values, present)
        else:
            self._open(Book.at_equilibrium(self._weights(), values, ctr, position, engine.reserve, present))

    def plan(self, values: Floats | None, fees: Floats) -> None:
        situation = self.situation(values, fees)
        self.proposal = self.vetted(self._ask_policy(situation), situation)
        self.intensity = np.minimum(self.settings.exploration.intensity, self.proposal.plan.max_intensity)
        self._adopt(self.proposal.plan.scaled(self.intensity))
        if self.settings.sampling == "pages":
            self._log = ClickLog(self.ledger.estimates.shape, self.settings.epochs, self.settings.queries)

    def situation(self, values: Floats | None, fees: Floats) -> Situation:
        """What a policy is told, about the bids as seated. Without `values` it gets what the bids reveal."""
        settings = self.settings.exploration
        permitted = fees if settings.permitted_gain == "fee" else settings.permitted_gain
        auction, queries = unexplored_copy(self.auction), self.settings.epochs * self.settings.queries
        told = (*self.ledger.evidence, permitted, settings, queries)
        if values is not None:
            return Situation(self.keywords, auction, (values,), *told, premise_holds(auction, values))
        inferred = infer_values(auction)
        return Situation(self.keywords, auction, (inferred.low, inferred.high), *told, inferred.fits.all(axis=1))

    def vetted(self, proposal: Proposal, situation: Situation) -> Proposal:
        """The proposal with the safety that the engine can vouch for: none where the bids do not fit the values."""
        safe_up_to = proposal.safe_up_to
        if self.settings.engine.values == "typical" and isinstance(proposal.plan, KSwapPlan):
            # Typical rates answer for the distances together, not for each alone.
            moves = situation.moves(every_rank=situation.settings.loser_weights is not None)
            safe_up_to = safe_intensity(moves, proposal.plan.exposure.shown)
        idle = np.isinf(proposal.plan.max_intensity) | isinstance(proposal.plan, UniformPlan)
        return proposal._replace(safe_up_to=np.where(situation.values_fit | idle, safe_up_to, 0))

    def menus(self, enquiries: Sequence[Enquiry]) -> list[Menu]:
        first = enquiries[0]
        quote = self.auction.quote(first.keywords, first.ads, first.values)
        return [self.auction.menu(enquiry, quote) for enquiry in enquiries]

    def accept(self, keywords: Ints, ads: Ints, bids: Floats) -> Bools:
        book = self.auction.book
        changed = book.place(keywords, ads, bids)
        self._unpriced[keywords[changed]] = True
        if book.reserve and changed.any() and (book.ranked != self._ranked).any():
            self._adopt(self._plan, keywords[changed])
        return changed

    def serve(self, ctr: Floats) -> Traffic:
        book = self.auction.book
        if len(keywords := np.flatnonzero(self._unpriced)):
            quote = self.auction.quote(*all_ads(keywords, self.auction.ads), book.bids[keywords].ravel())
            self._prices[keywords], self._unpriced[:] = quote.held_price.reshape(len(keywords), -1), False
        if self._log is not None:
            return self._log.serve(self.served, book, self._prices, ctr, self.traffic_rng)
        return serve_counts(self.served, book, self._prices, ctr, self.settings.queries, self.traffic_rng)

    def plan_columns(self) -> Columns:
        """What can be said of the plan in force without anybody's values."""
        auction, ranks = self.auction, self.auction.book.ranked[:, None, None]
        cells = (np.arange(auction.ads)[:, None] < ranks) & (np.arange(auction.slots) < ranks)
        return {
            "intensity": self.intensity,
            "intensity_capped": self.intensity < self.settings.exploration.intensity * (1 - 1e-9),
            "safe": self.intensity <= np.multiply(self.proposal.safe_up_to, 1 + 1e-9),
            "least_exposure": self.served.exposure.shown.min(axis=(1, 2), where=cells, initial=1)
            * cells.any(axis=(1, 2)),
        }

    def opening_columns(self, everyone: Enquiry, fees: Floats, ctr: Floats) -> Columns:
        columns = self.plan_columns()
        if self.settings.engine.values == "inferred" and self.settings.exploration.policy not in ("none", "uniform"):
            # Inference takes it that nobody bids above value. The engine cannot check that, but the record can.
            overbids = self.bids > everyone.values.reshape(self.bids.shape) * (1 + TOLERANCE)
            columns["safe"] &= ~overbids.any(axis=1) | (self.intensity == 0)
        if self.settings.advertisers.measure_gains:
            columns["breaking_intensity"] = breaking_intensity(
                self.auction, self.proposal.plan, everyone, fees[everyone.ads]
            )
        return columns

    def closing_columns(self) -> Columns:
        return {"tied": self.auction.book.tied(self.auction.slots)}

    def phase_rows(self) -> dict[str, Columns]:
        tables = {}
        if (limits := self.proposal.limits) is not None:
            tables["limits"] = {
                "advertiser" if name == "ad" else name: column for name, column in limits._asdict().items()
            }
        if self._log is not None:
            tables["clicks"] = self._log.rows()
        return tables

    def _ask_policy(self, situation: Situation) -> Proposal:
        name = self.settings.exploration.policy
        with users_code("exploration.policy", name):
            self._policy = self._policy or policy_class(name)()
            proposal = self._policy.propose(situation)
        plan = proposal.plan if isinstance(proposal, Proposal) else None
        if not (isinstance(plan, Plan) and plan.exposure.shown.shape == situation.shape):
            raise InputError(
                f"exploration.policy: {name!r} must return abm.Proposal(plan), with a plan for "
                f"{situation.shape} keywords, ads and slots."
            )
        return proposal

    def _weights(self) -> Floats:
        return ranking_weights(self.ledger.estimates, self.settings.engine.exponent)

    def _open(self, book: Book) -> None:
        estimates = self.ledger.estimates
        self.auction = PositionAuction(book, estimates, self.settings.engine.pricing, self.settings.advertisers.tick)
        self._order, self._prices = book.order, np.zeros(book.bids.shape)
        self._unpriced = np.ones(len(book.bids), dtype=bool)
        self._plan: Plan = NoExploration(*estimates.shape)
        self._ranked = book.ranked

    def _adopt(self, plan: Plan, affected: Ints | slice = slice(None)) -> None:
        self._plan, self._ranked = plan, self.auction.book.ranked
        self.served = explore(self.auction, plan)
        self._unpriced[affected] = True


def _check_planning(settings: Scenario) -> None:
    engine, exploration = settings.engine, settings.exploration
    if engine.values == "inferred" and engine.pricing == "first_price":
        raise InputError(
            'engine.values = "inferred" needs bids that are an equilibrium, and engine.pricing = "first_price" has '
            'none. Give the values and use "known", or choose another pricing.'
        )
    if engine.values == "typical" and exploration.policy not in ("kswap", "none"):
        raise InputError(
            f'engine.values = "typical" sets the rates of k-swap, which exploration.policy = {exploration.policy!r} '
            'does not use. Set the policy to "kswap", or the values to "known" or "inferred".'
        )
    if exploration.safe_for == "intervals" and exploration.policy == "kswap":
        raise InputError('exploration.safe_for = "intervals" is beyond k-swap. Set exploration.policy = "optimal".')
    if exploration.safe_for == "intervals" and engine.pricing == "vcg":
        raise InputError(
            'exploration.safe_for = "intervals" needs prices that stay as they are under any plan, unlike those of '
            'engine.pricing = "vcg". Use safe_for = "estimates", or another pricing.'
        )
