"""Click logs: a row for each impression, or for each count of impressions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from abm.arrays import Floats, Ints
from abm.limits import MAX_SLOTS
from abm.study.reading.headers import NAME_ALIASES, Layout, column_option
from abm.study.reading.names import Ads, read_ads
from abm.study.reading.numbers import Kind, read_numbers
from abm.study.reading.sources import Source, read_table
from abm.study.reading.table import Table
from abm.study.reading.totals import without_totals

_ALIASES = {
    **NAME_ALIASES,
    "slot": (
        "position",
        "pos",
        "slot_id",
        "ad_slot",
        "ad_position",
        "avg_position",
        "average_position",
        "avg_pos",
    ),
    "impressions": ("impr", "imps", "impression_count", "n_impressions", "num_impressions", "views"),
    "clicks": ("click", "clicked", "is_click", "is_clicked", "click_count", "n_clicks", "num_clicks"),
}
_LAYOUT = Layout("click log", _ALIASES, required=("advertiser", "slot", "clicks"), repetitive=tuple(_ALIASES))
_LARGEST_COUNT = 2**53 - 1  # read exactly
_LARGEST_TOTAL = 9e18  # fits 64 bits


def read_click_log(
    source: Source, columns: Mapping[str, str] | None = None, decimal: str | None = None
) -> pd.DataFrame:
    """Impressions and clicks for each keyword, advertiser and slot (from 1) that the log holds.

    Keywords, and the ads of each, are in order of first appearance. `attrs["notes"]` says what was
    left out or renumbered. `columns` maps kswap's names to the file's headers; `decimal` is "." or ",".
    """
    table = read_table(source, _LAYOUT, columns)
    counted: dict[str, Kind] = {name: "count" for name in ("impressions", "clicks") if name in table.columns}
    table = without_totals(table, counted, "slot")
    ads = read_ads(table)
    numbers = read_numbers(table, {"slot": "slot", **counted}, decimal)
    slots, first_slot = _slots(table, numbers["slot"])
    counts = {name: _counts(table, name, numbers[name]) for name in counted}
    _check_clicks(table, counts)
    log = _sum_by_cell(table, ads, slots, counts)
    log.attrs["notes"] = table.notes + ["The log counts slots from 0; here they count from 1."] * (
        first_slot == 0
    )
    return log


def _slots(table: Table, numbers: Floats) -> tuple[Ints, int]:
    """Each distinct cell's slot from 0, and the log's number for the top slot."""
    table.refuse(
        "slot", np.isnan(numbers), "the cell is empty. Give the slot, or delete the row if it is not data."
    )
    table.refuse("slot", numbers < 0, "{} is negative. Number the slots from 1 at the top of the page.")
    table.refuse(
        "slot",
        numbers != np.floor(numbers),
        "{} is not a whole number. An average position mixes slots and cannot give a CTR for each: "
        "export a row for each slot, or for each impression.",
    )
    first_slot = 0 if (numbers == 0).any() else 1
    table.refuse(
        "slot",
        numbers - first_slot >= MAX_SLOTS,
        f"{{}} is past the limit of {MAX_SLOTS} slots. Number the slots 1, 2, 3 from the top, and keep the "
        f"first {MAX_SLOTS}.",
    )
    return np.nan_to_num(numbers - first_slot).astype(np.int64), first_slot


def _counts(table: Table, name: str, numbers: Floats) -> Ints:
    """Each distinct cell's count."""
    table.refuse(name, np.isnan(numbers), "the cell is empty. Give the count, or 0 if there were none.")
    table.refuse(name, numbers < 0, "{} is negative. Give a count of 0 or more.")
    table.refuse(
        name,
        numbers != np.floor(numbers),
        "{} is not a whole number. Give counts, not rates; if the mark sets off thousands, name the other "
        "with --decimal (market.decimal in a scenario).",
    )
    table.refuse(
        name, numbers > _LARGEST_COUNT, f"{{}} is past the limit of {_LARGEST_COUNT:,}. Split the row."
    )
    numbers, codes = np.nan_to_num(numbers), table.columns[name].codes
    if (
        numbers.max() * len(table) > _LARGEST_TOTAL
        and (past := numbers[codes].cumsum() > _LARGEST_TOTAL).any()
    ):
        raise table.error(
            int(past.argmax()), name, f"the total passes the limit of {_LARGEST_TOTAL:g}. Split the log."
        )
    return numbers.astype(np.int64)


def _check_clicks(table: Table, counts: dict[str, Ints]) -> None:
    if "impressions" not in counts:
        table.refuse(
            "clicks",
            counts["clicks"] > 1,
            "{} is not 0 or 1, and with no impressions column each row is one impression. Add that column, "
            f"or say which it is with {column_option('impressions', 'HEADER')}",
        )
        return
    impressions, clicks = (counts[name][table.columns[name].codes] for name in ("impressions", "clicks"))
    if (excess := clicks > impressions).any():
        row = int(excess.argmax())
        raise table.error(
            row,
            "clicks",
            f"there are more clicks ({clicks[row]:,}) than impressions ({impressions[row]:,}). Count at most "
            "one click an impression, and check that the two columns are not swapped.",
        )


def _sum_by_cell(table: Table, ads: Ads, slots: Ints, counts: dict[str, Ints]) -> pd.DataFrame:
    by_keyword = np.argsort(ads.keywords, kind="stable")
    keys = (np.argsort(by_keyword) * MAX_SLOTS)[ads.of_row]
    keys += slots.astype(np.int16)[table.columns["slot"].codes]
    cell_of_row, cells = pd.factorize(keys, size_hint=1024)
    del keys
    sums = {name: np.zeros(len(cells), np.int64) for name in ("impressions", "clicks")}
    for name, total in sums.items():
        np.add.at(total, cell_of_row, counts[name][table.columns[name].codes] if name in counts else 1)
    order = np.argsort(cells)
    place, slot = np.divmod(cells[order], MAX_SLOTS)
    ad = by_keyword[place]
    keywords = ads.keyword_names[ads.keywords[ad]]
    return pd.DataFrame(
        {
            "keyword": pd.Series(keywords, dtype=keywords.dtype),
            "advertiser": pd.Series(ads.names[ad], dtype=object),
            "slot": slot + 1,
            **{name: total[order] for name, total in sums.items()},
        },
        copy=False,
    )
