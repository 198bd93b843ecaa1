"""The kernel values of a few rows against one panel, made in a tile that stays in the first cache."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Floats, Ints
from solver.compiled import inner, leaf
from solver.engine.panels import Panels
from solver.engine.rows import EXPONENTIAL, GAUSSIAN, LOOK_UP, POWER, TANH, Form, Rows
from solver.engine.simd import (
    FOLDED,
    exp2,
    filled,
    fma,
    item,
    lanes,
    less_square,
    load,
    load_panel,
    maximum,
    minimum,
    panel_lanes,
    precision,
    sqrt,
    store,
    zero_above,
)
from solver.engine.system import round_up, zeros

ROWS_AT_ONCE = 6
TILE_ROWS = 48
_TWICE_LOG2_E = 2 / float(np.log(2))


class Room(NamedTuple):
    """One thread's scratch memory. All but the tile is left as zeros after use."""

    tile: NDArray[Any]
    rare: NDArray[Any]  # [row, lane of any panel]: the sums over rare features
    sums: Floats  # [row, FOLDED]


@inner
def make_room(rows: Rows, panels: Panels, count: int) -> Room:
    count, like = min(round_up(count, ROWS_AT_ONCE), TILE_ROWS), panels.offsets
    rare = zeros(count * len(like) if len(panels.rare_lanes) else 0, like)
    return Room(zeros(count * panel_lanes(like), like), rare, zeros(count * FOLDED, rows.norms))


@leaf
def sum_rare_features(rows: Rows, which: Ints, panels: Panels, rare: NDArray[Any]) -> None:
    """For all panels at once, before `make_tile`, which takes the sums and leaves zeros."""
    depth = rows.form.n_dense + rows.form.n_common
    for position in range(len(which) if len(rare) else 0):
        row, base = which[position], position * len(panels.offsets)
        for entry in range(rows.middles[row], rows.starts[row + 1]):
            feature, value = item(rows.features, entry) - depth, item(rows.values, entry)
            for listed in range(item(panels.rare_starts, feature), item(panels.rare_starts, feature + 1)):
                rare[np.uint64(base + item(panels.rare_lanes, listed))] += value * item(panels.rare_values, listed)


@leaf
def make_tile(rows: Rows, which: Ints, panels: Panels, lane: int, room: Room) -> None:
    """room.tile[row, lane] for the panel that starts at `lane`. A row's values do not depend on the rows beside it."""
    form, tile, width = rows.form, room.tile, panel_lanes(room.tile)
    if form.function == LOOK_UP:
        for position in range(len(which)):
            for own in range(min(width, len(panels.which) - lane)):
                tile[position * width + own] = rows.dense[which[position], panels.which[lane + own]]
        return
    start = lane * (form.n_dense + form.n_common)
    if form.by_differences:
        _subtract_squares(rows.dense, which, panels.values, start, tile)
    else:
        _add_products(rows.dense, which, panels.values, start, tile)
    _add_offsets_and_sparse_features(rows, which, panels, lane, room)
    _apply_function(form, tile, len(which) * width)


@leaf
def _add_offsets_and_sparse_features(rows: Rows, which: Ints, panels: Panels, lane: int, room: Room) -> None:
    form, tile, rare, width = rows.form, room.tile, room.rare, panel_lanes(room.tile)
    start, offsets = lane * (form.n_dense + form.n_common), load_panel(panels.offsets, lane)
    if form.n_common + form.n_rare == 0:
        for position in range(len(which)):
            sums = offsets + item(rows.offsets, item(which, position))
            store(tile, position * width, sums + load_panel(tile, position * width))
        return
    for position in range(len(which)):
        row = item(which, position)
        sums = offsets + item(rows.offsets, row)
        for entry in range(item(rows.starts, row), item(rows.middles, row)):
            column = load_panel(panels.values, start + item(rows.features, entry) * width)
            sums = fma(item(rows.values, entry), column, sums)
        if len(rare):
            at = position * len(panels.offsets) + lane
            sums = sums + load_panel(rare, at)
            store(rare, at, filled(sums, 0))
        if form.by_differences:  # what is left of two equal rows is rounding, which a square root would magnify
            sums = zero_above(sums, (offsets + item(rows.offsets, row)) * (8 * precision(tile)))
        store(tile, position * width, sums + load_panel(tile, position * width))


def _dense_pass(combine: Any) -> Any:
    @leaf
    def run(dense: NDArray[Any], which: Ints, values: NDArray[Any], start: int, tile: NDArray[Any]) -> None:
        width, depth, last = panel_lanes(tile), dense.shape[1], len(which) - 1
        zero = filled(load_panel(tile, 0), 0)
        for first in range(0, len(which), ROWS_AT_ONCE):
            at = first * width
            if first == last:
                row, alone = depth * item(which, last), zero
                for feature in range(depth):
                    alone = combine(item(dense, row + feature), load_panel(values, start + feature * width), alone)
                store(tile, at, alone)
                break
            row0, sum0 = depth * item(which, first), zero
            row1, sum1 = depth * item(which, min(first + 1, last)), zero
            row2, sum2 = depth * item(which, min(first + 2, last)), zero
            row3, sum3 = depth * item(which, min(first + 3, last)), zero
            row4, sum4 = depth * item(which, min(first + 4, last)), zero
            row5, sum5 = depth * item(which, min(first + 5, last)), zero
            for feature in range(depth):
                column = load_panel(values, start + feature * width)
                sum0 = combine(item(dense, row0 + feature), column, sum0)
                sum1 = combine(item(dense, row1 + feature), column, sum1)
                sum2 = combine(item(dense, row2 + feature), column, sum2)
                sum3 = combine(item(dense, row3 + feature), column, sum3)
                sum4 = combine(item(dense, row4 + feature), column, sum4)
                sum5 = combine(item(dense, row5 + feature), column, sum5)
            store(tile, at, sum0)
            store(tile, at + width, sum1)
            store(tile, at + 2 * width, sum2)
            store(tile, at + 3 * width, sum3)
            store(tile, at + 4 * width, sum4)
            store(tile, at + 5 * width, sum5)

    return run


_add_products, _subtract_squares = _dense_pass(fma), _dense_pass(less_square)


@leaf
def _apply_function(form: Form, tile: NDArray[Any], count: int) -> None:
    if form.function == GAUSSIAN:
        for at in range(0, count, panel_lanes(tile)):
            store(tile, at, exp2(minimum(load_panel(tile, at), 0)))
    elif form.function == EXPONENTIAL:
        for at in range(0, count, lanes(tile)):
            store(tile, at, exp2(0 - sqrt(0 - minimum(load(tile, at), 0))))
    elif form.function == TANH:
        for at in range(0, count, lanes(tile)):
            store(tile, at, 1 - 2 / (exp2(minimum(maximum(load(tile, at) * _TWICE_LOG2_E, -60), 60)) + 1))
    elif form.function == POWER:
        for at in range(0, count, panel_lanes(tile)):
            square, degree = load_panel(tile, at), form.degree
            power = square if degree & 1 else filled(square, 1)
            while degree > 1:
                square, degree = square * square, degree >> 1
                if degree & 1:
                    power = power * square
            store(tile, at, power)
