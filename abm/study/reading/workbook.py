"""Excel workbooks."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

import numpy as np
import openpyxl

from abm.errors import InputError
from abm.study.reading.headers import HEADER_WITHIN_ROWS, Header, Layout
from abm.study.reading.table import Column, Part, Table


def read_workbook(path: Path, layout: Layout, chosen: Mapping[str, str]) -> Table:
    """Read the one sheet that has the layout's columns."""
    tables: dict[str, Table] = {}
    failures = []
    with (
        path.open("rb") as file,
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        for sheet in book.worksheets:
            name = f"{path}, sheet {sheet.title!r}"
            sheet.reset_dimensions()  # some programs record too small a size, which would cut rows off
            rows = sheet.iter_rows(values_only=True)
            top = list(islice(rows, HEADER_WITHIN_ROWS))
            texts = [["" if cell is None else str(cell) for cell in row] for row in top]
            try:
                header = layout.find_header(texts, chosen, name)
            except InputError as failure:
                failures.append((sum(map(len, top)), failure))
            else:
                tables[sheet.title] = _read_sheet(name, header, chain(top[header.row + 1 :], rows))
    if not tables:
        raise max(failures, key=lambda sized: sized[0])[1]
    if len(tables) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, tables))} each hold a {layout.kind}. "
            "Put all the rows on one sheet, or save the sheet you mean as a file of its own."
        )
    return tables.popitem()[1]


def _read_sheet(name: str, header: Header, rows: Iterator[Sequence[object]]) -> Table:
    cells: dict[str, list[object]] = {column: [] for column in header.places}
    blanks = []
    for number, row in enumerate(rows):
        if all(cell is None or not str(cell).strip() for cell in row):
            blanks.append(number)
            continue
        for column, place in header.places.items():
            cells[column].append(row[place] if place < len(row) else None)
    columns = {
        column: Column.from_objects(header.cells[place], cells[column])
        for column, place in header.places.items()
    }
    part = Part(name, first_row=header.row + 2, blanks=np.array(blanks, np.int64))
    return Table(name, columns, [part], header.unread, header.notes)
