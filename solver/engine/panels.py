"""The short side of a kernel product, turned so that one vector holds one feature of many rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Ints
from solver.compiled import compiled
from solver.engine.rows import LOOK_UP, Rows
from solver.engine.simd import item, panel_lanes
from solver.engine.system import aligned, round_up, zeros


class Panels(NamedTuple):
    """Each row takes one lane. Rare features, which few lanes have, are listed by feature instead."""

    which: Ints
    values: NDArray[Any]  # [panel, dense or common feature, lane], flat
    offsets: NDArray[Any]  # padded to whole panels
    rare_starts: NDArray[np.int32]
    rare_lanes: NDArray[np.int32]
    rare_values: NDArray[Any]


@compiled
def pack(rows: Rows, which: Ints, room: NDArray[Any]) -> Panels:
    """The values go at the start of `room`, or in new memory if that is empty."""
    form, width = rows.form, panel_lanes(rows.dense)
    padded, depth = round_up(len(which), width), 0 if form.function == LOOK_UP else form.n_dense + form.n_common
    values = room[: padded * depth] if len(room) else aligned(padded * depth, room)
    offsets = zeros(padded, room)
    factor = 2 if form.by_distance else 1  # of the dot product in −|x|² + 2 x·z − |z|²
    dense_factor = 1 if form.by_differences else factor
    rare_starts = np.zeros(form.n_rare + 2, np.int32)
    for first in range(0, padded if form.function != LOOK_UP else 0, width):
        panel = values[first * depth : (first + width) * depth]
        lanes = min(width, len(which) - first)
        for at in range(form.n_dense * width if lanes == width else 0, depth * width):
            panel[np.uint64(at)] = 0
        for band in range(0, form.n_dense, 64):  # so that the lines being written stay in the first cache
            for lane in range(lanes):
                start = which[first + lane] * form.n_dense
                for feature in range(band, min(band + 64, form.n_dense)):
                    panel[np.uint64(feature * width + lane)] = dense_factor * item(rows.dense, start + feature)
        for lane in range(lanes):
            row = which[first + lane]
            offsets[first + lane] = rows.offsets[row]
            for entry in range(rows.starts[row], rows.middles[row]):
                panel[rows.features[entry] * width + lane] = factor * rows.values[entry]
            for entry in range(rows.middles[row], rows.starts[row + 1]):
                rare_starts[rows.features[entry] - depth + 2] += 1
    listed = 0
    for feature in range(form.n_rare + 2):
        listed += rare_starts[feature]
        rare_starts[feature] = listed
    rare_lanes, rare_values = np.empty(listed, np.int32), aligned(listed, rows.offsets)
    for lane in range(len(which) if listed else 0):
        for entry in range(rows.middles[which[lane]], rows.starts[which[lane] + 1]):
            cursor = rows.features[entry] - depth + 1
            rare_lanes[rare_starts[cursor]], rare_values[rare_starts[cursor]] = lane, factor * rows.values[entry]
            rare_starts[cursor] += 1
    return Panels(which, values, offsets, rare_starts, rare_lanes, rare_values)
