"""Running a study's tasks and keeping what they return."""

from collections.abc import Callable
from pathlib import Path
from typing import TypedDict

import pandas as pd

from abm.study.performing import tables_of
from abm.study.points import Study
from abm.study.result import HeldResult, Result
from abm.study.storage.format import FileFormat


class Options(TypedDict, total=False):
    out: Path | str | None
    format: FileFormat
    workers: int | None
    scheduler: str | None
    resume: bool
    progress: Callable[[int, int], None] | None


def conduct(study: Study, **options: object) -> Result:
    parts: dict[str, list[pd.DataFrame]] = {}
    for task in study.tasks():
        for name, table in tables_of(task).items():
            parts.setdefault(name, []).append(table)
    return HeldResult(study.scenario, study.varied, parts, study.summary)
