"""Solving the dual problem to a gap that is true in float64.

The descent runs in float32 where that is likely to do. Its rounding errors are bounded row by row, and every gradient
that could set the gap within that bound is computed again in float64. If the true gap is too wide the descent goes on
from the mended gradients, and if that does not help it goes on in float64.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from solver.arrays import Floats
from solver.engine import team as teams
from solver.engine.descent import Plan, descend
from solver.engine.panels import pack
from solver.engine.problem import Problem, Standing, assess, doubtful
from solver.engine.product import Product
from solver.engine.rows import Rows
from solver.engine.simd import TAGS
from solver.engine.team import Team
from solver.errors import SolverError
from solver.progress import Gauge
from solver.space import Space
from solver.spec import Spec
from solver.threads import allowance, helpers

ROUNDING = {np.float32: 2.0**-24, np.float64: 2.0**-53}
SMALL = 256  # variables, up to which float64 is quicker than float32 and its check
_MOST_FLOAT32_ERROR = 2e-3  # of one variable at its bound, in the gradient
_DEVIATIONS = 3
_WORK_FOR_A_TEAM = 30_000  # variables × cost
_COST_FOR_A_CACHE = 100
_BLOCK_SIZES = 256, TAGS
_CACHED_BLOCK_SIZES = 128, 128  # every variable in a block costs a whole column


@dataclass(frozen=True)
class Point:
    beta: Floats
    gradient: Floats
    standing: Standing
    steps: int
    near_optimal: bool = False  # by its duality gap, whatever its KKT gap


@dataclass(frozen=True)
class Effort:
    """What one problem may spend, and whom it tells."""

    most_steps: int
    memory_bytes: float
    gauge: Gauge


def minimise(space: Space, problem: Problem, start: Floats | Point, tol: float, effort: Effort) -> Point:
    """`start` must be feasible."""
    beta, steps = (start.beta.copy(), start.steps) if isinstance(start, Point) else (start.copy(), 0)
    precisions = _precisions(space, problem, beta)
    for dtype in precisions:
        noise = space.noise(dtype)[problem.row] * ROUNDING[dtype]
        known, gradient, error = np.zeros(len(beta)), problem.linear.copy(), np.zeros(len(beta))
        most_steps = effort.most_steps if dtype is precisions[-1] else effort.most_steps * 3 // 4
        last_gap = math.inf
        while True:
            aim = tol if dtype is np.float64 and last_gap == math.inf else 0.9 * tol
            taken, travelled = _descend(space, dtype, problem, aim, most_steps - steps, (beta, known, gradient), effort)
            steps += taken
            if noise.max() * math.sqrt(travelled) * len(beta) > 1e-3 * tol or last_gap < math.inf:
                # Errors in single values add up like a random walk. One in a row's own norm scales its whole sum.
                scaled = np.abs(gradient - problem.linear) if space.kernel.by_distance and last_gap == math.inf else 0
                error = _verify(space, problem, beta, gradient, error + noise * (_DEVIATIONS * travelled**0.5 + scaled))
            standing = assess(problem, beta, gradient, np.nan)
            if standing.gap < tol:
                return Point(beta, gradient, standing, steps)
            if steps >= most_steps or not standing.gap < last_gap / 2:
                break
            last_gap = standing.gap
    if not math.isfinite(standing.gap + standing.objective):
        raise SolverError("kernel_overflow", "The kernel's sums overflow. Scale the features, or lower C or gamma.")
    return Point(beta, gradient, standing, steps)


def _precisions(space: Space, problem: Problem, beta: Floats) -> tuple[Any, ...]:
    if len(beta) <= SMALL or space.kernel.name == "precomputed":
        return (np.float64,)
    bounds = np.maximum(problem.upper, -problem.lower)
    if bounds[0] == math.inf:
        bounds = 1 / problem.ridge if problem.ridge[0] else np.full(len(beta), max(1.0, np.abs(beta).max()))
    error = ROUNDING[np.float32] * float(space.noise(np.float32)[problem.row] @ bounds) / len(beta)
    in_range = 1e-12 < bounds.max() < 1e12 and np.abs(problem.linear).max() < 1e12
    return (np.float32, np.float64) if error < _MOST_FLOAT32_ERROR and in_range else (np.float64,)


def _verify(space: Space, problem: Problem, beta: Floats, gradient: Floats, error: Floats) -> Floats:
    """Mend the gradients that could set the gap. Returns the bounds on the errors that are left."""
    support = np.flatnonzero(beta)
    while True:
        suspects = doubtful(problem, beta, gradient, error)
        if not len(suspects):
            return error
        exact = space.exact_product(problem.row[suspects], problem.row[support], beta[support])
        exact += problem.linear[suspects] + problem.ridge[suspects] * beta[suspects]
        worst = float(np.max(np.abs(exact - gradient[suspects]) / error[suspects]))
        gradient[suspects], error[suspects] = exact, 0.0
        if not 0.5 < worst < math.inf:
            return error
        error *= 4 * worst  # the bound proved too hopeful, as it can with many equal rows


def _descend(
    space: Space,
    dtype: Any,
    problem: Problem,
    tol: float,
    most_steps: int,
    state: tuple[Floats, Floats, Floats],
    effort: Effort,
) -> tuple[int, float]:
    rows, count = space.rows(dtype), len(problem.row)
    room = _cache_room(space, dtype, count, effort.memory_bytes)
    smallest, largest = _CACHED_BLOCK_SIZES if len(room) else _BLOCK_SIZES
    # Digits cost little on a tiny data set, and make its result the same however its rows are ordered or stored.
    polish = 200 + 10 * count if len(rows.norms) <= SMALL else 0
    plan = Plan(float(tol), int(most_steps), space.cost, smallest, largest, polish)
    threads = allowance() if count * space.cost > _WORK_FOR_A_TEAM and count > SMALL else 1
    board = np.zeros(teams.BOARD_SIZE, np.int64)
    with effort.gauge as listener:
        team = Team(board, threads, listener)
        try:
            for _ in range(threads - 1):
                helpers().submit(_assist, team, rows)
            return descend(team, rows, problem, plan, *state, room)
        finally:
            board[teams.DISMISSED] = 1


def _assist(team: Team, rows: Rows) -> None:
    none = np.empty(0, np.int64)
    teams.assist(
        team, Product(rows, none, pack(rows, none, rows.offsets[:0]), rows.offsets, rows.norms, rows.offsets, none)
    )


def _cache_room(space: Space, dtype: Any, count: int, memory_bytes: float) -> Any:
    """Memory for kernel columns, if they are dear and enough fit. A thread reuses its own, as new pages are slow."""
    length = count + 64
    size = np.dtype(dtype).itemsize
    panel_bytes = length * (space.layout.form.n_dense + space.layout.form.n_common) * size
    slots = min(count, int(memory_bytes // (length * size)))
    if space.cost < _COST_FOR_A_CACHE or count <= SMALL or slots < max(SMALL, count // 3):
        return np.empty(0, dtype)
    needed = slots * length * size + panel_bytes + 64
    if len(getattr(space.scratch, "room", ())) < needed:
        space.scratch.room = np.empty(needed, np.uint8)
    skip = -space.scratch.room.ctypes.data % 64
    return space.scratch.room[skip : skip + needed - 64].view(dtype)


def warm_up_team() -> None:
    space = Space(Spec(), np.eye(2), np.arange(2), np.ones(2))
    for dtype in ROUNDING:
        _assist(Team(np.ones(teams.BOARD_SIZE, np.int64), 1, 0), space.rows(dtype))
