"""The moves that could ever tempt somebody, as the rows of a linear program."""

from typing import NamedTuple, Self

import numpy as np

from abm.arrays import Bools, Floats, Ints
from abm.auction.tolerance import TOLERANCE, noise_floor
from abm.exploration.moves import Moves

ALLOWED = 0.3  # the share of a negligible gain by which a plan may pass a move's slack


class Guards(NamedTuple):
    """G moves, sorted by keyword. Money is in units of the mover's value × top CTR, so its scale is gone."""

    keyword: Ints  # [G]
    ad: Ints
    origin: Ints  # ranks; N is unranked
    target: Ints
    before: Floats  # margins a click
    after: Floats
    permitted: Floats
    negligible: Floats
    low: Floats  # [G, K], the mover's CTRs lie between these
    high: Floats

    @classmethod
    def of(cls, guarded: list[Moves], low: Floats, high: Floats, keywords: Bools) -> Self:
        """The moves on some keywords, for any CTRs between `low` and `high` [B, N, K]."""
        parts, top = [], high.max(axis=2)
        for moves in guarded:
            before, after = moves.margin_before, moves.margin_after
            most = np.maximum(after, 0) + np.maximum(-before, 0)
            most = np.where(moves.origin == moves.target, after - before, most) * top[:, :, None]
            tempting = (most > noise_floor(moves.negligible[:, :, None])) & keywords[:, None, None]
            keyword, ad, move = cells = np.nonzero(tempting)
            before, after, negligible = before[cells], after[cells], moves.negligible[keyword, ad]
            unit = np.maximum(negligible / TOLERANCE, np.maximum(abs(before), abs(after)) * top[keyword, ad])
            money = (amount / unit for amount in (before, after, moves.permitted[keyword, ad], negligible))
            ranks = moves.origin[cells], moves.target[move]
            parts.append((keyword, ad, *ranks, *money, low[keyword, ad], high[keyword, ad]))
        joined = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return joined.take(np.argsort(joined.keyword, kind="stable"))

    def take(self, rows: Ints | Bools | slice) -> Self:
        return self._replace(**{name: column[rows] for name, column in self._asdict().items()})

    def on(self, keyword: int) -> Self:
        return self.take(slice(*self.keyword.searchsorted([keyword, keyword + 1])))

    def slack(self, ctr: Floats) -> Floats:
        """How far each advantage may rise. One that is already too large may not rise at all."""
        slack: Floats = np.maximum(self.permitted - (self._unexplored * ctr).sum(axis=1), 0)
        return slack

    def worst_case(self, departure: Floats) -> tuple[Floats, Floats, Floats]:
        """The CTRs [G, K] under which each advantage passes its slack by most, with its rise and that slack.

        `departure` [N, K] is one keyword's exposure less the unexplored one.
        """
        padded = np.vstack([departure, np.zeros(departure.shape[1])])
        rise = self.after[:, None] * padded[self.target] - self.before[:, None] * padded[self.origin]
        ctr = np.where(rise > 0, self.high, self.low)
        if (self.low != self.high).any():
            # A fractional knapsack: give up rise where that removes more slack, cheapest slot first.
            pull = self._unexplored
            cost = np.divide(abs(rise), abs(pull), out=np.ones_like(rise), where=abs(rise) < abs(pull))
            room = pull * (np.where(pull > 0, self.high, self.low) - ctr) * (cost < 1)
            order = np.arange(len(cost))[:, None], cost.argsort(axis=1)
            earlier = np.empty_like(room)
            earlier[order] = room[order].cumsum(axis=1) - room[order]
            removed = np.clip(self.slack(ctr)[:, None] - earlier, 0, room)
            ctr += np.divide(removed, pull, out=np.zeros_like(pull), where=removed > 0)
        return ctr, (rise * ctr).sum(axis=1), self.slack(ctr)

    def safe_share(self, departure: Floats) -> float:
        """The largest share of a departure that tempts nobody. It owes nothing to a solver's tolerances."""
        share = 1.0
        for _ in range(50):  # the worst CTRs change with the share; with fixed CTRs one step is exact
            _, rise, slack = self.worst_case(share * departure)
            if not (broken := rise > slack + ALLOWED * self.negligible).any():
                return share
            share *= ((slack + ALLOWED / 2 * self.negligible)[broken] / rise[broken]).min() * (1 - 1e-14)
        return 0.0

    @property
    def _unexplored(self) -> Floats:
        """[G, K]: what each slot's CTR adds to the advantage without exploration."""
        slots = np.arange(self.low.shape[1])
        gained = self.after[:, None] * (self.target[:, None] == slots)
        pull: Floats = gained - self.before[:, None] * (self.origin[:, None] == slots)
        return pull
