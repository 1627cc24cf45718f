"""What a worker does with one task."""

import gc

import pandas as pd

from abm.study.points import Task
from abm.study.simulate import Tables, simulate
from abm.study.storage.parts import Encoded, encode

_ROWS_WORTH_COLLECTING = 100_000  # a collection takes tens of milliseconds


def tables_of(task: Task) -> Tables:
    """The block's tables, each led by the columns that name its point."""
    tables = simulate(task.point.scenario, task.block)
    scenario, block = task.point.scenario, task.block
    if len(block.numbers) * block.shape[0] * scenario.phases * scenario.epochs > _ROWS_WORTH_COLLECTING:
        gc.collect()  # a model and its agents refer to each other, so its arrays outlive it
    return {name: _labelled(table, task) for name, table in tables.items()}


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
