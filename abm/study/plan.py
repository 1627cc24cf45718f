"""How much can I explore, what does it cost, and how long until I know? No simulation."""

import re
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_args

import networkx as nx
import pandas as pd

from abm.agents.position_engine import PositionEngine
from abm.errors import InputError, suggestion
from abm.exploration.optimal import check_size
from abm.scenario.scenario import Scenario
from abm.study.conduct import MAX_WORKERS
from abm.study.csv_export import write_csv
from abm.study.markets import Markets
from abm.study.planning.block import plan_block
from abm.study.points import Point, Study, without_sweep
from abm.study.scenario_file import ScenarioLike, load_scenario, scenario_toml
from abm.study.storage.atomic import replacing
from abm.study.storage.format import SCENARIO, SUMMARY, FileFormat
from abm.study.storage.market_files import MarketFiles
from abm.study.strict_json import json_text
from abm.study.workers import locally

MAX_PLANNED_CELLS = 5_000_000  # keywords × ads × slots: the whole answer is held in memory
ENVY_GRAPH = "envy.graphml"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Plans:
    """The answer of `plan`. Ranks and slots count from 1."""

    scenario: Scenario
    summary: dict[str, Any]
    keywords: pd.DataFrame  # the bids' standing, and the scenario's plan
    plans: pd.DataFrame  # the scenario's, the paper's and the optimal plans, side by side
    limits: pd.DataFrame  # what stops each from exploring more
    advertisers: pd.DataFrame
    envy: pd.DataFrame  # who wants which slot, before exploration
    cells: pd.DataFrame  # each ad in each slot
    pages: pd.DataFrame  # of the scenario's plan
    optimal_pages: pd.DataFrame
    frontier: pd.DataFrame

    def envy_graph(self, keyword: Any = None) -> "nx.DiGraph[str]":
        """An edge from each ad to the holder of each slot that it prefers. By default, of all keywords with envy."""
        if keyword is not None and not (self.keywords["keyword"] == keyword).any():
            raise InputError(f"There is no keyword {keyword!r}. Take one from the table `keywords`.")
        chosen = [keyword] if keyword is not None else self.envy["keyword"].tolist() or [self.keywords["keyword"][0]]
        graph: nx.DiGraph[str] = nx.DiGraph()
        nodes: dict[tuple[Any, ...], str] = {}

        def node(key: tuple[Any, ...], label: Any, **facts: Any) -> str:
            if key not in nodes:
                nodes[key] = f"n{len(nodes) + 1}"
                texts = {"keyword": key[0], "label": label}
                graph.add_node(nodes[key], **{k: _NOT_IN_XML.sub("\ufffd", str(v)) for k, v in texts.items()}, **facts)
            return nodes[key]

        ads = self.advertisers[self.advertisers["keyword"].isin(chosen)].sort_values("rank")
        for ad in ads.to_dict("records"):
            node((ad["keyword"], ad["advertiser"]), ad["advertiser"], rank=ad["rank"] or 0, bid=ad["bid"])
        for wish in self.envy[self.envy["keyword"].isin(chosen)].sort_values("envy").to_dict("records"):
            name, place = wish["keyword"], f"slot {wish['wants_slot']}" if wish["wants_slot"] else "no slot"
            head = node((name, place, None), place) if pd.isna(wish["holder"]) else nodes[name, wish["holder"]]
            graph.add_edge(
                nodes[name, wish["advertiser"]], head, label=place, slot=wish["wants_slot"] or 0, envy=wish["envy"]
            )
        return graph


def plan(
    scenario: ScenarioLike = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    precision: float = 0.05,
    frontiers: int = 6,
    out: Path | str | None = None,
    format: FileFormat = "parquet",
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Plans:
    """Plan a scenario or a market table, as a simulation would at epoch 0.

    `precision` is the half-width wanted of each CTR's interval, as a share of that CTR. The frontier is
    traced for the first `frontiers` keywords. Nothing is written unless `out` names a new or empty folder.
    """
    _check_options(precision, frontiers, format, workers)
    folder = None if out is None else _unused(Path(out).expanduser())
    given, notes = without_sweep(load_scenario(scenario, overrides))
    if given.engine.mechanism != "gsp":
        raise InputError('engine.mechanism: a bandit rule has no plan. Set it to "gsp", or use `kswap run`.')
    if given.contexts.size:
        raise InputError("contexts: `kswap plan` does not take them. Use `kswap run`, and its limits table.")
    measured = given.changed({"advertisers.measure_gains": True})
    keywords: list[dict[str, Any]] = []
    figures = {"policy": given.exploration.policy, "precision": precision, "keywords": keywords}
    study = Study("plan", given, [Point(measured, {})], lambda _: figures, notes)
    [(point, markets)] = study.points
    study.notes += _check_market(point.scenario, markets)
    if (rates := point.scenario.exploration.rate) != given.exploration.rate:
        figures["typical_rates"] = dict(zip(point.scenario.exploration.distances or [], rates, strict=True))  # type: ignore[arg-type]

    job, blocks, done = partial(plan_block, precision=precision, frontiers=frontiers), {}, 0
    tell = progress or (lambda done, total: None)
    tell(0, markets.keywords)
    with closing(locally(job, study.tasks(), study.work, 1 if "__main__" in study.modules else workers)) as outcomes:
        for task, outcome in outcomes:
            blocks[task.number], done = outcome, done + len(task.block.numbers)
            tell(done, markets.keywords)
    parts: dict[str, list[pd.DataFrame]] = {"optimal_pages": [], "frontier": []}
    for number in sorted(blocks):
        keywords += blocks[number][1]
        for name, table in blocks[number][0].items():
            parts.setdefault(name, []).append(table)
    tables = {
        name: pd.concat(found or [pd.DataFrame({"keyword": []})], ignore_index=True) for name, found in parts.items()
    }
    if len(markets.given) > 1 and point.scenario.market.file is not None:
        _restore_table_order(study, keywords, tables)
    plans = Plans(point.scenario, study.summary(tables["keywords"]), **tables)
    if folder is not None:
        _write(plans, tables, _unused(folder), format)
    return plans


def _restore_table_order(study: Study, keywords: list[dict[str, Any]], tables: dict[str, pd.DataFrame]) -> None:
    """Keywords are planned in groups of one shape, but a reader expects them as the table lists them."""
    rows: dict[str, int] = {}
    for task in study.tasks():
        if (given := task.block.given) is not None and given.table_rows is not None:
            rows |= zip(given.keywords, given.table_rows.tolist(), strict=True)
    keywords.sort(key=lambda keyword: rows[keyword["keyword"]])
    for name, table in tables.items():
        tables[name] = table.sort_values("keyword", key=lambda names: names.map(rows), kind="stable", ignore_index=True)


def _check_options(precision: float, frontiers: int, file_format: str, workers: int | None) -> None:
    if not 1e-6 <= precision <= 1:
        raise InputError(f"precision is {precision}. Give a share of the CTR from 0.000001 to 1, such as 0.05.")
    if frontiers < 0:
        raise InputError(f"frontiers is {frontiers}. Give a number of keywords, 0 or more.")
    if file_format not in (formats := get_args(FileFormat.__value__)):
        raise InputError(f"There is no format {file_format!r}. {suggestion(str(file_format), formats)}")
    if workers is not None and workers not in range(1, MAX_WORKERS + 1):
        raise InputError(f"workers is {workers!r}. Give a whole number from 1 to {MAX_WORKERS:,}.")


def _check_market(scenario: Scenario, markets: Markets) -> list[str]:
    """Refuses what cannot be planned, and returns notes on what is planned only in part."""
    cells = markets.settings.copies * sum(count * ads * slots for count, ads, slots in markets.shapes)
    if cells > MAX_PLANNED_CELLS:
        raise InputError(
            f"The market has {cells:,} keywords × ads × slots, past the limit of {MAX_PLANNED_CELLS:,} for one "
            "plan. Plan its keywords in parts."
        )
    if scenario.market.log is None and any(market.values is None for market in markets.given):
        PositionEngine.check(scenario.changed({"engine.values": "inferred"}))
    try:
        for _, ads, slots in markets.shapes:
            check_size(ads, slots, scenario.exploration.safe_for)
    except InputError as error:
        if scenario.exploration.policy == "optimal":
            raise
        return [f"Keywords that are too large have no optimal plan. {str(error).partition('. ')[0]}."]
    return []


def _unused(folder: Path) -> Path:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Name a new or empty one for the results.")
    return folder


def _write(plans: Plans, tables: dict[str, pd.DataFrame], folder: Path, file_format: FileFormat) -> None:
    """The summary comes last, so a folder that has it is whole."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        with replacing(folder / f"{name}.{file_format}") as draft:
            if file_format == "csv":
                write_csv(table, draft)
            else:
                table.to_parquet(draft, index=False)
    with replacing(folder / ENVY_GRAPH) as draft:
        nx.write_graphml(plans.envy_graph(), draft)
    kept = MarketFiles(plans.scenario).copied_to(folder)
    for name, text in ((SCENARIO, scenario_toml(kept)), (SUMMARY, json_text(plans.summary))):
        with replacing(folder / name) as draft:
            draft.write_text(text, encoding="utf-8")
