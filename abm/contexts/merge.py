"""One menu from C: the bids at which an ad's rank changes in some context, sorted, with running sums."""

from typing import NamedTuple

import numpy as np

from abm.arrays import Bools, Floats, Ints
from abm.auction.ranges import Ranges
from abm.auction.tolerance import TOLERANCE
from abm.compiled import kernel


class Steps(NamedTuple):
    """The S steps of M ads, from the highest bid down. Option s lies just above step s, option S below all."""

    low: Floats  # [M, S + 1], each option's range of bids
    high: Floats
    reachable: Bools
    current: Ints  # [M]
    upper: Ints  # [M, S], the options that a step parts, as indices into the contexts' flattened menus
    lower: Ints
    probability: Floats  # [M, S], of the step's context

    def totals(self, amounts: Floats, held: Floats) -> Floats:
        """[M, S + 1]: the expectation of `amounts` [M × C, R] at each option, which is `held` at the current one."""
        return _totals(amounts.ravel(), held, self.current, self.upper, self.lower, self.probability)


def merge(ranges: Ranges, probabilities: Floats, bids: Floats) -> Steps:
    """From the options of M ads in C contexts each, `probabilities` [M, C] and the bids [M] held now."""
    keys, upper, lower = _list_steps(ranges.low, ranges.exists, ranges.current, bids, probabilities.shape[1])
    return Steps(*_in_order(np.argsort(keys, axis=1), keys, upper, lower, probabilities, bids))


@kernel
def _list_steps(low: Floats, exists: Bools, current: Ints, bids: Floats, contexts: int) -> tuple[Floats, Ints, Ints]:
    """Each step's bid, negated to sort downward. A step that a context lacks is at 0 and parts nothing."""
    options = low.shape[1]
    shape = (len(bids), contexts * (options - 1))
    keys, upper, lower = np.zeros(shape), np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    for row, bid in enumerate(bids):
        # The ranking has settled ties: a step not yet climbed sorts above the bid, whatever rounding says.
        step, over_bid = 0, np.nextafter(bid, np.inf)
        for source in range(row * contexts, (row + 1) * contexts):
            above = 0
            for option in range(1, options):
                if exists[source, option]:
                    needed, climbed = low[source, above], above >= current[source]
                    keys[row, step] = -min(needed, bid) if climbed else -max(needed, over_bid)
                    upper[row, step], lower[row, step] = source * options + above, source * options + option
                    step, above = step + 1, option
    return keys, upper, lower


@kernel
def _in_order(
    order: Ints, keys: Floats, upper: Ints, lower: Ints, probabilities: Floats, bids: Floats
) -> tuple[Floats, Floats, Bools, Ints, Ints, Ints, Floats]:
    rows, steps = order.shape
    options = steps // probabilities.shape[1] + 1
    low, high = np.zeros((rows, steps + 1)), np.full((rows, steps + 1), np.inf)
    reachable, current = np.empty((rows, steps + 1), np.bool_), np.zeros(rows, np.int64)
    sorted_upper, sorted_lower, probability = np.empty_like(upper), np.empty_like(lower), np.empty_like(keys)
    flat = probabilities.ravel()
    for row in range(rows):
        for place in range(steps):
            step = order[row, place]
            low[row, place] = high[row, place + 1] = abs(keys[row, step])
            sorted_upper[row, place], sorted_lower[row, place] = upper[row, step], lower[row, step]
            probability[row, place] = flat[upper[row, step] // options]
            current[row] += low[row, place] > bids[row]
        for option in range(steps + 1):
            reachable[row, option] = low[row, option] < high[row, option] * (1 - 2 * TOLERANCE)
        reachable[row, current[row]] = True
    return low, high, reachable, current, sorted_upper, sorted_lower, probability


@kernel
def _totals(amounts: Floats, held: Floats, current: Ints, upper: Ints, lower: Ints, probability: Floats) -> Floats:
    """Summed outward from the current option, so that rounding is least where gains are decided."""
    rows, steps = upper.shape
    totals = np.empty((rows, steps + 1))
    for row in range(rows):
        totals[row, current[row]] = held[row]
        for step in range(current[row] - 1, -1, -1):
            rise = amounts[upper[row, step]] - amounts[lower[row, step]]
            totals[row, step] = totals[row, step + 1] + probability[row, step] * rise
        for step in range(current[row], steps):
            rise = amounts[upper[row, step]] - amounts[lower[row, step]]
            totals[row, step + 1] = max(totals[row, step] - probability[row, step] * rise, 0.0)
    return totals
