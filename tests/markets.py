"""Markets and short cuts that many tests share."""

import numpy as np

import abm

EXAMPLE_1 = {"values": [10, 5, 2], "bids": [10, 5, 2], "ctr": [[0.2, 0.1]] * 3}

# Ads by slots: more ads than slots, as many, fewer, and a single slot or ad.
SHAPES = [(10, 5), (4, 3), (4, 4), (2, 4), (5, 1), (1, 1)]


def typed(market, epochs=3, **tables):
    """A scenario on a market typed in, ranked by bid."""
    engine = {"ranking": "bid"} | tables.pop("engine", {})
    return {"epochs": epochs, "queries": 1000, "market": market, "engine": engine, **tables}


def drawn(shape=(10, 5), keywords=60, epochs=3, seed=1, **tables):
    market = {"advertisers": shape[0], "slots": shape[1], "keywords": keywords} | tables.pop("market", {})
    return {"seed": seed, "epochs": epochs, "queries": 1000, "market": market, **tables}


def model(scenario, overrides=None):
    """The first block's model, at epoch 0."""
    return next(abm.models(scenario, overrides))


def column(result, name, epoch=0):
    """One column of the trajectories at one epoch, for a single keyword."""
    return np.asarray(result.bids.loc[result.bids["epoch"] == epoch, name], dtype=float)
