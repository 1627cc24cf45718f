"""The advertisers of a block together, and the order in which they move."""

from collections.abc import Callable, Iterator

import mesa
import numpy as np

from abm.agents.advertiser import Advertiser
from abm.agents.catalogue import belief_class, strategy_class
from abm.agents.engine import SearchEngine, Traffic
from abm.agents.strategy import Strategy, Turn
from abm.agents.traffic import per_ad
from abm.arrays import Bools, Floats, Ints
from abm.auction.menu import Enquiry
from abm.auction.position import all_ads
from abm.auction.tolerance import bids_differ
from abm.errors import InputError
from abm.limits import MAX_MONEY
from abm.scenario.scenario import Scenario


class Bidders:
    """In a random order a different advertiser is next on each keyword, so turns are taken in batches."""

    def __init__(
        self, model: mesa.Model, settings: Scenario, values: Floats, slots: int, engine: SearchEngine,
        streams: Callable[[str], np.random.Generator],
    ) -> None:  # fmt: skip
        keywords, ads = values.shape
        table = settings.advertisers
        self.values, self.engine, self.update = values, engine, table.update
        self.believed = np.zeros((keywords, ads, slots))
        self.fees = np.array(table.each("bid_change_fee", ads), dtype=float)
        self.ignore_exploration = np.array(table.each("ignore_exploration", ads))
        self.present = np.ones(values.shape, dtype=bool)
        self.restless = np.ones(keywords, dtype=bool)  # where somebody might move
        self._order_rng = streams("order")

        names = table.each("strategy", ads)
        self.strategies = {
            name: strategy_class(name, settings)((keywords, ads), settings, streams(f"strategy {name}"))
            for name in dict.fromkeys(names)
        }
        self._uses = {name: np.array(names) == name for name in self.strategies}
        self._memoryless = all(strategy.memoryless for strategy in self.strategies.values())
        levels, noises, belief_rng = (
            table.each("information", ads),
            table.each("noise", ads),
            streams("beliefs"),
        )
        self.agents = [
            Advertiser(
                model, ad, levels[ad], belief_class(levels[ad])(noises[ad], belief_rng), self.strategies[names[ad]],
                self.believed[:, ad],
            )
            for ad in range(ads)
        ]  # fmt: skip
        self.informed = np.array([agent.belief.trusts_engine for agent in self.agents])

    def enquiry(self, keywords: Ints, ads: Ints, *, whole: bool = False) -> Enquiry:
        """Some advertisers as they see themselves."""
        cells = keywords * self.values.shape[1] + ads
        ctr = self.believed.reshape(self.values.size, -1).take(cells, axis=0)
        return Enquiry(
            keywords,
            ads,
            self.values.take(cells),
            ctr,
            self.informed[ads],
            self.ignore_exploration[ads],
            whole,
        )

    def everyone(self, keywords: Ints | None = None) -> Enquiry:
        keywords = np.arange(len(self.values)) if keywords is None else keywords
        return self.enquiry(*all_ads(keywords, self.values.shape[1]), whole=True)

    def start_phase(self, present: Bools, truth: Floats) -> None:
        self.present, self.restless[:] = present, True
        evidence = self.engine.ledger.evidence[0]
        for agent in self.agents:
            agent.form_beliefs(self.engine.ledger, evidence, truth)
        for strategy in self.strategies.values():
            strategy.start_phase()

    def respond(self) -> Ints:
        """Give every advertiser one turn. Returns the number of bids changed on each keyword."""
        changes = np.zeros(len(self.values), dtype=np.int64)
        for keywords, ads in self._turns():
            keywords, ads, bids = self._decide(keywords, ads)
            if len(bids):
                np.add.at(changes, keywords[self.engine.accept(keywords, ads, bids)], 1)
        if self._memoryless:
            self.restless = changes > 0
        return changes

    def settle(self, epochs: int) -> None:
        """Respond, unrecorded and with no traffic, until nobody moves or the epochs are used up."""
        for _ in range(epochs):
            if not self.respond().any():
                break

    def observe(self, traffic: Traffic) -> bool:
        """Tell each advertiser its own clicks and spend. Returns whether any beliefs changed."""
        for name, strategy in self.strategies.items():
            if type(strategy).observe is not Strategy.observe:
                cells = keywords, ads = np.nonzero(self.present & self._uses[name])
                strategy.observe(
                    self._turn(keywords, ads), per_ad(traffic.clicks)[cells], traffic.spend[cells]
                )
        revised = [agent.learn(traffic) for agent in self.agents]
        self.restless |= any(revised)
        return any(revised)

    def would_move(self, changed_last: Bools) -> Bools:
        """[B]: whether anybody would bid anew now. One with a memory is not asked: its last epoch tells."""
        if not self._memoryless:
            return changed_last
        moving = np.zeros(len(self.values), dtype=bool)
        moving[self._decide(*all_ads(np.flatnonzero(self.restless), self.values.shape[1]))[0]] = True
        return moving

    def findings(self) -> dict[str, Floats]:
        """The strategies' own columns [B, N], each for the advertisers who use it."""
        columns: dict[str, Floats] = {}
        for name, strategy in self.strategies.items():
            for column, found in strategy.findings().items():
                columns[column] = np.where(self._uses[name], found, columns.get(column, np.nan))
        return columns

    def _turns(self) -> Iterator[tuple[Ints, Ints]]:
        keywords, ads = np.flatnonzero(self.restless), self.values.shape[1]
        # Drawn for keywords at rest too, so that two settings see the same orders.
        draws = self._order_rng.random(self.values.shape) if self.update == "random" else None
        if not len(keywords):
            return
        if self.update == "simultaneous":
            yield all_ads(keywords, ads)
        else:
            order = (
                np.tile(np.arange(ads), (len(keywords), 1))
                if draws is None
                else draws[keywords].argsort(axis=1)
            )
            yield from ((keywords, next_up) for next_up in np.ascontiguousarray(order.T))

    def _turn(self, keywords: Ints, ads: Ints) -> Turn:
        held = self.engine.bids[keywords, ads]
        return Turn(
            self.enquiry(keywords, ads), held, self.fees[ads], lambda asked: self.engine.menus([asked])[0]
        )

    def _decide(self, keywords: Ints, ads: Ints) -> tuple[Ints, Ints, Floats]:
        """Those of these advertisers who want another bid, and those bids."""
        present = self.present[keywords, ads]
        bids, moves = np.zeros(len(ads)), np.zeros(len(ads), dtype=bool)
        for name, strategy in self.strategies.items():
            rows = np.flatnonzero(present & self._uses[name][ads])
            if not len(rows):
                continue
            turn = self._turn(keywords[rows], ads[rows])
            if (wanted := strategy.bid(turn)) is turn.bids:
                continue
            if np.shape(wanted) != rows.shape or not 0 <= np.min(wanted) <= np.max(wanted) <= MAX_MONEY:
                raise InputError(
                    f"advertisers.strategy: {name!r} must return one finite bid of 0 or more for each of turn.values."
                )
            bids[rows], moves[rows] = wanted, bids_differ(turn.bids, wanted)
        return keywords[moves], ads[moves], bids[moves]
