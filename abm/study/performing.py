"""What a worker does with one task."""

import gc

import pandas as pd
import pyarrow as pa

from abm.study.points import Task
from abm.study.simulate import Tables, simulate
from abm.study.storage.parts import Encoded, encode

_ROWS_BETWEEN_COLLECTIONS = 500_000  # about 50 MB; a collection takes a tenth of a second
_ROWS_WORTH_COLLECTING = 10_000
_uncollected_rows = 0


def tables_of(task: Task) -> Tables:
    """The block's tables, each led by the columns that name its point."""
    _free_earlier_models(task)
    return {name: _labelled(table, task) for name, table in simulate(task.point.scenario, task.block).items()}


def files_of(task: Task) -> Encoded:
    """The same as Parquet, so that workers share the cost of encoding and need no disk."""
    return {name: encode(table) for name, table in tables_of(task).items()}


def _labelled(table: pd.DataFrame, task: Task) -> pd.DataFrame:
    for place, (name, label) in enumerate(task.point.labels.items()):
        if name == "information" and name in table:  # bids and advertisers have it already
            table[name] = label
        else:
            table.insert(place, name, label)
    return table


def free_memory() -> None:
    """A model and its agents refer to each other, and Python's collector cannot see how much they hold."""
    global _uncollected_rows
    if _uncollected_rows > _ROWS_WORTH_COLLECTING:
        gc.collect()
        _uncollected_rows = 0
    pa.default_memory_pool().release_unused()


def _free_earlier_models(task: Task) -> None:
    global _uncollected_rows
    if _uncollected_rows > _ROWS_BETWEEN_COLLECTIONS:
        free_memory()
    ads, slots = task.block.shape
    scenario = task.point.scenario
    _uncollected_rows += ads * (task.work + len(task.block.numbers) * slots * 4)
    if scenario.sampling == "pages":
        _uncollected_rows += task.work * scenario.queries * slots
