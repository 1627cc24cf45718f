"""Telling a closing total from an ad whose name is Total."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from abm.study.reading.numbers import Kind, possible_numbers
from abm.study.reading.table import Column, Table, quoted

_LABEL = re.compile(
    r"(grand |overall )?(totals?|totale|totaal|sum|summe|gesamt)( ?:.*| - .*)?", re.IGNORECASE
)
_NOTHING = re.compile(r"[-–—]*")


def without_totals(table: Table, summed: Mapping[str, Kind], needed: str) -> Table:
    """Leave out the closing rows that can only be totals, and note each.

    A total would add up the `summed` columns. No ad can do without the `needed` column.
    """
    while len(table) > 1 and _ends_in_total(table, summed, needed):
        note = f"Row {table.place(len(table) - 1)[1]} is a total of other rows and was left out."
        columns = {name: column.take(slice(-1)) for name, column in table.columns.items()}
        table = replace(table, columns=columns, notes=[*table.notes, note])
    return table


def _ends_in_total(table: Table, summed: Mapping[str, Kind], needed: str) -> bool:
    last = len(table) - 1
    texts = {
        name: table.columns[name].text(last)
        for name in ("keyword", "advertiser", needed)
        if name in table.columns
    }
    labelled = [name for name, text in texts.items() if _LABEL.fullmatch(text)]
    lacking = {name for name, text in texts.items() if _NOTHING.fullmatch(text)}
    if labelled and (needed in labelled or "advertiser" in lacking or lacking >= {"keyword", needed}):
        return True
    if not labelled and not lacking >= {"advertiser", needed}:  # the label may be in a column not read
        return False
    filled = {name: kind for name, kind in summed.items() if table.columns[name].text(last)}
    if not filled or not all(_adds_up(table.columns[name], kind) for name, kind in filled.items()):
        return False
    if lacking:
        return True
    codes = table.columns[labelled[0]].codes
    if last < 2 or (codes[:-1] == codes[-1]).any():
        return False
    raise table.error(
        last,
        labelled[0],
        f"{quoted(texts[labelled[0]])} could be a name or the total of the rows above, which it equals. "
        "Delete the row if it is a total; move it up if it is an ad.",
    )


def _adds_up(column: Column, kind: Kind) -> bool:
    numbers = possible_numbers(column, kind)
    times = np.bincount(column.codes[:-1], minlength=numbers.shape[1])
    sums = np.nan_to_num(numbers, posinf=0, neginf=0) @ times
    rounding = 0 if kind == "count" else 1e-3
    return bool(np.isclose(numbers[:, column.codes[-1]], sums, rtol=rounding, atol=0).any())
