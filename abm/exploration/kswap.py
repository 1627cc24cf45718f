"""k-swap, Algorithm 1 of Langford, Li, Vorobeychik and Wortman: swap ads that are k slots apart."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from abm.arrays import Floats, Ints
from abm.auction.position import Exposure
from abm.compiled import kernel
from abm.exploration.plan import Counts, Pages, Plan, Ranks, headroom, unexplored_pages


class Swaps(NamedTuple):
    """The S swaps of some distances. A lower rank equal to K stands for any loser."""

    distance: Ints  # [S], an index into the distances
    upper: Ints  # [S]
    lower: Ints  # [S]
    rival: Ints  # [S], the swap that moves `upper` up, and so excludes this one; S if there is none
    waves: tuple[slice, ...]  # runs of swaps whose rivals all come earlier


@cache
def list_swaps(distances: tuple[int, ...], ads: int, slots: int) -> Swaps:
    last = min(ads - 1, slots)
    found = sorted((upper // k, index, upper) for index, k in enumerate(distances) for upper in range(last - k + 1))
    numbers = {(index, upper): number for number, (_, index, upper) in enumerate(found)}
    rivals = [numbers.get((index, upper - distances[index]), len(found)) for _, index, upper in found]
    wave, distance, upper = np.array(found, dtype=np.int64).reshape(-1, 3).T
    starts = [*np.unique(wave, return_index=True)[1], len(found)]
    waves = tuple(map(slice, starts, starts[1:]))
    return Swaps(distance, upper, upper + np.array(distances)[distance], np.array(rivals, dtype=np.int64), waves)


@dataclass(frozen=True)
class KSwapPlan(Plan):
    """On a query that chose distance k, slot i swaps with rank i + k with probability `rates[k] × alpha[i]`."""

    distances: tuple[int, ...]
    distance_weights: Floats  # [D], summing to 1
    rates: Floats  # [B, D]
    alpha: Floats  # [B, K]
    loser_weights: Floats  # [B, max(N − K, 0)]; a row sums to under 1 where some losers have gone
    ranked: Ints  # [B]
    ads: int

    @property
    def slots(self) -> int:
        return int(self.alpha.shape[1])

    @property
    def swaps(self) -> Swaps:
        return list_swaps(self.distances, self.ads, self.slots)

    @cached_property
    def chances(self) -> Floats:
        """[B, S]: each swap's probability on a query that chose its distance."""
        swaps = self.swaps
        partner = np.where(swaps.lower == self.slots, self.loser_weights.sum(axis=1, keepdims=True), 1)
        held = swaps.lower < self.ranked[:, None]
        chances: Floats = self.rates[:, swaps.distance] * self.alpha[:, swaps.upper] * partner * held
        return chances

    @cached_property
    def _rival_chances(self) -> Floats:
        return np.pad(self.chances, ((0, 0), (0, 1)))[:, self.swaps.rival]

    @cached_property
    def _conditional_chances(self) -> Floats:
        """[S, B]: each swap's probability once its rival has not happened."""
        left = np.maximum(1 - self._rival_chances, 1e-300)
        return np.ascontiguousarray(np.minimum(self.chances / left, 1).T)

    @cached_property
    def _loser_shares(self) -> Floats:
        """[B, losers]: who is shown, given that a loser is."""
        total = self.loser_weights.sum(axis=1, keepdims=True)
        return np.divide(self.loser_weights, total, out=np.zeros_like(self.loser_weights), where=total > 0)

    @property
    def busiest(self) -> Floats:
        """[B, D]: the largest probability that one ad is moved, which may not pass 1."""
        moved = self.chances + self._rival_chances
        by_distance = [
            moved[:, self.swaps.distance == index].max(axis=1, initial=0) for index in range(len(self.distances))
        ]
        return np.stack(by_distance, axis=1)

    @cached_property
    def exposure(self) -> Exposure:
        swaps = self.swaps
        moved = self.chances * self.distance_weights[swaps.distance]
        losers = moved[:, swaps.lower == self.slots, None] * self._loser_shares[:, None]
        shown = self._tally(1.0, moved.T, losers)
        shown[(shown < 1e-14) & np.eye(self.ads, self.slots, dtype=bool)] = 0  # always swapped, but for rounding
        return Exposure(shown, shown)

    @property
    def max_intensity(self) -> Floats:
        return headroom((self.busiest * (self.distance_weights > 0)).max(axis=1))

    def only(self, index: int) -> Self:
        """The plan that always chooses one of the distances."""
        return replace(
            self, distances=(self.distances[index],), distance_weights=np.ones(1), rates=self.rates[:, [index]]
        )

    def scaled(self, intensity: Floats) -> Self:
        return replace(self, rates=self.rates * intensity[:, None])

    def limited_to(self, ranked: Ints) -> Self:
        held = np.arange(self.slots, self.ads) < ranked[:, None]
        return replace(self, ranked=np.minimum(ranked, self.ranked), loser_weights=self.loser_weights * held)

    def draw_counts(self, queries: int | Ints, rng: np.random.Generator) -> Counts:
        swaps, keywords = self.swaps, len(self.rates)
        chose = rng.multinomial(queries, self.distance_weights, size=keywords).T
        moved = np.zeros((len(swaps.upper) + 1, keywords), dtype=np.int64)
        for wave in swaps.waves:
            unswapped = chose[swaps.distance[wave]] - moved[swaps.rival[wave]]
            moved[wave] = rng.binomial(unswapped, self._conditional_chances[wave])
        to_losers = moved[:-1][swaps.lower == self.slots].T
        losers = to_losers[:, :, None]
        if self.ads > self.slots + 1:
            # Reversed, so that the last category, which takes any rounding, is a rank that is held.
            losers = rng.multinomial(to_losers, self._loser_shares[:, None, ::-1])[:, :, ::-1]
        return Counts(self._tally(queries, moved[:-1], losers))

    @cached_property
    def _page_steps(self) -> tuple[Ints, Floats, Floats, Floats]:
        chances = np.zeros((len(self.rates), len(self.distances), self.slots))
        chances[:, self.swaps.distance, self.swaps.upper] = self._conditional_chances.T
        return (
            np.array(self.distances),
            np.cumsum([0, *self.distance_weights]),
            chances,
            self._loser_shares.cumsum(axis=1),
        )

    def draw_pages(self, queries: int, rng: np.random.Generator) -> Pages:
        pages = unexplored_pages((len(self.rates), self.ads, self.slots), queries)
        _swap_pages(pages, *self._page_steps, rng)
        return Pages(pages)

    def _tally(self, total: float | Ints, moved: NDArray[Any], losers: NDArray[Any]) -> NDArray[Any]:
        """Ranks by slots, from how much each swap happens: for probabilities and for counts alike."""
        table = np.zeros((moved.shape[1], self.ads, self.slots), dtype=moved.dtype)
        _tally(
            table,
            np.full(len(table), total, dtype=table.dtype),
            self.swaps.upper,
            self.swaps.lower,
            np.ascontiguousarray(moved),
            np.ascontiguousarray(losers),
        )
        return table


@kernel
def _tally(
    table: NDArray[Any], total: NDArray[Any], upper: Ints, lower: Ints, moved: NDArray[Any], losers: NDArray[Any]
) -> None:
    keywords, ads, slots = table.shape
    for keyword in range(keywords):
        for slot in range(min(ads, slots)):
            table[keyword, slot, slot] = total[keyword]
        loser_swap = 0
        for swap in range(len(upper)):
            top, bottom, amount = upper[swap], lower[swap], moved[swap, keyword]
            table[keyword, top, top] -= amount
            if bottom < slots:
                table[keyword, bottom, bottom] -= amount
                table[keyword, top, bottom] = table[keyword, bottom, top] = amount
            else:
                for loser in range(ads - slots):
                    table[keyword, slots + loser, top] = losers[keyword, loser_swap, loser]
                loser_swap += 1


@kernel
def _swap_pages(
    pages: Ranks,
    distances: Ints,
    distance_steps: Floats,
    chances: Floats,
    loser_steps: Floats,
    rng: np.random.Generator,
) -> None:
    """Algorithm 1, query by query. The steps are cumulative probabilities.

    One draw picks the distance. Its place within that distance's share is uniform too, and decides the swaps.
    """
    keywords, queries, used = pages.shape
    for keyword in range(keywords):
        for query in range(queries):
            draw, index = rng.random() * distance_steps[-1], np.uint64(0)
            for step in range(1, len(distances)):
                index += np.uint64(draw >= distance_steps[step])
            draw -= distance_steps[index]
            width = distance_steps[index + np.uint64(1)] - distance_steps[index]
            for slot in range(used):  # the chance is 0 where there is no swap
                if width < 1e-6:
                    draw, width = rng.random(), 1.0
                split = width * chances[keyword, index, slot]
                if draw >= split:
                    draw, width = draw - split, width - split
                    continue
                width, lower = split, slot + distances[index]
                if pages[keyword, query, slot] != slot:
                    continue
                if lower < used:
                    pages[keyword, query, slot], pages[keyword, query, lower] = lower, slot
                else:
                    pick, loser = rng.random() * loser_steps[keyword, -1], 0
                    while pick >= loser_steps[keyword, loser]:
                        loser += 1
                    pages[keyword, query, slot] = used + loser
