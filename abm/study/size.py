"""How large a study's tables will be, from its scenario alone."""

import logging

from rich.filesize import decimal

from abm.errors import InputError
from abm.study.points import Study

_logger = logging.getLogger(__name__)

# Parquet's varies with how often bids move; CSV's and memory's count the parts that the table is joined from.
BYTES_A_CELL = {"parquet": 2.0, "csv": 12.0, "memory": 14.0}
_SURE_FACTOR = 3  # an estimate is hardly ever this many times too large
_WORTH_SAYING = 10**7
_CURE = "Set output.trajectories to keep the detail of only so many keywords, or to 0 for summaries alone."


def cells(study: Study) -> int:
    """Rows times columns, over all tables."""
    total = 0
    for point, markets in study.points:
        scenario, kept = point.scenario, point.scenario.output.trajectories
        left = markets.keywords if kept == "all" else kept
        total += markets.keywords * scenario.phases * 30
        for originals, ads, slots in markets.shapes:
            detailed = min(originals * scenario.market.copies, left)
            left -= detailed
            each = (scenario.epochs + 1) * (16 * ads + 7) + ads * (11 * slots + 12)
            if scenario.sampling == "pages":
                each += 10 * scenario.epochs * scenario.queries * min(ads, slots)
            total += detailed * scenario.phases * each
    return total


def check_room(study: Study, medium: str, free: int, share_left: float = 1) -> None:
    """Say how much is to come, and refuse a study that is sure not to fit."""
    size = int(cells(study) * BYTES_A_CELL[medium] * share_left)
    expected = f"The results will take about {decimal(size)}{' more' * (share_left < 1)}"
    lacking = f"{expected}, but {decimal(free)} {'of memory' if medium == 'memory' else 'on that disk'} is free."
    if size > free * (1 if medium == "memory" else _SURE_FACTOR):
        raise InputError(f"{lacking} {'Give `out` a folder.' if medium == 'memory' else 'Make room.'} {_CURE}")
    if size > free:
        _logger.warning("%s %s", lacking, _CURE)
    elif size > _WORTH_SAYING:
        _logger.info("%s.%s", expected, f" {_CURE}" * (size > 100 * _WORTH_SAYING))
