"""A table as a folder of Parquet files, one for each block."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

type Encoded = dict[str, bytes]  # a Parquet file for each table


def encode(frame: pd.DataFrame) -> bytes:
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return bytes(sink.getvalue())


def part_name(number: int) -> str:
    return f"part-{number:09}.parquet"


def parts_in(table: Path) -> list[Path]:
    return sorted(table.glob("part-*.parquet"))
