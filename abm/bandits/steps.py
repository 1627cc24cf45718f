"""How an ad's slot changes with its own bid, and the payment that follows from it."""

from typing import NamedTuple

import numpy as np

from abm.arrays import Floats, Ints
from abm.compiled import kernel


class Steps(NamedTuple):
    """For A ads in each of G games: above `bids[..., s]` the ad holds `slots[..., s]`, up to the next step.

    The bids never fall along the last axis; infinity marks a step that no bid reaches. Below the first
    step the ad is not shown.
    """

    bids: Floats  # [G, A, S]
    slots: Ints  # [G, A, S]

    def payment(self, worth: Floats, bids: Floats, held: Ints) -> Floats:
        """[G, A]: b·W(b) − ∫₀ᵇ W, for ads that hold the slots `held`, where slots are worth W [G, A, K]."""
        return _payment(self.bids, self.slots, np.broadcast_to(worth, (*held.shape, worth.shape[-1])), bids, held)


def rank(scores: Floats) -> Ints:
    """The ads, best first. Scores equal to 12 digits tie, and a tie goes to the lowest index."""
    bits = np.ascontiguousarray(scores).view(np.int64)  # ordered as the scores are, none being negative
    return np.argsort(-((bits + 2**11) >> 12), axis=-1, kind="stable")


def ranked_steps(bids: Floats, quality: Floats, ads: Ints, slots: int) -> Steps:
    """The steps of the `ads` [G, A], when `slots` slots go to the highest bid × quality."""
    likely_order = np.argsort(-(bids[:8] * quality[:8]).sum(axis=0))  # saves sorting, where the games are alike
    return Steps(*_ranked_steps(bids, quality, ads, slots, likely_order))


@kernel
def _payment(starts: Floats, slots: Ints, worth: Floats, bids: Floats, held: Ints) -> Floats:
    """Each rise in worth costs the bid that earns it. One earned on a tie costs the bid itself."""
    payments = np.zeros(held.shape)
    for game in range(held.shape[0]):
        for ad in range(held.shape[1]):
            level, total = 0.0, 0.0
            for step in range(starts.shape[2] + 1):
                passed = step < starts.shape[2] and starts[game, ad, step] < bids[game, ad]
                slot = slots[game, ad, step] if passed else held[game, ad]
                reached = worth[game, ad, slot] if slot < worth.shape[2] else 0.0
                total += (starts[game, ad, step] if passed else bids[game, ad]) * (reached - level)
                level = reached
                if not passed:
                    break
            if held[game, ad] < worth.shape[2]:  # an ad that is never shown owes nothing, rounding or not
                payments[game, ad] = total
    return payments


@kernel
def _ranked_steps(bids: Floats, quality: Floats, chosen: Ints, slots: int, order: Ints) -> tuple[Floats, Ints]:
    games, ads = quality.shape
    starts = np.empty((games, chosen.shape[1], slots))
    held = np.empty(starts.shape, np.int64)
    scores, leaders = np.empty(slots + 2), np.empty(slots + 2, np.int64)
    for game in range(games):
        # Where ads run out, the last slot is contested by a rival of score 0 that loses ties.
        for place in range(slots + 1):
            scores[place], leaders[place] = -1.0, ads
        for ad in order:
            score, place = bids[game, ad] * quality[game, ad], slots + 1
            while place > 0 and (scores[place - 1] < score or (scores[place - 1] == score and leaders[place - 1] > ad)):
                scores[place], leaders[place] = scores[place - 1], leaders[place - 1]
                place -= 1
            scores[place], leaders[place] = score, ad
        for column in range(chosen.shape[1]):
            ad, place = chosen[game, column], 0
            for slot in range(slots):
                place += leaders[place] == ad
                if quality[game, ad] > 0:
                    start = max(scores[place], 0.0) / quality[game, ad]
                else:  # no bid lifts it past anybody, but for a rival of score 0 with a higher index
                    start = 0.0 if scores[place] <= 0 and ad < leaders[place] else np.inf
                starts[game, column, slots - 1 - slot], held[game, column, slots - 1 - slot] = start, slot
                place += 1
    return starts, held
