"""The strategies that answer the present bids and remember nothing.

The balanced, altruistic and competitor-busting bids are those of Cary et al., "Greedy bidding strategies
for keyword auctions" (2007).
"""

import numpy as np

from abm.agents.strategy import Strategy, Turn
from abm.arrays import Floats
from abm.auction.menu import Choice, just_above
from abm.auction.position import at
from abm.auction.tolerance import TOLERANCE


def balanced_bid(turn: Turn, choice: Choice) -> Floats:
    """The bid that, as the price one rank up, would leave the advertiser indifferent."""
    menu, values = turn.menu, turn.values
    assert menu.charged is not None
    assert menu.price is not None
    # Under a reserve, ranks that nobody could hold lie between the lowest one and being unranked.
    above = np.maximum(choice.option - 1, 0)
    charged, price = at(menu.charged, above), at(menu.price, above)
    uncharged_payoff = values * at(menu.clicks, above) - at(menu.cost, above) - charged * (values - price)
    owed = np.maximum(choice.payoff - uncharged_payoff, 0) * (choice.payoff > 0)
    discount = np.divide(owed, charged, out=np.zeros_like(owed), where=charged > 0)
    discount[discount < 1e-13 * values] = 0
    return np.where(choice.option == 0, (price + values) / 2, np.maximum(values - discount, 0))


def bid_for(turn: Turn, choice: Choice, tick: float) -> Floats:
    """A bid that surely gets the chosen option: the balanced bid or the value if that does, else the middle."""
    menu, values = turn.menu, turn.values
    if menu.best_bid is not None:
        return at(menu.best_bid, choice.option)
    low, high = at(menu.low, choice.option), at(menu.high, choice.option)
    wish = balanced_bid(turn, choice) if menu.sets_price_above else values
    # With no rival below to tie with, the bottom of the range counts as inside it.
    is_last = choice.option == menu.low.shape[1] - 1
    inside = ((wish > low * (1 + TOLERANCE)) | (is_last & (wish >= low))) & (wish < high * (1 - TOLERANCE))
    top = np.minimum(high, values)
    over_value = np.where(np.isfinite(high), (low + high) / 2, just_above(low, high, values, tick))
    return np.where(inside, wish, np.where(top > low * (1 + 2 * TOLERANCE), (low + top) / 2, over_value))


def unless_too_dear(turn: Turn, choice: Choice, bids: Floats) -> Floats:
    """Under a fee, even a strategy that bids every epoch moves only for a gain above it."""
    return np.where((turn.fees > 0) & (choice.gain <= turn.fees), turn.bids, bids)


class BestResponse(Strategy):
    """Holds unless its gain exceeds the fee."""

    memoryless = True

    def bid(self, turn: Turn) -> Floats:
        choice = turn.best()
        moves = choice.gain > turn.fees
        if not moves.any():
            return turn.bids
        return np.where(moves, bid_for(turn, choice, self.settings.advertisers.tick), turn.bids)


class Balanced(Strategy):
    """Every epoch, the balanced bid for its best rank."""

    memoryless = needs_second_price = True

    def bid(self, turn: Turn) -> Floats:
        choice = self.choose(turn)
        return unless_too_dear(turn, choice, balanced_bid(turn, choice))

    def choose(self, turn: Turn) -> Choice:
        return turn.best()


class RestrictedBalanced(Balanced):
    """The same, among its own rank and lower ones."""

    def choose(self, turn: Turn) -> Choice:
        menu = turn.menu
        return turn.best(among=np.arange(menu.low.shape[1]) >= menu.current[:, None])


class Truthful(Strategy):
    """Its value."""

    memoryless = True

    def bid(self, turn: Turn) -> Floats:
        return turn.values


class Hold(Strategy):
    """Its starting bid."""

    memoryless = True

    def bid(self, turn: Turn) -> Floats:
        return turn.bids
