"""The kernel values that a descent needs: made afresh where they are cheap, and cached by column where they are not."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Floats, Ints
from solver.compiled import inner, leaf
from solver.engine.panels import Panels, pack
from solver.engine.product import Product, padded_coef
from solver.engine.rows import Rows
from solver.engine.simd import add_to, filled, fma, item, load_panel, panel_lanes
from solver.engine.system import round_up
from solver.engine.team import Team, carry_on, run

_MOST_LANES = 2048
_MOST_WORK = 4e9  # in one product, so that a stop is soon heard


@inner
def gather(values: Ints, positions: Ints) -> Ints:
    found = np.empty(len(positions), np.int64)
    for own, position in enumerate(positions):
        found[own] = values[position]
    return found


@inner
def add_product(team: Team, rows: Rows, cost: float, which: Ints, moved: Ints, change: Floats, sums: Floats) -> None:
    """sums += K(which, moved) @ change. `cost` is of one kernel value."""
    width = panel_lanes(rows.offsets)
    size = round_up(int(min(_MOST_LANES, 1 + _MOST_WORK / (1 + cost * len(which)))), width)
    for first in range(0, len(moved) if len(which) else 0, size):
        panels = pack(rows, moved[first : first + size], rows.offsets[:0])
        coef = padded_coef(change[first : first + size], panels)
        run(team, Product(rows, which, panels, coef, sums, coef, which))
        if not carry_on(team, cost * len(which) * len(coef), np.nan):
            break


@inner
def fill(team: Team, rows: Rows, which: Ints, panels: Panels, matrix: NDArray[Any], slots: Ints) -> None:
    run(team, Product(rows, which, panels, matrix[:0], rows.norms[:0], matrix, slots))


class Cache(NamedTuple):
    """Whole columns of the kernel matrix. The one that has been out of use the longest gives way."""

    panels: Panels  # of every variable's row
    values: NDArray[Any]  # [slot, variable], flat
    slot: Ints  # of each variable, or -1
    owner: Ints  # of each slot, or -1
    used: Ints  # the last round in which each slot was


@inner
def make_cache(rows: Rows, row: Ints, room: NDArray[Any]) -> Cache:
    panels = pack(rows, row if len(room) else row[:0], room)
    room = room[len(panels.values) :]
    slots = min(len(room) // max(len(panels.offsets), 1), len(row))
    return Cache(panels, room, np.full(len(row), -1), np.full(slots, -1), np.full(slots, -1))


@inner
def load_columns(team: Team, rows: Rows, cache: Cache, variables: Ints, now: int) -> int:
    """See that the cache holds these variables' columns. Returns how many had to be made."""
    missing, slots, count = np.empty(len(variables), np.int64), np.empty(len(variables), np.int64), 0
    for variable in variables:
        if cache.slot[variable] >= 0:
            cache.used[cache.slot[variable]] = now
    oldest, slot = -2, len(cache.used)
    for variable in variables:
        while cache.slot[variable] < 0:
            if slot == len(cache.used):
                oldest, slot = now, 0
                for used in cache.used:
                    oldest = min(oldest, used)
            if cache.used[slot] == oldest:
                if cache.owner[slot] >= 0:
                    cache.slot[cache.owner[slot]] = -1
                cache.owner[slot], cache.slot[variable], cache.used[slot] = variable, slot, now
                missing[count], slots[count], count = cache.panels.which[variable], slot, count + 1
            slot += 1
    fill(team, rows, missing[:count], cache.panels, cache.values, slots)
    return count


@leaf
def copy_block(cache: Cache, variables: Ints, matrix: NDArray[Any], stride: int) -> None:
    for own, variable in enumerate(variables):
        start = cache.slot[variable] * len(cache.panels.offsets)
        for other in range(len(variables)):
            matrix[np.uint64(own * stride + other)] = item(cache.values, start + item(variables, other))
        for other in range(len(variables), stride):
            matrix[np.uint64(own * stride + other)] = 0


@leaf
def add_columns(cache: Cache, moved: Ints, change: Floats, sums: Floats) -> None:
    """`sums` has room for a whole number of panels."""
    length = len(cache.panels.offsets)
    for first in range(0, len(moved), 8):
        for at in range(0, length, panel_lanes(cache.values)):
            partial = filled(load_panel(cache.values, 0), 0)
            for own in range(first, min(first + 8, len(moved))):
                column = load_panel(cache.values, item(cache.slot, item(moved, own)) * length + at)
                partial = fma(item(change, own), column, partial)
            add_to(sums, at, partial)
