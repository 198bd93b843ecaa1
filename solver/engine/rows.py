"""Rows as the kernel product reads them: shifted, scaled, and with each feature stored as suits its fill."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Floats, Ints
from solver.compiled import compiled, leaf
from solver.engine.simd import item, precision

# What turns the sum over a pair of rows' features into a kernel value.
IDENTITY, GAUSSIAN, EXPONENTIAL, POWER, TANH, LOOK_UP = range(6)


class Source(NamedTuple):
    """The user's matrix. A dense one has no `starts`; a sparse one has no rows in `dense`."""

    dense: Floats
    starts: Ints
    features: NDArray[np.int32]
    values: Floats


class Form(NamedTuple):
    """Features are numbered dense first, then common, then rare."""

    function: int
    degree: int
    coef0: float
    by_distance: bool  # the sum is minus the squared distance, and not the dot product
    by_differences: bool  # dense features are subtracted, which is slower than expanding the square but cannot cancel
    n_dense: int
    n_common: int
    n_rare: int


class Layout(NamedTuple):
    form: Form
    scale: float
    order: Ints  # the source's features: the dense ones, the common, the rare, and those that no fitted row has
    place: NDArray[np.int32]  # the inverse of `order`
    centre: Floats  # of the dense features


class Rows(NamedTuple):
    """A row's common features lie from `starts` to `middles`, and its rare ones from there to the next start."""

    form: Form
    dense: NDArray[Any]
    starts: Ints
    middles: Ints
    features: NDArray[np.int32]
    values: NDArray[Any]
    offsets: NDArray[Any]  # each row's own part of the sum
    norms: Floats  # squared


@compiled
def column_moments(source: Source, which: Ints, weight: Floats, width: int) -> tuple[Floats, Floats, Floats]:
    """Each feature's weighted share of nonzeros, mean and variance. They do not depend on how the source is stored."""
    filled, mean, variance = np.zeros(width), np.zeros(width), np.zeros(width)
    whole = 0.0
    for position in range(len(which)):
        row, own = which[position], weight[position]
        whole += own
        if len(source.starts):
            for entry in range(source.starts[row], source.starts[row + 1]):
                filled[source.features[entry]] += own * (source.values[entry] != 0)
                mean[source.features[entry]] += own * source.values[entry]
        else:
            for feature in range(width):
                value = item(source.dense, row * width + feature)
                filled[feature] += own * (value != 0)
                mean[feature] += own * value
    for feature in range(width):
        mean[feature] /= whole
    for position in range(len(which)):
        row, own = which[position], weight[position]
        if len(source.starts):
            for entry in range(source.starts[row], source.starts[row + 1]):
                value, feature = source.values[entry], source.features[entry]
                variance[feature] += own * (value != 0) * (value - mean[feature]) ** 2
        else:
            for feature in range(width):
                value = item(source.dense, row * width + feature)
                variance[feature] += own * (value != 0) * (value - mean[feature]) ** 2
    for feature in range(width):
        variance[feature] = (variance[feature] + (whole - filled[feature]) * mean[feature] ** 2) / whole
        filled[feature] /= whole
    return filled, mean, variance


@leaf
def _squared_norm(values: NDArray[Any], start: int, count: int) -> float:
    """Summed in a fixed order, in four chains that overlap."""
    a = b = c = d = 0.0
    for at in range(start, start + count - 3, 4):
        a += np.float64(item(values, at)) ** 2
        b += np.float64(item(values, at + 1)) ** 2
        c += np.float64(item(values, at + 2)) ** 2
        d += np.float64(item(values, at + 3)) ** 2
    for at in range(start + count - count % 4, start + count):
        a += np.float64(item(values, at)) ** 2
    return (a + b) + (c + d)


@leaf
def _within(value: float, reach: float) -> float:
    """NaN stays NaN."""
    return reach if value > reach else -reach if value < -reach else value


@compiled
def encode(source: Source, which: Ints, layout: Layout, like: NDArray[Any]) -> Rows:
    """In the precision of `like`."""
    form, count, width = layout.form, len(which), len(layout.order)
    n_dense, n_panel = form.n_dense, form.n_dense + form.n_common
    dense = np.empty((count, n_dense), like.dtype)
    sparse_source = len(source.starts) > 0
    # A row this far away has a kernel value of 0 whatever its true place, and its square stays finite.
    reach = np.inf if not form.by_distance else 1e15 if precision(dense) > 1e-10 else 1e150
    room = 0
    for row in which:
        room += source.starts[row + 1] - source.starts[row] if sparse_source else width - n_dense
    starts, middles = np.zeros(count + 1, np.int64), np.empty(count, np.int64)
    features, values = np.empty(room + 1, np.int32), np.empty(room + 1, dense.dtype)
    offsets, norms = np.empty(count, dense.dtype), np.empty(count)
    raw = np.zeros(n_dense + 1)
    end = 0
    for position in range(count):
        row, start, unseen = which[position], end, 0.0
        if sparse_source:
            for feature in range(n_dense):
                raw[feature] = 0
            first, last = source.starts[row], source.starts[row + 1]
            for entry in range(first, last):
                feature, value = item(layout.place, item(source.features, entry)), item(source.values, entry)
                raw[min(feature, n_dense)] = value
                features[end], values[end] = feature, _within(value * layout.scale, reach)
                end += (feature >= n_dense) & (feature < n_panel) & (value != 0)
            middles[position] = end
            for entry in range(first, last if n_panel < width else first):
                feature, value = item(layout.place, item(source.features, entry)), item(source.values, entry)
                features[end], values[end] = feature, _within(value * layout.scale, reach)
                if feature >= n_panel + form.n_rare:
                    unseen += np.float64(values[end]) ** 2
                else:
                    end += (feature >= n_panel) & (value != 0)
        else:
            if n_dense == width:
                for feature in range(n_dense):
                    raw[feature] = item(source.dense, row * width + feature)
            else:
                for feature in range(n_dense):
                    raw[feature] = item(source.dense, row * width + item(layout.order, feature))
            middles[position] = end
            for feature in range(n_dense, width):
                value = item(source.dense, row * width + item(layout.order, feature))
                features[end], values[end] = feature, _within(value * layout.scale, reach)
                if feature >= n_panel + form.n_rare:
                    unseen += np.float64(values[end]) ** 2
                else:
                    end += value != 0
                if feature < n_panel:
                    middles[position] = end
        for feature in range(n_dense):
            dense[position, feature] = _within((raw[feature] - layout.centre[feature]) * layout.scale, reach)
        starts[position + 1] = end
        sparse_part = _squared_norm(values, start, end - start) + unseen
        norms[position] = _squared_norm(dense, position * n_dense, n_dense) + sparse_part
        if form.by_distance:
            offsets[position] = -(sparse_part if form.by_differences else norms[position])
        else:
            offsets[position] = form.coef0 / 2
    return Rows(form, dense, starts, middles, features, values, offsets, norms)
