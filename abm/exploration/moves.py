"""The moves that a safe plan guards against. Each one's advantage is linear in the exposure."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from abm.arrays import Bools, Floats, Ints
from abm.auction.position import PositionAuction, all_ads, at
from abm.auction.tolerance import TOLERANCE, negligible_gain, noise_floor

type Criterion = Literal["sne", "nash"]


@dataclass(frozen=True)
class Moves:
    """J moves for each ad. With x its effective CTR by rank, a move's advantage is

    `margin_after × x[target] − margin_before × x[origin]`. Both margins are 0 for what is no move.
    """

    origin: Ints  # [B, N, J], ranks
    target: Ints  # [J], ranks; N is to be unranked, where the margin is 0
    margin_before: Floats  # [B, N, J], a click
    margin_after: Floats
    ctr: Floats  # [B, N, K], the engine's estimates
    permitted: Floats  # [B, N], the advantage that may be left
    negligible: Floats  # [B, N], the advantage that counts as none

    def advantages(self, exposure: Floats) -> Floats:
        """[B, N, J] under an exposure [B or 1, N, K], or under the difference of two."""
        last = min(len(self.target), self.ctr.shape[1]) - 1
        effective = self.ctr @ exposure[:, : last + 1].swapaxes(1, 2)
        before = np.take_along_axis(effective, np.minimum(self.origin, last), axis=2)
        advantages: Floats = self.margin_after * effective[:, :, np.minimum(self.target, last)]
        return advantages - self.margin_before * before

    @property
    def unexplored_advantages(self) -> Floats:
        return self.advantages(np.eye(*self.ctr.shape[1:])[None])

    @property
    def slack(self) -> Floats:
        """[B, N, J]: how far each advantage may rise. One that is already too large may not rise at all."""
        slack = self.permitted[:, :, None] - self.unexplored_advantages
        return np.where(slack > noise_floor(self.negligible[:, :, None]), slack, 0.0)


def safe_intensity(guarded: list[Moves], exposure: Floats) -> Floats:
    """[B]: the largest multiple of an exposure's departure from no exploration that tempts nobody."""
    largest = np.full(len(exposure), np.inf)
    for moves in guarded:
        rise = moves.advantages(exposure - np.eye(*exposure.shape[1:]))
        rises = rise > noise_floor(moves.negligible[:, :, None])
        ratios = np.divide(moves.slack, rise, out=np.full(rise.shape, np.inf), where=rises)
        largest = np.minimum(largest, ratios.min(axis=(1, 2)))
    return largest


def premise_holds(auction: PositionAuction, values: Floats) -> Bools:
    """[B]: whether guarding the moves makes a plan safe. Under VCG each ad must hold the rank of its true bid."""
    if auction.pricing != "vcg":
        return np.ones(auction.keywords, dtype=bool)
    value = values.ravel()
    ranges = auction.quote(*all_ads(np.arange(auction.keywords), auction.ads), value).ranges
    low, high = at(ranges.low, ranges.current), at(ranges.high, ranges.current)
    truthful = ~ranges.exists.any(axis=1) | ((low * (1 - TOLERANCE) <= value) & (value <= high * (1 + TOLERANCE)))
    holds: Bools = truthful.reshape(values.shape).all(axis=1)
    return holds


def guarded_moves(
    auction: PositionAuction, values: Floats, criterion: Criterion, permitted: Floats | float = 0.0, *,
    every_rank: bool = False,
) -> list[Moves]:  # fmt: skip
    """The moves in an auction that is not yet exploring, for values [B, N] that may be infinite.

    Losing ranks count as one unless `every_rank`. Under "sne" real moves are guarded beside envy: that
    adds nothing at an SNE, and keeps bids that are only a Nash equilibrium from moving.
    """
    book, (keywords, ads, _) = auction.book, auction.estimates.shape
    block = np.arange(keywords)
    unbounded = np.isinf(values)
    values = np.where(unbounded, np.maximum(book.bids, 1e-300), values)
    quote = auction.quote(*all_ads(block, ads), values.ravel(), every_rank=every_rank)
    shape = (keywords, ads, quote.price.shape[1])
    target = np.arange(shape[2])
    ranked = (quote.ranges.rank > 0).reshape(keywords, ads, 1)
    exists = quote.ranges.exists.reshape(shape)
    negligible = negligible_gain(values, auction.estimates)

    if auction.pricing == "vcg":
        # Truth stays best exactly while no ad's effective CTR rises from one rank to the next.
        steps = exists & ranked & (target > 0) & (target < ads)
        below = np.maximum.accumulate(np.where(exists, target, 0), axis=2)
        above = np.concatenate([below[:, :, :1], below[:, :, :-1]], axis=2)
        margin = steps * values[:, :, None]
        return [Moves(above, target, margin, margin, auction.estimates, np.zeros(values.shape), negligible)]

    # As a value grows without bound, prices and the permitted gain vanish beside it.
    pays = ~unbounded[:, :, None]
    origin = np.broadcast_to(quote.ranges.current.reshape(keywords, ads, 1), shape)
    before = ranked * (values[:, :, None] - pays * quote.held_price.reshape(keywords, ads, 1))
    priced = [(quote.price, quote.ranges.reachable.reshape(shape) & exists)]
    if criterion == "sne":
        priced.insert(0, (auction.envy_prices(block, quote), exists))
    # A hair under the permitted gain, so that rounding never takes a gain past the fee.
    allowance = np.where(unbounded, 0.0, np.maximum(permitted - negligible, 0))
    moves = []
    for price, guarded in priced:
        after = (target < ads) * (values[:, :, None] - pays * price.reshape(shape))
        moves.append(Moves(origin, target, guarded * before, guarded * after, auction.estimates, allowance, negligible))
        if (moves[0].unexplored_advantages <= noise_floor(negligible[:, :, None])).all():
            break
    return moves
