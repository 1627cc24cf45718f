"""The menu: what each range of bids buys an advertiser. Gain and best response are defined on it, once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from abm.arrays import Bools, Floats, Ints
from abm.compiled import kernel


class Enquiry(NamedTuple):
    """M advertisers, each on one keyword, who ask what their bids would buy."""

    keywords: Ints  # [M]
    ads: Ints  # [M]
    values: Floats  # [M]
    ctr: Floats  # [M, K], the CTRs that they compute with
    informed: Bools  # [M], whether they take the engine's estimates for the truth
    ignore_exploration: Bools  # [M]
    whole: bool = False  # the rows are all N ads of each keyword, in order, so envy can be priced


class Choice(NamedTuple):
    option: Ints  # [M], the highest of the equally good options
    payoff: Floats  # [M], what the best option yields
    gain: Floats  # [M], over the bid held now; exactly 0 where negligible


@dataclass(frozen=True)
class Menu:
    """R options for each of M advertisers, from the highest bids to the lowest. Amounts are per query.

    The last fields are None where a mechanism has no such thing.
    """

    low: Floats  # [M, R], each option's range of bids; one bid only where low equals high
    high: Floats
    reachable: Bools  # [M, R], whether some bid gets the option
    clicks: Floats  # [M, R], expected
    cost: Floats  # [M, R], expected
    current: Ints  # [M], the option of the bid held now
    held_clicks: Floats  # [M], at the bid held now
    held_cost: Floats
    held_price: Floats  # [M], a click
    rank: Ints | None = None  # [M], from 1; 0 is unranked
    charged: Floats | None = None  # [M, R], the clicks that are paid for at the option's price
    price: Floats | None = None  # [M, R], a click; given where options are ranks
    sets_price_above: bool = False  # a bid is the price one rank up, so a balanced bid exists
    best_bid: Floats | None = None  # [M, R], the bid that `cost` assumes, where cost varies within a range
    envy_cost: Floats | None = None  # [M, R], at the holders' prices; infinite where there is no such rank
    gain_error: Floats | None = None  # [M], the standard error of a gain found by simulation

    def held_payoff(self, values: Floats) -> Floats:
        return values * self.held_clicks - self.held_cost

    def advantages(self, values: Floats) -> Floats:
        """[M, R]: each option's payoff less the payoff now."""
        return values[:, None] * self.clicks - self.cost - self.held_payoff(values)[:, None]

    def choose(self, values: Floats, negligible: Floats, among: Bools | None = None) -> Choice:
        """The best of the reachable options, or of those of them that are `among` some."""
        allowed = self.reachable if among is None else self.reachable & among
        return Choice(*_best(self.clicks, self.cost, allowed, values, self.held_payoff(values), negligible))

    def envy(self, values: Floats, negligible: Floats) -> Floats:
        """The gain if moving up cost only what a rank's holder pays now. NaN without ranks."""
        if self.envy_cost is None:
            return np.full(len(values), np.nan)
        everything = np.ones(self.clicks.shape, dtype=bool)
        return _best(self.clicks, self.envy_cost, everything, values, self.held_payoff(values), negligible)[2]


def just_above(low: Floats, high: Floats, values: Floats, tick: float) -> Floats:
    """The lowest bid worth making in a range, whose own end ties. A step up from 0 is sized by the value."""
    return np.minimum(low + tick * np.maximum(low, tick * values), (low + high) / 2)


@kernel
def _best(
    clicks: Floats, cost: Floats, allowed: Bools, values: Floats, held: Floats, negligible: Floats
) -> tuple[Ints, Floats, Floats]:
    rows, options = clicks.shape
    chosen, payoffs, gains = np.zeros(rows, np.int64), np.empty(rows), np.zeros(rows)
    for row in range(rows):
        best = -np.inf
        for option in range(options):
            if allowed[row, option]:
                best = max(best, values[row] * clicks[row, option] - cost[row, option])
        for option in range(options):
            if (
                allowed[row, option]
                and values[row] * clicks[row, option] - cost[row, option] >= best - negligible[row]
            ):
                chosen[row] = option
                break
        payoffs[row] = best
        if best - held[row] > negligible[row]:
            gains[row] = best - held[row]
    return chosen, payoffs, gains
