"""The linear program behind one keyword's optimal plan."""

from typing import NamedTuple

import highspy
import numpy as np
from numpy.typing import ArrayLike

from abm.arrays import Floats, Ints
from abm.exploration.guards import Guards
from abm.exploration.kswap import Swaps

FIRST_GUARDS = 600  # past so many moves, the rest are added only once a solution breaks them
MAX_ROUNDS = 300
BINDING = 1e-9  # the least dual value that counts
UNSHOWN = 1e-9  # an exposure that the solver cannot tell from 0


class Problem(NamedTuple):
    """Maximise t, with `exposure ≥ t × need − lead` in the cells of the R held ranks and U used slots.

    Cells that no safe plan shows are left out, or they would hold t down for all the others.
    """

    guards: Guards
    need: Floats  # [R, U]
    lead: Floats  # [R, U]
    revenue: Floats  # [N, K], what each unit of exposure earns
    max_loss: float  # in the units of `revenue`
    alike: bool  # whether all losing ranks get one exposure
    swaps: Swaps | None  # all that a page may do, if it is restricted


class Solution(NamedTuple):
    departure: Floats  # [N, K], from the unexplored exposure
    binding: Ints  # the guards that keep a cell unshown or hold the objective down, tightest first
    revenue_binds: bool


class Solver:
    """HiGHS, kept from one keyword to the next. Its variables are the departures, then t, then any others.

    `leeway` is the share of the best t that it may give up while it looks for the least loss of revenue.
    """

    def __init__(self, tolerance: float = 1e-10, presolve: str = "off", leeway: float = 0) -> None:
        self._highs, self._tolerance = highspy.Highs(), tolerance  # type: ignore[no-untyped-call]
        self._leeway = leeway
        options: dict[str, float | str] = {"output_flag": False, "small_matrix_value": 1e-12, "presolve": presolve}
        options |= {f"{side}_feasibility_tolerance": tolerance for side in ("primal", "dual")}
        for name, value in options.items():
            self._highs.setOptionValue(name, value)

    def solve(self, problem: Problem) -> Solution | None:
        """The optimum that loses least revenue, or None if the solver fails."""
        self._state(problem)
        pressure, revenue_binds = np.zeros(len(problem.guards.ad)), False
        while True:
            if (departure := self._optimise(problem)) is None:
                return None
            found = self._highs.getSolution()
            duals = np.abs(found.row_dual)
            pressure += np.bincount(self._guarded, duals[len(duals) - len(self._guarded) :], len(pressure))
            revenue_binds |= bool(duals[0] > BINDING)
            # No safe plan raises the dual-weighted sum of the cells that hold t down. If it is 0, they all stay 0.
            holding = self._aimed[duals[self._aim_rows] > BINDING]
            if not len(holding) or (np.array(found.col_value)[holding] + self._plain[holding] > UNSHOWN).any():
                break
            self._give_up(holding)
        binding = np.argsort(-pressure, kind="stable")[: np.count_nonzero(pressure > BINDING)]
        solution = Solution(departure, binding, revenue_binds)
        if solution.revenue_binds:  # then every optimum loses the same
            return solution
        level = self._cells.max() + 1
        self._highs.changeColBounds(level, found.col_value[level] * (1 - self._leeway), np.inf)
        self._highs.changeColsCost(level + 1, np.arange(level + 1, dtype=np.int32), np.append(self._loss, 0))
        cheapest = self._optimise(problem)
        return None if cheapest is None else solution._replace(departure=cheapest)

    def _state(self, problem: Problem) -> None:
        (ranked, used), swaps = problem.need.shape, problem.swaps
        rows = min(ranked, used + 1) if problem.alike else ranked
        own = np.arange(rows * used).reshape(rows, used)
        row_of_rank = np.minimum(np.arange(ranked), rows - 1)
        self._cells, ranks_in_row, level = own[row_of_rank], np.bincount(row_of_rank), own.size
        plain = np.eye(ranked, used)
        self._plain, self._unshown = plain[:rows].ravel(), np.zeros(level, dtype=bool)

        extra = 0 if swaps is None else swaps.distance.max(initial=0) + 1
        cost, lower, upper = np.zeros((3, level + 1 + extra))
        cost[level], lower[:level], upper[level:] = -1, -self._plain, np.inf
        if swaps is None:
            upper[:level] = 1 + lower[:level]
        else:
            upper[own[swaps.lower, swaps.upper]] = 1
            upper[own[swaps.upper[swaps.lower < used], swaps.lower[swaps.lower < used]]] = 1
        nothing = np.empty(0, np.int32)
        self._highs.clearModel()
        self._highs.addCols(len(cost), cost, lower, upper, 0, nothing, nothing, np.empty(0))

        self._loss = -np.bincount(self._cells.ravel(), problem.revenue[:ranked, :used].ravel())
        self._add(own.reshape(1, -1), self._loss, -np.inf, problem.max_loss)
        self._add(own.T, ranks_in_row, 0, 0)
        self._add(own, 1, -np.inf, np.arange(rows) >= used)
        aimed = slice(rows if np.ptp(problem.need) == np.ptp(problem.lead) == 0 else ranked)
        cells, need = self._cells[aimed].ravel(), problem.need[aimed].ravel()
        self._aimed, self._aim_rows = cells, self._highs.getNumRow() + np.arange(len(cells))
        self._add(
            np.column_stack([cells, np.full_like(cells, level)]), np.column_stack([-np.ones_like(need), need]),
            -np.inf, (plain + problem.lead)[aimed].ravel(),
        )  # fmt: skip
        if swaps is not None:
            self._restrict(swaps, own, ranks_in_row, level + 1 + np.arange(extra))
            self._give_up(np.flatnonzero(self._plain + upper[:level] == 0))

        guards = problem.guards
        self._guarded = np.empty(0, np.int64)
        ctr = (guards.low + guards.high) / 2
        self._guard(guards, np.argsort(guards.slack(ctr))[:FIRST_GUARDS], ctr)

    def _give_up(self, cells: Ints) -> None:
        """Stop aiming at cells that cannot be shown, and keep rounding from showing them."""
        dropped = np.isin(self._aimed, cells)
        for row in self._aim_rows[dropped].tolist():
            self._highs.changeRowBounds(row, -np.inf, np.inf)
        self._aimed, self._aim_rows = self._aimed[~dropped], self._aim_rows[~dropped]
        self._unshown[cells] = True
        for cell in cells.tolist():
            self._highs.changeColBounds(cell, 0, 0)

    def _restrict(self, swaps: Swaps, own: Ints, ranks_in_row: Ints, distance_shares: Ints) -> None:
        """A query takes one distance, and an ad on it is swapped up or down but not both."""
        upper, lower = swaps.upper, swaps.lower
        winners, raised = lower < own.shape[1], own[lower, upper]
        self._add(np.column_stack([raised[winners], own[upper[winners], lower[winners]]]), [1, -1], 0, 0)
        rival, size = np.append(raised, 0)[swaps.rival], len(upper)
        weights = np.column_stack([ranks_in_row[lower], swaps.rival < size, -np.ones(size)])
        self._add(np.column_stack([raised, rival, distance_shares[swaps.distance]]), weights, -np.inf, 0)
        self._add(distance_shares[None], 1, -np.inf, 1)

    def _guard(self, guards: Guards, chosen: Ints, ctr: Floats) -> None:
        """Add some moves, each under the CTRs given for it. Ranks that nobody holds are not explored."""
        (ranked, used), rows, ctr = self._cells.shape, guards.take(chosen), ctr[chosen]
        target, origin = (self._cells.take(ranks, axis=0, mode="clip") for ranks in (rows.target, rows.origin))
        after, before = rows.after * (rows.target < ranked), rows.before * (rows.origin < ranked)
        same = target[:, 0] == origin[:, 0]
        margins = (after - same * before, ~same * -before)
        weights = np.hstack([margin[:, None] * ctr[:, :used] for margin in margins])
        self._add(np.hstack([target, origin]), weights, -np.inf, rows.slack(ctr))
        self._guarded = np.append(self._guarded, chosen)

    def _optimise(self, problem: Problem) -> Floats | None:
        guards, (ranked, used) = problem.guards, self._cells.shape
        departure = np.zeros(problem.revenue.shape)
        complete = len(guards.ad) <= FIRST_GUARDS and (guards.low == guards.high).all()
        for _ in range(MAX_ROUNDS):
            self._highs.run()
            if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
                return None
            departure[:ranked, :used] = np.array(self._highs.getSolution().col_value)[self._cells]
            departure[:ranked, :used][self._unshown[self._cells]] = 0
            if complete:
                return departure
            ctr, rise, slack = guards.worst_case(departure)
            if not len(broken := np.flatnonzero(rise - slack > 1.5 * self._tolerance)):
                return departure
            self._guard(guards, broken[np.argsort((slack - rise)[broken])[:FIRST_GUARDS]], ctr)
        return None

    def _add(self, columns: Ints, weights: ArrayLike, lower: float, upper: ArrayLike) -> None:
        """A row for each row of `columns`."""
        count, entries = len(columns), np.zeros(columns.shape) + np.asarray(weights)
        kept = entries != 0
        sizes = kept.sum(axis=1, dtype=np.int32)
        self._highs.addRows(
            count, np.full(count, float(lower)), np.zeros(count) + np.asarray(upper), int(sizes.sum()),
            sizes.cumsum(dtype=np.int32) - sizes, columns[kept].astype(np.int32), entries[kept],
        )  # fmt: skip
