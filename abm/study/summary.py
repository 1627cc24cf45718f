"""A study's figures, each with a 95% interval over keywords, from its `keywords` table."""

from typing import Any

import numpy as np
import pandas as pd

from abm.recording.verdict import VERDICTS
from abm.scenario.scenario import Scenario
from abm.study.statistics import Estimate, mean, paired_share_difference, ratio, share

# Columns that describe the start of a run, and their figures' names. Other columns are averaged over phases.
AT_FIRST_EPOCH = {
    "max_gain": "mean_gain",
    "max_gain_without_exploration": "mean_gain_without_exploration",
    "max_true_gain": "mean_true_gain",
    "max_envy": "mean_envy",
}
NOT_AVERAGED = {"keyword", "phase", "explores", "bid_changes", "breaking_intensity", "deviators", "ctr_error"}
SHARES = ("stable_share", "unlearned_share")
BOUND_TOLERANCE = 1e-9


def by_keyword(keywords: pd.DataFrame) -> pd.DataFrame:
    """One row a keyword and one column a figure, from one point's rows."""
    table = keywords.sort_values("phase", kind="stable")
    first, last = (table[table["phase"] == phase].set_index("keyword") for phase in table["phase"].iloc[[0, -1]])
    averaged = [
        name
        for name in table.select_dtypes(["number", "bool", "boolean"])
        if isinstance(name, str)
        and name.isidentifier()
        and name not in NOT_AVERAGED | Scenario.model_fields.keys()
        and not name.startswith(("max_", "total_", "theorem_", "ctr_error_", "unlearned_"))
        and not name.endswith("p_value")
    ]
    means = table[averaged].astype(float).groupby(table["keyword"], sort=False).mean().dropna(axis=1, how="all")
    changes = table.groupby("keyword", sort=False)["bid_changes"].sum()
    columns = {
        "stable_share": changes == 0,
        "mean_bid_changes": changes,
        **{figure: first[column] for column, figure in AT_FIRST_EPOCH.items()},
        **{f"{name}_share" if pd.api.types.is_bool_dtype(table[name]) else name: means[name] for name in means},
        "revenue_loss": means["revenue_without_exploration"] - means["revenue"],
        "ctr_error": first["ctr_error"],
        **{name: last[name] for name in last.columns if name.startswith("ctr_error_after")},
        "unlearned_share": last["unlearned_cells"] > 0,
    }
    return pd.DataFrame(columns).astype(float)


def estimates(keywords: pd.DataFrame) -> dict[str, Estimate]:
    """Every figure of one point."""
    table = by_keyword(keywords)
    found = {name: (share if name in SHARES else mean)(table[name].to_numpy()) for name in table.columns}
    start = keywords[keywords["phase"] == 1]
    for figure, column in (("deviator_gain", "total_gain"), ("deviator_earned", "total_earned")):
        found[figure] = ratio(start[column].to_numpy(float), start["deviators"].to_numpy(float))
    return found


def differences(keywords: pd.DataFrame, baseline: pd.DataFrame) -> dict[str, Estimate]:
    """Each figure less the baseline's, paired over the keywords that both have."""
    ours, theirs = by_keyword(keywords).align(by_keyword(baseline), join="inner")
    gaps = ours - theirs
    return {name: (paired_share_difference if name in SHARES else mean)(gaps[name].to_numpy()) for name in gaps.columns}


def summarise(keywords: pd.DataFrame, scenario: Scenario) -> dict[str, Any]:
    """One point's summary, ready for JSON: what is undefined or infinite is None."""
    start = keywords[keywords["phase"] == 1]
    # Over several phases a keyword's verdict is its least calm one.
    worst = keywords["verdict"].map(VERDICTS.index).groupby(keywords["keyword"], sort=False).max().to_numpy(int)
    counts = np.bincount(worst, minlength=len(VERDICTS))
    summary = {
        "keywords": len(start),
        "mechanism": scenario.engine.mechanism,
        "policy": scenario.exploration.policy,
        "pricing": scenario.engine.pricing,
        "epochs": scenario.epochs,
        "phases": scenario.phases,
        "verdicts": dict(zip(VERDICTS, counts.tolist(), strict=True)),
        "settled_on_ties": int(_settled_on_ties(keywords)),
        "bid_changes": int(keywords["bid_changes"].sum()),
        "max_gain": _number(start["max_gain"].max()),
        "max_gain_without_exploration": _number(start["max_gain_without_exploration"].max()),
        "keywords_out_of_equilibrium": int((start["max_gain_without_exploration"] > 0).sum()),
        "deviators": int(start["deviators"].sum()),
    }
    if "breaking_intensity" in start and start["breaking_intensity"].notna().any():
        # Only where bids hold without exploration is there something for it to break.
        holding = start.loc[start["max_gain_without_exploration"] == 0, "breaking_intensity"]
        summary["median_breaking_intensity"] = _number(np.median(holding)) if len(holding) else None
    return summary | _with_intervals(estimates(keywords)) | {"bounds": bounds(keywords)}


def paired_difference(keywords: pd.DataFrame, baseline: pd.DataFrame) -> dict[str, Any]:
    return _with_intervals(differences(keywords, baseline))


def summarise_comparison(keywords: pd.DataFrame, scenario: Scenario) -> dict[str, Any]:
    """Each level's summary, its twin's, and the paired differences from that twin and from the first level."""
    exploring = keywords[keywords["explores"]]
    names = list(exploring["information"].unique())
    first = exploring[exploring["information"] == names[0]]
    levels = {}
    for name in names:
        rows = keywords[keywords["information"] == name]
        own, twin = rows[rows["explores"]], rows[~rows["explores"]]
        level = levels[name] = summarise(own, scenario)
        if len(twin):
            level["without_exploration"] = summarise(twin, scenario) | {"policy": "none"}
            level["difference"] = paired_difference(own, twin)
        if name != names[0]:
            level["difference_from_first_level"] = paired_difference(own, first)
    return {"keywords": levels[names[0]]["keywords"], "levels": levels}


def points_table(keywords: pd.DataFrame, varied: list[str]) -> pd.DataFrame:
    """A row for each point: its figures, and their paired differences from the first point's, with intervals."""
    points = [rows for _, rows in keywords.groupby(varied, sort=False, dropna=False)] if varied else [keywords]
    records = []
    for rows in points:
        record = {key: rows[key].iloc[0] for key in varied} | {"keywords": rows["keyword"].nunique()}
        gaps = {f"{name}_difference": gap for name, gap in differences(rows, points[0]).items()}
        for name, estimate in (estimates(rows) | gaps).items():
            record |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
        records.append(record)
    return pd.DataFrame(records)


def bounds(keywords: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """For each theorem that the run checked: where it applies, and its bound beside what was measured there."""
    found = {}
    for column in keywords.filter(regex=r"^theorem_\d+_bound$").columns:
        theorem = column.removesuffix("_bound")
        rows = keywords[keywords[column].notna()]
        bound, measured = rows[column], rows[f"{theorem}_measured"]
        found[theorem] = {
            "applicable_share": len(rows) / len(keywords),
            "mean_bound": _number(bound.mean()),
            "mean_measured": _number(measured.mean()),
            "violations": int((measured > bound + BOUND_TOLERANCE * bound.abs()).sum()),
        }
    return found


def _settled_on_ties(keywords: pd.DataFrame) -> int:
    if "tied" not in keywords:
        return 0
    return keywords.loc[keywords["tied"].eq(True) & (keywords["verdict"] == "settled"), "keyword"].nunique()


def _with_intervals(found: dict[str, Estimate]) -> dict[str, Any]:
    intervals = {name: [low, high] for name, (_, low, high) in found.items() if np.isfinite(low + high)}
    return {name: _number(estimate.value) for name, estimate in found.items()} | {"intervals": intervals}


def _number(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None
