"""For the same revenue lost a query, how many times sooner does the optimal plan learn every CTR than k-swap?

Usage: python scenarios/optimal_vs_kswap.py [FIGURE]
"""

import sys

import altair as alt
import numpy as np
import pandas as pd
from scipy.stats import quantile_test

import abm
from abm.exploration.kswap_policy import KSwap
from abm.exploration.optimal import optimal_plan
from abm.exploration.revenue import revenue_weights
from abm.learning.intervals import wilson_interval

KEYWORDS = 1_000
PRECISION = 0.05  # a cell is known once its 95% interval reaches no further than this share of its CTR
# The wait spans many orders of magnitude, so each epoch adds 4% to the traffic so far.
TRAFFIC = np.geomspace(1e5, 1e14, 529).astype(np.int64)


class AtKSwapsLoss(abm.Policy):
    """The optimal plan that loses, on each keyword, no more than k-swap at its safe rates."""

    def propose(self, situation: abm.Situation) -> abm.Proposal:
        weights, shown = revenue_weights(situation.auction), KSwap().propose(situation).plan.exposure.shown
        kept = (weights * shown).sum(axis=(1, 2)) / weights.trace(axis1=1, axis2=2)
        return optimal_plan(situation, np.maximum(1 - kept, 0))


def queries_until_known(label: str, history: int, exploration: dict[str, str]) -> np.ndarray:
    """For each keyword, by the clicks of this run alone. Infinite if some cell is still unknown at the end."""
    scenario = {
        "epochs": len(TRAFFIC),
        "queries": 10**13,  # plans are made for so much traffic that the history's impressions count for nothing
        "market": {"keywords": KEYWORDS, "history": history},
        "advertisers": {"measure_gains": False},
        "exploration": exploration,
    }
    waits, losses, changes = [], [], 0
    for model in abm.models(scenario):
        wait, first_bids = np.full(len(model.values), np.inf), model.engine.bids.copy()
        for total, queries in zip(TRAFFIC, np.diff(TRAFFIC, prepend=0), strict=True):
            model.engine.settings = model.settings.model_copy(update={"queries": int(queries)})
            model.step()
            waiting = np.flatnonzero(np.isinf(wait))
            impressions, clicks = model.ledger.impressions[waiting], model.ledger.clicks[waiting]
            low, high = wilson_interval(impressions, clicks)
            known = (high - low) / 2 <= PRECISION * clicks / np.maximum(impressions, 1)
            wait[waiting[known.all(axis=(1, 2))]] = total
            if not len(waiting):
                break
        waits.append(wait)
        losses.append(1 - model.state["revenue"].sum(axis=1) / model.record.unexplored["revenue"].sum(axis=1))
        changes += np.count_nonzero(model.engine.bids != first_bids)
    wait = np.concatenate(waits)
    print(
        f"  {label}: a median of {np.median(wait):.3g} queries, really losing {np.median(np.concatenate(losses)):.2%} "
        f"of revenue; {np.isinf(wait).mean():.1%} of keywords never finish; {changes} bids changed"
    )
    return wait


def median_with_interval(ratios: np.ndarray) -> str:
    low, high = quantile_test(ratios).confidence_interval(0.95)
    return f"{np.median(ratios):.1f} (95% interval {low:.1f} to {high:.1f}; {len(ratios):,} keywords)"


def race(setting: str, history: int) -> pd.DataFrame:
    """Prints the ratios of queries, and returns those of the keywords that both plans finish."""
    print(f"{setting}:")
    kswap, curves = queries_until_known("k-swap", history, {"policy": "kswap"}), []
    for objective in ("least_exposure", "worst_known"):
        policy = {"policy": f"{__name__}:AtKSwapsLoss", "objective": objective}
        optimal = queries_until_known(f"Optimal, {objective}", history, policy)
        either = np.isfinite(kswap) | np.isfinite(optimal)
        ratios, finished = kswap[either] / optimal[either], np.isfinite(kswap[either])
        print(f"    median ratio where k-swap finishes: {median_with_interval(ratios[finished])}")
        print(f"    with its 'never' as an infinite ratio: {median_with_interval(ratios)}")
        drawn = np.sort(ratios[finished & (ratios > 0)])
        shares = np.linspace(1, 0, len(drawn), endpoint=False)
        curves.append(pd.DataFrame({"setting": setting, "objective": objective, "ratio": drawn, "share": shares}))
    return pd.concat(curves)


def main(path: str = "outputs/optimal_vs_kswap.png") -> None:
    # A plan fitted to rough estimates really loses more than it expects, so only the first race is at equal loss.
    curves = [race("Exact estimates", 10**9), race("Estimates from 2,000 impressions", 2_000)]
    title = alt.Title(
        "How many times sooner the optimal plan knows every CTR",
        subtitle="At the revenue loss of k-swap's safe rates. Keywords that k-swap never learns are left out.",
    )
    chart = (
        alt.Chart(pd.concat(curves), title=title, width=600, height=280)
        .mark_line(interpolate="step-before")
        .encode(
            alt.X("ratio:Q", scale=alt.Scale(type="log"), title="k-swap's queries over the optimal plan's"),
            alt.Y("share:Q", axis=alt.Axis(format="%"), title="Keywords with at least this ratio"),
            alt.Color("objective:N", title="Objective"),
            alt.StrokeDash("setting:N", title=None, sort="descending"),
        )
    )
    print("The figure is", abm.save_figure(chart, path))


if __name__ == "__main__":
    main(*sys.argv[1:2])
