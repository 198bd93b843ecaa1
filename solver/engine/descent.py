"""Block SMO with shrinking: solve a block of the worst violators, update the gradient for what moved, and repeat."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Floats
from solver.compiled import compiled, inner
from solver.engine.active import Active, activate_all, choose, make_active, measure_gap, refresh, shrink
from solver.engine.block import make_block, solve_block
from solver.engine.columns import add_columns, add_product, copy_block, fill, gather, load_columns, make_cache
from solver.engine.panels import pack
from solver.engine.problem import Problem
from solver.engine.rows import Rows
from solver.engine.simd import panel_lanes, precision
from solver.engine.system import aligned, round_up
from solver.engine.team import Team, carry_on


class Plan(NamedTuple):
    tol: float
    most_steps: int
    cost: float  # of one kernel value, in multiplications
    smallest_block: int
    largest_block: int
    polish: int  # steps past tol, in a problem that is one block
    tune: Floats


@compiled
def descend(
    team: Team,
    rows: Rows,
    problem: Problem,
    plan: Plan,
    beta: Floats,
    known: Floats,
    gradient: Floats,
    room: NDArray[Any],
) -> tuple[int, float]:
    """Improve `beta` until the gap is under tol. `gradient` is that at `known`, and both end up at the new `beta`.

    Columns are cached in `room` unless it is empty. Returns the steps taken, and the sum of the squares of all changes,
    to which the rounding error of the gradient is proportional.
    """
    count, tune = len(beta), plan.tune
    active = make_active(round_up(count, panel_lanes(room)))
    cache = make_cache(rows, problem.row, room)
    largest = min(plan.largest_block, count)
    matrix = aligned(largest * round_up(largest, panel_lanes(room)), room)
    chosen, heap, counting = np.empty(largest, np.int64), np.empty(largest + 1), np.arange(largest)
    slopes, change = np.empty(largest), np.empty(largest)
    steps = rounds = kept = 0
    size, travelled, going = min(plan.smallest_block, largest), 0.0, True
    while True:
        travelled += _catch_up(team, rows, problem, plan.cost, active, beta, known, gradient)
        activate_all(active, problem, beta, gradient)
        gap = measure_gap(active)
        if not (going and gap >= plan.tol):
            return steps, travelled
        # Variables that are shrunk away come back each time that the gap has fallen this far.
        goal, kept = plan.tol if len(room) or count <= size else max(plan.tol, gap * tune[0]), 0
        while going and gap >= goal:
            if not len(room) and active.ends[2] > size and rounds > 0:
                shrink(active, chosen[:kept], gap * tune[1])
            rounds += 1
            positions = chosen[: choose(active, chosen[:size], kept, heap)]
            variables, stride = gather(active.variable, positions), round_up(len(positions), panel_lanes(room))
            block_rows = gather(active.row, positions)
            if len(room):
                values = load_columns(team, rows, cache, variables, rounds) * count
                copy_block(cache, variables, matrix, stride)
            else:
                values = stride * stride
                fill(team, rows, block_rows, pack(rows, block_rows), matrix, counting)
            for own, position in enumerate(positions):
                group = 2 * (position >= active.ends[1])
                middle = (active.extremes[group] + active.extremes[group + 1]) / 2
                slopes[own] = active.gradient[position] - (middle if np.isfinite(middle) else 0.0)
            block = make_block(problem, variables, beta, slopes, matrix, stride)
            whole = len(positions) == active.ends[2]
            aim = max(goal * tune[7], gap * (1e4 * precision(room) if whole else tune[2]))
            taken = solve_block(block, aim, min(100 * stride, plan.most_steps - steps))
            if whole and plan.polish:
                taken += solve_block(block, aim * 1e-7, min(plan.polish, plan.most_steps - steps - taken))

            moved = free = 0
            for own, position in enumerate(positions):
                variable, difference = variables[own], block.beta[own] - beta[variables[own]]
                if difference:
                    beta[variable] = block.beta[own]
                    refresh(active, problem, beta, position)
                    active.gradient[position] += problem.ridge[variable] * difference
                    variables[moved], block_rows[moved], change[moved] = variable, block_rows[own], difference
                    moved, travelled = moved + 1, travelled + difference**2
                if active.ups[position] == active.downs[position]:
                    chosen[free], free = position, free + 1
            if len(room):
                add_columns(cache, variables[:moved], change, active.gradient)
            else:
                in_play = active.row[: active.ends[2]]
                add_product(team, rows, plan.cost, in_play, block_rows[:moved], change[:moved], active.gradient)
                tune[9] += len(in_play) * round_up(moved, 64)
            tune[8] += 1
            tune[10] += values
            tune[11] += taken * stride

            if free > size * tune[3]:
                size = min(round_up(int(size * tune[4]), 64), largest)
            kept = min(free, int(size * tune[5]))
            for own in range(kept):
                chosen[own] = chosen[free - kept + own]
            steps, gap = steps + taken, measure_gap(active)
            work = plan.cost * values + 10 * taken * stride + 20 * active.ends[2]
            going = carry_on(team, work, gap) and moved > 0 and steps < plan.most_steps


@inner
def _catch_up(
    team: Team, rows: Rows, problem: Problem, cost: float, active: Active, beta: Floats, known: Floats, gradient: Floats
) -> float:
    """Bring `gradient` from `known` to `beta`. The active variables' is already there."""
    count = len(beta)
    moved, change, behind = np.empty(count, np.int64), np.empty(count), np.empty(count, np.int64)
    n_moved = n_behind = position = 0
    travelled = 0.0
    for variable in range(count):
        difference, known[variable] = beta[variable] - known[variable], beta[variable]
        if difference:
            moved[n_moved], change[n_moved] = problem.row[variable], difference
            n_moved, travelled = n_moved + 1, travelled + difference**2
        if position < active.ends[2] and active.variable[position] == variable:
            gradient[variable], position = active.gradient[position], position + 1
        else:
            gradient[variable] += problem.ridge[variable] * difference
            behind[n_behind], n_behind = variable, n_behind + 1
    sums = np.zeros(n_behind)
    add_product(team, rows, cost, gather(problem.row, behind[:n_behind]), moved[:n_moved], change[:n_moved], sums)
    for own in range(n_behind):
        gradient[behind[own]] += sums[own]
    return travelled
