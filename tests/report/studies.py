"""Small studies of every kind, run once for all the report's tests."""

import json
import re
from functools import cache

import pandas as pd

import abm

SMALL = {"market.keywords": 60, "market.advertisers": 5, "market.slots": 3, "epochs": 8}
EXAMPLE_1 = {
    "market.values": [10, 5, 2], "market.bids": [10, 5, 2], "market.ctr": [[0.2, 0.1]] * 3,
    "exploration.distances": [1], "epochs": 5,
}  # fmt: skip
TWO_KEYS = {"exploration.intensity": [0, 1, 3], "advertisers.information": ["informed", "noisy"]}
MIXED = ["informed", "omniscient", "omniscient", "informed", "omniscient"]
BANDIT = {"engine.mechanism": "explore_first", "market.keywords": 5, "queries": 500, "epochs": 2}

STUDIES = {
    "run": ("run", SMALL),
    "compare": ("compare", SMALL),
    "one keyword": ("run", EXAMPLE_1 | {"exploration.rate": 0.45}),
    "phases": ("run", SMALL | {"phases": 3, "advertisers.information": MIXED}),
    "two keys": ("sweep", SMALL | {"sweep": TWO_KEYS}),
    "three keys": ("sweep", SMALL | {"market.keywords": 8, "sweep": TWO_KEYS | {"epochs": [2, 3]}}),
    "mechanisms": ("sweep", SMALL | BANDIT | {"sweep": {"engine.mechanism": ["gsp", "explore_first"]}}),
    "bandit": ("run", SMALL | BANDIT),
    "bare": ("run", SMALL | {"advertisers.measure_gains": False, "output.trajectories": 0}),
}


@cache
def study(name):
    command, overrides = STUDIES[name]
    return getattr(abm, command)(None, overrides, workers=1)


def charts_in(page):
    return [json.loads(text) for text in re.findall('<script type="application/json">(.*?)</script>', page)]


def drawn(chart):
    """The rows behind a chart, or behind its first layer."""
    return chart.data if isinstance(chart.data, pd.DataFrame) else chart.layer[0].data
