"""The kernel product: tiles are used as they are made, and nothing is stored unless it is asked for."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Floats, Ints
from solver.compiled import compiled, inner, leaf
from solver.engine.panels import Panels
from solver.engine.rows import Layout, Rows, Source, encode
from solver.engine.simd import FOLDED, filled, fma, fold_into, item, lanes, load, load_panel, panel_lanes, store, total
from solver.engine.system import atomic_add, round_up, whole_number, zeros
from solver.engine.tiles import ROWS_AT_ONCE, TILE_ROWS, Room, make_room, make_tile, sum_rare_features


class Product(NamedTuple):
    """K(rows[which], panels). With `coef`, K @ coef is added to `sums`; without, K goes to rows `slots` of `matrix`."""

    rows: Rows
    which: Ints
    panels: Panels
    coef: NDArray[Any]  # padded like the panels
    sums: Floats
    matrix: NDArray[Any]  # flat, with rows as long as the padded panels
    slots: Ints


@inner
def multiply(product: Product, claimed: Ints, threads: int) -> None:
    """Do runs of rows until none is left. Threads that share the counter `claimed` share the work."""
    count = len(product.which)
    room = make_room(product.rows, product.panels, count)
    runs = round_up(count // TILE_ROWS + 1, threads)
    size = max(round_up((count + runs - 1) // runs, ROWS_AT_ONCE), 1)
    while True:
        first = atomic_add(claimed, 0, size)
        if first >= count:
            break
        _multiply_run(product, first, min(first + size, count), room)


@leaf
def _multiply_run(product: Product, first: int, last: int, room: Room) -> None:
    which, panels, (tile, rare, partial) = product.which[first:last], product.panels, room
    width, padded = panel_lanes(tile), len(panels.offsets)
    sum_rare_features(product.rows, which, panels, rare)
    for lane in range(0, padded, width):
        make_tile(product.rows, which, panels, lane, room)
        if len(product.coef):
            coef = load_panel(product.coef, lane)
            for position in range(len(which)):
                fold_into(partial, position * FOLDED, load_panel(tile, position * width) * coef)
        else:
            for position in range(len(which)):
                at = item(product.slots, first + position) * padded + lane
                store(product.matrix, at, load_panel(tile, position * width))
    for position in range(len(which) if len(product.coef) else 0):
        low, high = position * FOLDED, position * FOLDED + FOLDED // 2
        both = load(partial, low) + load(partial, high)
        product.sums[first + position] += total(both)
        store(partial, low, filled(both, 0))
        store(partial, high, filled(both, 0))


class Outputs(NamedTuple):
    """Coefficients for several outputs. The lanes fall into groups, and each group feeds its own few outputs."""

    coef: NDArray[Any]  # [lane, slot], with slots padded to whole registers
    ends: Ints  # of each group of lanes
    targets: Ints  # [group, slot]: the output


@compiled
def multiply_new(
    source: Source, picked: Ints, layout: Layout, panels: Panels, coef: NDArray[Any], sums: Floats, matrix: NDArray[Any]
) -> None:
    """A `Product` on rows that are not yet encoded."""
    rows, which = encode(source, picked, layout, coef), np.arange(len(picked))
    multiply(Product(rows, which, panels, coef, sums, matrix, which), np.zeros(1, np.int64), whole_number(1))
    for row in range(len(sums)):
        if np.isnan(rows.norms[row]):  # the kernel functions would hide it
            sums[row] = np.nan


@compiled
def multiply_many(source: Source, picked: Ints, layout: Layout, panels: Panels, outputs: Outputs, sums: Floats) -> None:
    """Add K(source[picked], panels) @ coef to `sums`, with one pass over the kernel values for all the outputs."""
    rows, which = encode(source, picked, layout, panels.offsets), np.arange(len(picked))
    room = make_room(rows, panels, len(which))
    tile = room.tile
    width, slots = panel_lanes(tile), outputs.coef.shape[1]
    for row in range(len(sums)):
        if np.isnan(rows.norms[row]):
            sums[row, 0] = np.nan
    partial = zeros(len(tile) // width * slots, tile)
    for first in range(0, len(which), TILE_ROWS):
        run = which[first : first + TILE_ROWS]
        sum_rare_features(rows, run, panels, room.rare)
        group = 0
        for lane in range(0, len(panels.offsets), width):
            make_tile(rows, run, panels, lane, room)
            start = lane
            while start < min(lane + width, len(panels.which)):
                end = min(lane + width, outputs.ends[group])
                _weigh(tile, len(run), start - lane, outputs.coef[start:end], partial)
                if end == outputs.ends[group]:
                    _deliver(partial, slots, outputs.targets[group], sums[first : first + len(run)])
                    group += 1
                start = end


@leaf
def _weigh(tile: NDArray[Any], count: int, lane: int, coef: NDArray[Any], partial: NDArray[Any]) -> None:
    width, slots = panel_lanes(tile), coef.shape[1]
    for first in range(0, count, ROWS_AT_ONCE):
        for slot in range(0, slots, lanes(tile)):
            at = first * slots + slot
            sum0, sum1, sum2 = load(partial, at), load(partial, at + slots), load(partial, at + 2 * slots)
            sum3, sum4 = load(partial, at + 3 * slots), load(partial, at + 4 * slots)
            sum5 = load(partial, at + 5 * slots)
            for own in range(len(coef)):
                weights, value = load(coef, own * slots + slot), first * width + lane + own
                sum0 = fma(item(tile, value), weights, sum0)
                sum1 = fma(item(tile, value + width), weights, sum1)
                sum2 = fma(item(tile, value + 2 * width), weights, sum2)
                sum3 = fma(item(tile, value + 3 * width), weights, sum3)
                sum4 = fma(item(tile, value + 4 * width), weights, sum4)
                sum5 = fma(item(tile, value + 5 * width), weights, sum5)
            store(partial, at, sum0)
            store(partial, at + slots, sum1)
            store(partial, at + 2 * slots, sum2)
            store(partial, at + 3 * slots, sum3)
            store(partial, at + 4 * slots, sum4)
            store(partial, at + 5 * slots, sum5)


@leaf
def _deliver(partial: NDArray[Any], slots: int, targets: Ints, sums: Floats) -> None:
    for position in range(len(sums)):
        for slot in range(len(targets)):
            sums[position, np.uint64(targets[slot])] += item(partial, position * slots + slot)
    for at in range(len(partial)):
        partial[at] = 0


@inner
def padded_coef(values: Floats, panels: Panels) -> NDArray[Any]:
    coef = zeros(len(panels.offsets), panels.offsets)
    for lane in range(len(values)):
        coef[lane] = values[lane]
    return coef
