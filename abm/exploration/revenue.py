"""The revenue that the engine expects from fixed bids. Under every pricing rule it is linear in the exposure."""

import numpy as np

from abm.arrays import Floats
from abm.auction.position import PositionAuction, all_ads


def revenue_weights(auction: PositionAuction) -> Floats:
    """[B, N, K]: what showing each rank in each slot earns, by the estimates. The auction is not yet exploring.

    Under VCG an ad pays its clicks at the least bid for its rank, less the surplus on those that it would get
    at each lower rank. That holds for safe plans, under which clicks never rise as the rank falls.
    """
    book, (keywords, ads, _) = auction.book, auction.estimates.shape
    quote = auction.quote(*all_ads(np.arange(keywords), ads), book.bids.ravel())
    if auction.pricing != "vcg":
        by_ad = quote.held_price.reshape(keywords, ads, 1) * auction.estimates
        return book.by_rank(by_ad)
    ranges = quote.ranges
    low, high = ranges.low[:, :ads], ranges.high[:, :ads]
    options, current = np.arange(low.shape[1]), ranges.current[:, None]
    price = np.where(options == current, low, np.where(options > current, low - high, 0))
    price = (price * (ranges.rank > 0)[:, None]).reshape(keywords, ads, -1)
    weights = np.zeros(auction.estimates.shape)
    weights[:, : len(options)] = price.swapaxes(1, 2) @ auction.estimates
    return weights
