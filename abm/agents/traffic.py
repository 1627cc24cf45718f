"""Serving a plan to users: by counts, or page by page with a click log."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm.agents.engine import Columns, Traffic
from abm.arrays import Bools, Floats, Ints
from abm.auction.book import Book
from abm.compiled import kernel
from abm.exploration.plan import Plan, Ranks


def serve_counts(
    plan: Plan, book: Book, prices: Floats, ctr: Floats, queries: int, rng: np.random.Generator
) -> Traffic:
    """Bids are fixed within an epoch, so counts can be drawn in place of queries."""
    shown, free = plan.draw_counts(queries, rng)
    impressions = _by_ad(shown, book.order, book.scores, book.reserve)
    if free is None:
        clicks = rng.binomial(impressions, ctr)
        return Traffic(impressions, clicks, prices * per_ad(clicks))
    free = _by_ad(free, book.order, book.scores, book.reserve)
    charged_clicks, free_clicks = rng.binomial(impressions - free, ctr), rng.binomial(free, ctr)
    spend = prices * per_ad(charged_clicks) + book.reserve / book.weights * per_ad(free_clicks)
    return Traffic(impressions, charged_clicks + free_clicks, spend)


def per_ad(counts: Ints) -> Ints:
    """Sums over slots; several times faster than `sum` along so short an axis."""
    sums: Ints = np.einsum("bnk->bn", counts)
    return sums


class ClickLog:
    """A phase's impressions, one by one, as arrays [B, epochs, queries, slots]."""

    def __init__(self, shape: tuple[int, ...], epochs: int, queries: int) -> None:
        keywords, ads, slots = shape
        self.shape = (keywords, epochs, queries, min(ads, slots))
        kinds = {
            "advertiser": np.int16,
            "rank": np.int16,
            "click": np.int8,
            "price": float,
            "propensity": float,
        }
        self._columns: Columns = {name: np.empty(self.shape, dtype=kind) for name, kind in kinds.items()}
        self._epoch = 0

    def serve(self, plan: Plan, book: Book, prices: Floats, ctr: Floats, rng: np.random.Generator) -> Traffic:
        """Serve and log the next epoch."""
        pages, free = plan.draw_pages(self.shape[2], rng)
        traffic = Traffic(np.zeros(ctr.shape, np.int64), np.zeros(ctr.shape, np.int64), np.zeros(prices.shape))
        free = np.zeros(pages.shape[:2], dtype=bool) if free is None else free
        auction = (book.order, book.ranked, prices, book.reserve / book.weights, plan.exposure.shown)
        _click(pages, free, *auction, ctr, rng, *traffic, self._epoch, *self._columns.values())
        self._epoch += 1
        return traffic

    def rows(self) -> Columns:
        """The log as columns, without the slots that stayed empty."""
        keyword, epoch, query, slot = np.indices(self.shape, dtype=np.int32, sparse=True)
        places: Columns = {
            "keyword": keyword,
            "epoch": epoch + 1,
            "query": query + 1,
            "slot": (slot + 1).astype(np.int16),
        }
        columns = {name: np.broadcast_to(array, self.shape).ravel() for name, array in (places | self._columns).items()}
        filled = columns["advertiser"] >= 0
        return columns if filled.all() else {name: column[filled] for name, column in columns.items()}


@kernel
def _by_ad(by_rank: Ints, order: Ints, scores: Floats, reserve: float) -> Ints:
    keywords, ads, slots = by_rank.shape
    by_ad = np.zeros((keywords, ads, slots), np.int64)
    for keyword in range(keywords):
        for rank in range(ads):
            ad = order[keyword, rank]
            if scores[keyword, ad] >= reserve:
                for slot in range(slots):
                    by_ad[keyword, ad, slot] = by_rank[keyword, rank, slot]
    return by_ad


@kernel
def _click(
    pages: Ranks, free: Bools, order: Ints, ranked: Ints, prices: Floats, floors: Floats, exposure: Floats,
    ctr: Floats, rng: np.random.Generator, impressions: Ints, clicks: Ints, spend: Floats, epoch: int,
    logged_ad: Ranks, logged_rank: Ranks, logged_click: NDArray[Any], logged_price: Floats, logged_chance: Floats,
) -> None:  # fmt: skip
    keywords, queries, slots = pages.shape
    for keyword in range(keywords):
        for query in range(queries):
            for slot in range(slots):
                row, rank = (keyword, epoch, query, slot), pages[keyword, query, slot]
                if rank >= ranked[keyword]:
                    logged_ad[row] = -1
                    continue
                ad = order[keyword, rank]
                price = floors[keyword, ad] if free[keyword, query] else prices[keyword, ad]
                clicked = rng.random() < ctr[keyword, ad, slot]
                impressions[keyword, ad, slot] += 1
                clicks[keyword, ad, slot] += clicked
                spend[keyword, ad] += clicked * price
                logged_ad[row], logged_rank[row], logged_click[row] = ad, rank + 1, clicked
                logged_price[row], logged_chance[row] = price, exposure[keyword, rank, slot]
