"""Block SMO with shrinking: solve a block of the worst violators, update the gradient for what moved, and repeat."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Floats, Ints
from solver.compiled import compiled, leaf
from solver.engine.active import Active, activate_all, choose, make_active, measure_gap, refresh
from solver.engine.block import make_block, solve_block
from solver.engine.columns import add_columns, add_product, copy_block, fill, gather, load_columns, make_cache
from solver.engine.panels import pack
from solver.engine.problem import Problem
from solver.engine.rows import Rows
from solver.engine.shrinking import catch_up, make_ledger, mark_all_but_a_sample, mark_quiet, set_aside
from solver.engine.simd import panel_lanes, precision
from solver.engine.system import aligned, round_up, whole_number
from solver.engine.team import Team, carry_on

_STAGE_FALL = 0.03  # of the gap, after which the variables that were set aside come back
_BLOCK_FALL = 0.1
_LEAST_SET_ASIDE = 0.15
# A large cold start begins on a sample: most of the first moves are later undone, and every row would pay for them.
_ROWS_FOR_A_SAMPLE = 6_000
_SAMPLE_STRIDE = 4
_SAMPLE_FALL = 0.25


class Plan(NamedTuple):
    tol: float
    most_steps: int
    cost: float  # of one kernel value, in multiplications
    smallest_block: int
    largest_block: int  # a block grows while most of its variables end up free
    polish: int  # steps past tol, in a problem that is one block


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
    count, width, cached = len(beta), panel_lanes(room), len(room) > 0
    active, ledger, cache = make_active(round_up(count, width)), make_ledger(known), make_cache(rows, problem.row, room)
    largest = min(plan.largest_block, count)
    matrix = aligned(largest * round_up(largest, width), room)
    chosen, heap, counting = np.empty(largest, np.int64), np.empty(largest + 1), np.arange(largest)
    slopes, change = np.empty(largest), np.empty(largest)
    size, steps, rounds, travelled, going = min(plan.smallest_block, largest), 0, whole_number(0), 0.0, True
    while True:
        travelled += catch_up(team, rows, problem, plan.cost, active, ledger, beta, gradient)
        activate_all(active, problem, beta, gradient)
        gap = measure_gap(active)
        if not (going and gap >= plan.tol):
            return steps, travelled
        goal, kept = gap * _STAGE_FALL, whole_number(0)
        if cached or count <= size or goal < 8 * plan.tol:
            goal = plan.tol
        if count > _ROWS_FOR_A_SAMPLE and not (cached or rounds or travelled):
            mark_all_but_a_sample(active, _SAMPLE_STRIDE)
            set_aside(active, ledger, beta, gradient, chosen[:0])
            goal, gap, rounds = max(plan.tol, gap * _SAMPLE_FALL), measure_gap(active), 1
        while going and gap >= goal:
            if not cached and active.ends[2] > size and mark_quiet(active) > _LEAST_SET_ASIDE * active.ends[2]:
                set_aside(active, ledger, beta, gradient, chosen[:kept])
            rounds += 1
            positions = chosen[: choose(active, chosen[:size], kept, heap)]
            variables, block_rows = gather(active.variable, positions), gather(active.row, positions)
            stride = round_up(len(positions), width)
            if cached:
                values = load_columns(team, rows, cache, variables, rounds) * count
                copy_block(cache, variables, matrix, stride)
            else:
                values = stride * stride
                fill(team, rows, block_rows, pack(rows, block_rows, room), matrix, counting)
            _centre_slopes(active, positions, slopes)
            block = make_block(problem, variables, beta, slopes, matrix, stride)
            whole = len(positions) == active.ends[2]
            aim = max(goal / 2, gap * (1e4 * precision(room) if whole else _BLOCK_FALL))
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
            if cached:
                add_columns(cache, variables[:moved], change, active.gradient)
            else:
                in_play = active.row[: active.ends[2]]
                add_product(team, rows, plan.cost, in_play, block_rows[:moved], change[:moved], active.gradient)

            if 2 * free > size:
                size = min(round_up(size * 3 // 2, 64), largest)
            kept = min(free, size // 2)  # the newest free variables stay for the next block
            for own in range(kept):
                chosen[own] = chosen[free - kept + own]
            steps, gap = steps + taken, measure_gap(active)
            work = plan.cost * values + 10 * taken * stride + 20 * active.ends[2]
            going = carry_on(team, work, gap) and moved > 0 and steps < plan.most_steps


@leaf
def _centre_slopes(active: Active, positions: Ints, slopes: Floats) -> None:
    for own, position in enumerate(positions):
        group = 2 * (position >= active.ends[1])
        middle = (active.extremes[group] + active.extremes[group + 1]) / 2
        slopes[own] = active.gradient[position] - (middle if np.isfinite(middle) else 0.0)
