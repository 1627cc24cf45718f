"""One GSP keyword in exact fractions. It is slow, plain, and shares nothing with abm."""

from dataclasses import dataclass
from fractions import Fraction
from math import inf

TOLERANCE, TICK = Fraction(1, 10**9), Fraction(1, 100)


def swap_pages(slots, ranked, planned_for, rate, k):
    """Every page of Algorithm 1 at distance k, with its probability."""

    def possible(slot):
        return slot >= 0 and slot + k < min(ranked, planned_for)

    pages = [(list(range(slots)), Fraction(1))]
    for slot in filter(possible, range(slots - k + 1)):
        chance = rate / (1 - rate * possible(slot - k))
        partners = [slot + k] if slot + k < slots else range(slots, planned_for)
        before, pages = pages, []
        for page, probability in before:
            swapped = probability * chance * (page[slot] == slot)
            pages.append((page, probability - swapped))
            for partner in partners if swapped else []:
                trade = {slot: partner, partner: slot} if partner < ranked else {}
                pages.append(([trade.get(rank, rank) for rank in page], swapped / len(partners)))
    return pages


@dataclass
class Option:
    rank: float
    low: Fraction
    high: float
    own: bool
    charged: Fraction = 0  # clicks at `price`
    free: Fraction = 0  # clicks at the floor
    price: Fraction = 0
    payoff: Fraction = 0


class Keyword:
    """Takes a scenario whose market is typed in, with bids, and whose numbers are fractions."""

    def __init__(self, scenario):
        self.market, self.advertisers = scenario["market"], scenario["advertisers"]
        self.exploration, self.reserve = scenario["exploration"], scenario["engine"]["reserve"]
        self.values, self.bids = self.market["values"], list(self.market["bids"])
        self.ads, self.slots = range(len(self.bids)), len(self.market["ctr"][0])
        self.weights = [(sum(row) / self.slots) ** scenario["engine"]["ranking"] for row in self.market["estimates"]]
        self.order = sorted(self.ads, key=self.score, reverse=True)
        self.planned_for, self.changes = len(self.ranking), 0
        self.exposures = {ranked + 1: self.exposure(ranked + 1) for ranked in self.ads}

    def score(self, ad):
        return self.weights[ad] * self.bids[ad]

    @property
    def ranking(self):
        return [ad for ad in self.order if self.score(ad) >= self.reserve]

    def beliefs(self, ad):
        return self.market["estimates" if self.advertisers["information"][ad] == "informed" else "ctr"][ad]

    def exposure(self, ranked):
        """The charged exposure by rank and slot, and the free exposure of any rank by slot."""
        policy, rate, distances = (self.exploration[key] for key in ("policy", "rate", "distances"))
        shuffled = rate * (policy == "uniform")
        pages = [(range(self.slots), 1 - shuffled)]
        if policy == "kswap":
            pages = [
                (page, probability / len(distances))
                for k in distances
                for page, probability in swap_pages(self.slots, ranked, self.planned_for, rate, k)
            ]
        slots = range(self.slots)
        charged = [[sum(p for page, p in pages if page[slot] == rank) for slot in slots] for rank in range(ranked)]
        return charged, [shuffled / ranked * (slot < ranked) for slot in slots]

    def options(self, ad, ctr):
        ranking, value, floor = self.ranking, self.values[ad], self.reserve / self.weights[ad]
        ends = [inf, *(self.score(rival) / self.weights[ad] for rival in ranking if rival != ad), floor]
        exposure, free_exposure = self.exposures[len(ends) - 1]
        options = []
        for rank, shown in enumerate(exposure):
            own = ranking[rank : rank + 1] == [ad]
            if rank > self.slots and shown == exposure[rank - 1]:
                options[-1].low, options[-1].own = ends[rank + 1], own or options[-1].own
                continue
            charged, free = (sum(p * c for p, c in zip(row, ctr, strict=True)) for row in (shown, free_exposure))
            price = ends[rank + 1] if rank < self.slots else floor
            payoff = charged * (value - price) + free * (value - floor)
            options.append(Option(rank, ends[rank + 1], ends[rank], own, charged, free, price, payoff))
        return options + [Option(inf, 0, floor, ad not in ranking)] * bool(self.reserve)

    def best(self, ad, ctr, *, only_lower=False):
        """Its options, its own, the best, and the gain from taking that."""
        options, negligible = self.options(ad, ctr), TOLERANCE * self.values[ad] * ctr[0]
        own = next(option for option in options if option.own)
        allowed = [
            option
            for option in options[options.index(own) * only_lower :]
            if option.own or option.low < option.high * (1 - 2 * TOLERANCE)
        ]
        most = max(option.payoff for option in allowed)
        good = [option for option in allowed if option.payoff >= most - negligible]
        best = next((one for one in good if one.charged + one.free or one.low <= self.values[ad]), good[-1])
        return options, own, best, (most - own.payoff) * (most - own.payoff > negligible)

    def bid(self, ad):
        strategy, value, fee = self.advertisers["strategy"][ad], self.values[ad], self.advertisers["bid_change_fee"]
        if strategy == "truthful":
            return value
        options, _, best, gain = self.best(ad, self.beliefs(ad), only_lower=strategy == "restricted_balanced")
        if strategy == "hold" or (gain <= fee and (fee or strategy == "best_response")):
            return self.bids[ad]
        floor, above = self.reserve / self.weights[ad], options[options.index(best) - 1]
        if best.rank == 0:
            balanced = (best.price + value) / 2
        elif best.payoff > 0 and above.charged:
            balanced = min(max(value - (best.payoff - above.free * (value - floor)) / above.charged, 0), value)
        else:
            balanced = value
        no_rival_below = (best.rank >= self.slots and best is options[-1 - bool(self.reserve)]) or best.rank == inf
        over_low = balanced > best.low * (1 + TOLERANCE) or (no_rival_below and balanced >= best.low)
        if strategy != "best_response" or (over_low and balanced < best.high * (1 - TOLERANCE)):
            return balanced
        top = min(best.high, value)
        if best.high == inf and top <= best.low:
            return best.low * (1 + TICK)
        return (best.low + (top if top > best.low or not value + best.low else best.high)) / 2

    def moves(self, ads):
        wanted = {ad: Fraction(self.bid(ad)) for ad in ads}
        return {ad: bid for ad, bid in wanted.items() if abs(bid - self.bids[ad]) > TOLERANCE * self.bids[ad]}

    def step(self):
        for turn in [[ad] for ad in self.ads] if self.advertisers["update"] == "fixed" else [self.ads]:
            for ad, bid in self.moves(turn).items():
                self.bids[ad], self.changes = bid, self.changes + 1
            self.order.sort(key=self.score, reverse=True)

    def standing(self, ad):
        """Its bid, rank (0 for none), price, payoff, gain, true gain and envy."""
        options, own, _, gain = self.best(ad, self.beliefs(ad))
        _, true, _, true_gain = self.best(ad, self.market["ctr"][ad])
        paid = [*map(self.score, self.ranking[1 : self.slots + 1]), *[self.reserve] * len(self.ads)]
        envy = -own.payoff + max(
            one.payoff + (one.charged * (one.price - paid[one.rank] / self.weights[ad]) if one.rank < own.rank else 0)
            for one in options
        )
        rank = self.ranking.index(ad) + 1 if ad in self.ranking else 0
        return [self.bids[ad], rank, own.price, true.payoff, gain, true_gain, envy]
