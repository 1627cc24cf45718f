"""Roughly how long an audit would take, known before it starts. The same size always gets the same answer."""

import math

import numpy as np

from abm.arrays import Floats
from abm.bandits.rules import Rule
from abm.bandits.trials import MAX_CELLS, RANDOM_REALISATIONS, Tree, profiles_of
from abm.errors import InputError

MAX_SECONDS = 600
PROBES = 8  # trials whose cells are counted

# Seconds on one ordinary core.
ROUND_OVERHEAD = 40e-6  # of one round of one replay, for any number of realisations
LOOK_UP = 60e-9  # of one round of one realisation, in a tree
BUILT_IN_CALL = 0.5e-6
OWN_CALL = 10e-6


def check_enumerable(rule: Rule, grid: Floats, own: bool) -> None:
    """Refuse, with the cost, a size that cannot be enumerated."""
    # Logarithms to base 2, since these counts outgrow floats.
    trials = math.log2(rule.ads) + (rule.ads - 1) * math.log2(len(grid))
    histories = rule.slots * (rule.rounds - 1)

    def seconds(cells: int) -> float:
        calls = math.log2((3 * len(grid) + 1) * (OWN_CALL if own else BUILT_IN_CALL)) + histories
        rounds = math.log2(_replays(rule, grid) * rule.rounds)
        parts = [calls, rounds + math.log2(ROUND_OVERHEAD), rounds + math.log2(LOOK_UP) + cells]
        return trials + float(np.logaddexp2.reduce(parts))

    def fits(cells: int) -> bool:
        return cells <= MAX_CELLS and seconds(cells) <= math.log2(MAX_SECONDS)

    cells, rng = histories, np.random.default_rng(0)
    for probe in range(PROBES):
        if fits(cells):
            ad = probe % rule.ads
            tree = Tree(rule, profiles_of(ad, rng.choice(grid, rule.ads), grid)[: len(grid)])
            cells = max(cells, int(tree.cells_that_matter(ad).sum()))
    if not fits(cells):
        raise InputError(
            f"{rule.ads} ads, {rule.slots} slots, {rule.rounds} rounds and {len(grid)} bids are too many to "
            f"enumerate: {_about(trials + math.log2(len(grid)) + cells)} games or more, taking about "
            f"{_about(seconds(cells))} seconds, with {_about(cells)} realisations in memory at once. "
            f"The limits are {MAX_SECONDS} seconds and {2**MAX_CELLS:,} realisations. Use a smaller size, "
            "or search at random with --search 100."
        )


def check_searchable(rule: Rule, grid: Floats, own: bool, trials: int) -> None:
    """Refuse, with the cost, a random search that is too long."""
    history = 1 + rule.rounds * rule.slots * (1 if own else rule.ads) / 50  # each call reads all of it
    call = (OWN_CALL if own else BUILT_IN_CALL) * history
    each = _replays(rule, grid) * rule.rounds * (ROUND_OVERHEAD + RANDOM_REALISATIONS * call)
    if trials * each > MAX_SECONDS:
        fewer = f"--search {int(MAX_SECONDS / each)} or " if each <= MAX_SECONDS else ""
        raise InputError(
            f"A random search of {trials:,} such trials would take about {trials * each:,.0f} seconds, "
            f"and the limit is {MAX_SECONDS}. Use {fewer}fewer ads, slots or rounds."
        )


def _replays(rule: Rule, grid: Floats) -> int:
    """In one trial: four for each bid, one for each flipped click, and one for each pair of bids."""
    return len(grid) * (4 + (rule.rounds - 1) * rule.slots) + math.comb(len(grid), 2)


def _about(log2: float) -> str:
    return f"{2**log2:,.0f}" if log2 < 30 else f"10^{log2 * math.log10(2):.0f}"
