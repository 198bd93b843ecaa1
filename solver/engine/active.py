"""The variables still in play, kept side by side, and the choice of the next block from among them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Floats, Ints
from solver.compiled import inlined, inner, leaf
from solver.engine.problem import Problem, down, up
from solver.engine.simd import filled, greatest, item, lanes, least, load, maximum, minimum


class Active(NamedTuple):
    variable: Ints
    row: Ints
    gradient: Floats
    ups: Floats
    downs: Floats
    ends: Ints  # 0, where the second group starts, and how many variables are active
    extremes: Floats  # for each group: the lowest slope to rise on, and the highest to fall on
    taken: Ints  # scratch, left as zeros
    leaving: NDArray[np.bool_]  # scratch


@inner
def make_active(count: int) -> Active:
    variable, row, ends = np.empty(count, np.int64), np.empty(count, np.int64), np.zeros(3, np.int64)
    gradient, ups, downs = np.zeros(count), np.empty(count), np.empty(count)
    return Active(
        variable, row, gradient, ups, downs, ends, np.empty(4), np.zeros(count, np.int64), np.empty(count, np.bool_)
    )


@leaf
def activate_all(active: Active, problem: Problem, beta: Floats, gradient: Floats) -> None:
    for variable in range(len(beta)):
        active.variable[variable], active.row[variable] = variable, problem.row[variable]
        active.gradient[variable] = gradient[variable]
        refresh(active, problem, beta, variable)
    active.ends[1], active.ends[2] = problem.split, len(beta)


@inlined
def refresh(active: Active, problem: Problem, beta: Floats, position: int) -> None:
    variable = active.variable[position]
    active.ups[position] = up(beta[variable], problem.upper[variable], problem.epsilon)
    active.downs[position] = down(beta[variable], problem.lower[variable], problem.epsilon)


@leaf
def measure_gap(active: Active) -> float:
    gap, gradient = 0.0, active.gradient
    for group in range(2):
        first, last = active.ends[group], active.ends[group + 1]
        tail = last - (last - first) % lanes(gradient)
        lowest, highest = np.inf, -np.inf
        if tail > first:
            lows = filled(load(gradient, first), np.inf)
            highs = filled(lows, -np.inf)
            for at in range(first, tail, lanes(gradient)):
                lows = minimum(lows, load(gradient, at) + load(active.ups, at))
                highs = maximum(highs, load(gradient, at) + load(active.downs, at))
            lowest, highest = least(lows), greatest(highs)
        for at in range(tail, last):
            lowest, highest = min(lowest, gradient[at] + active.ups[at]), max(highest, gradient[at] + active.downs[at])
        active.extremes[2 * group], active.extremes[2 * group + 1] = lowest, highest
        gap = max(gap, highest - lowest)
    return gap


@leaf
def choose(active: Active, chosen: Ints, count: int, heap: Floats) -> int:
    """Fill `chosen`, beyond the `count` positions that it holds, with the worst violators. Returns how many it has."""
    if active.ends[2] <= len(chosen):
        for position in range(active.ends[2]):
            chosen[position] = position
        return active.ends[2]  # type: ignore[no-any-return]
    for own in range(count):
        active.taken[chosen[own]] = 1
    sides = 4 if active.ends[1] < active.ends[2] else 2
    for side in range(sides):
        wanted, start = (len(chosen) - count) // (sides - side), count
        _worst(active, side, chosen[start : start + wanted], heap)
        for own in range(start, start + wanted):
            if chosen[own] >= 0:
                active.taken[chosen[own]], chosen[count], count = 1, chosen[own], count + 1
    for own in range(count):
        active.taken[chosen[own]] = 0
    return count


@leaf
def _worst(active: Active, side: int, found: Ints, heap: Floats) -> None:
    """The steepest slopes of one group and direction, through a heap whose root is the mildest. -1 fills the rest."""
    size, sign = len(found), 1.0 if side % 2 else -1.0
    offsets = active.downs if side % 2 else active.ups
    for own in range(size):
        found[own], heap[own] = -1, sign * active.extremes[side ^ 1]
    heap[size] = np.inf
    for position in range(active.ends[side // 2], active.ends[side // 2 + 1]):
        value = sign * (item(active.gradient, position) + item(offsets, position))
        if value > item(heap, 0) and not item(active.taken, position):
            parent = 0
            while 2 * parent + 1 < size:
                child = 2 * parent + 1 + (item(heap, 2 * parent + 2) < item(heap, 2 * parent + 1))
                if item(heap, child) >= value:
                    break
                heap[np.uint64(parent)], found[np.uint64(parent)] = item(heap, child), item(found, child)
                parent = child
            heap[np.uint64(parent)], found[np.uint64(parent)] = value, position
