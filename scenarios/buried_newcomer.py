"""How long does a good ad stay buried when the engine underestimates it?

Usage: python scenarios/buried_newcomer.py [FIGURE]
"""

import sys

import altair as alt
import pandas as pd
from scipy import stats

import abm

NEWCOMER, SLOTS, PHASES, QUERIES = 10, 5, 12, 10_000
POLICIES = {"none": "no exploration", "kswap": "k-swap", "optimal": "optimal plan"}
SCENARIO = {
    "phases": PHASES,
    "epochs": 1,
    "queries": QUERIES,
    "market": {"keywords": 300, "slots": SLOTS, "newcomers": [{"advertiser": NEWCOMER, "prior_factor": 0.25}]},
    "advertisers": {"measure_gains": False},
}


def buried(policy: str) -> pd.DataFrame:
    """Whether the newcomer has yet to win a slot, by keyword and phase, where it deserves one and starts without."""
    result = abm.run(SCENARIO, {"exploration.policy": policy})
    ads = result.advertisers.set_index(["keyword", "advertiser"])
    worth = ads.query("phase == 1")["value"] * result.estimates.groupby(["keyword", "advertiser"])["true_ctr"].mean()
    deserves = worth.groupby("keyword").rank(ascending=False).xs(NEWCOMER, level="advertiser") <= SLOTS
    ranks = result.advertisers.query("advertiser == @NEWCOMER").pivot(index="keyword", columns="phase", values="rank")
    losing = (ranks > SLOTS).astype(bool).cummin(axis=1)
    return losing[deserves & losing[1]]


def main(path: str = "outputs/buried_newcomer.png") -> None:
    print(f"A newcomer is taken for a quarter as good as it is. A phase has {QUERIES:,} queries. 95% intervals.")
    rows = []
    for policy, name in POLICIES.items():
        losing = buried(policy)
        for phase, count in losing.sum().items():
            low, high = stats.binomtest(count, len(losing)).proportion_ci(method="wilson")
            rows.append((name, phase, count / len(losing), low, high))
        phases = losing.sum(axis=1)
        print(
            f"{name:>15}: buried for {phases.mean():.1f} ± {1.96 * phases.sem():.1f} of {PHASES} phases, and to the "
            f"end on {losing[PHASES].mean():.0%} ({low:.0%} to {high:.0%}) of {len(losing)} keywords"
        )

    title = alt.Title("How long a good newcomer stays buried", subtitle="Bands are 95% intervals")
    table = pd.DataFrame(rows, columns=["policy", "phase", "share", "low", "high"])
    base = alt.Chart(table, title=title, width=560, height=300).encode(
        alt.X("phase", title=f"Phase ({QUERIES:,} queries each)", scale=alt.Scale(domain=[1, PHASES], nice=False)),
        alt.Color("policy", sort=None, legend=alt.Legend(title=None, symbolOpacity=1)),
    )
    share = alt.Y("share", title="Keywords where it has yet to win a slot", axis=alt.Axis(format="%"))
    chart = base.mark_area(opacity=0.15).encode(y="low", y2="high") + base.mark_line(point=True).encode(share)
    print("The figure is", abm.save_figure(chart, path))


if __name__ == "__main__":
    main(*sys.argv[1:2])
