"""From arrays by keyword, epoch, ad and slot to tables with names in them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm.agents.engine import Columns
from abm.arrays import Bools, Labels
from abm.market import Market

LEADING = ("keyword", "phase", "epoch", "query", "advertiser", "information", "distance", "slot")


def axes(shape: tuple[int, ...]) -> list[NDArray[np.int32]]:
    """The index along each axis, ready to broadcast."""
    return list(np.indices(shape, dtype=np.int32, sparse=True))


def flatten(columns: Mapping[str, Any], shape: tuple[int, ...], kept: Bools | None = None) -> Columns:
    """A row for each cell of `shape`, or for each that is `kept`. Columns broadcast to it."""
    flat = {
        name: np.broadcast_to(column, shape).ravel() if np.shape(column) != shape else column.ravel()
        for name, column in columns.items()
    }
    if kept is None or kept.all():
        return flat
    rows = np.broadcast_to(kept, shape).ravel()
    return {name: column[rows] for name, column in flat.items()}


def frame(columns: Columns, market: Market, information: Labels) -> pd.DataFrame:
    """A table in which the indices in `keyword`, `advertiser` and `information` have become names."""
    table: dict[str, Any] = {name: columns[name] for name in LEADING if name in columns} | columns
    table["keyword"] = _take(market.keywords, columns["keyword"])
    if "advertiser" in columns:
        names, cells = market.advertisers, columns["advertiser"]
        if (names == names[0]).all():
            names = names[0]
        else:
            cells = np.where(cells < 0, -1, columns["keyword"].astype(np.int64) * names.shape[1] + cells)
        table["advertiser"] = _take(names.ravel(), cells, optional="cause" in columns)
    if "information" in columns:
        table["information"] = _take(information, columns["information"])
    if "rank" in columns and columns["rank"].dtype == float:
        unranked = np.isnan(columns["rank"])
        table["rank"] = pd.arrays.IntegerArray(np.where(unranked, 0, columns["rank"]).astype(np.int32), unranked)
    return pd.DataFrame(table, copy=False)


def _take(labels: Labels, indices: NDArray[Any], *, optional: bool = False) -> Any:
    """Names by index. If `optional`, -1 is nobody, and the type is the same whether or not one occurs."""
    if labels.dtype != object and not optional:
        return labels.take(indices)
    return pd.array(labels, dtype="str" if labels.dtype == object else "Int32").take(indices, allow_fill=optional)
