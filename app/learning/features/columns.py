"""Which features each type of scalar column gives."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from app.learning.features.inputs import Recipe
from app.learning.features.scalars import Operation, ScalarFeatures, cycles_in, features_of, fit_numbers
from app.tables import Field, Schema, Table
from solver.arrays import Floats

_MOST_KNOWN_LEVELS = 10_000
_MOST_ONE_HOTS = 256
_FEW_LEVELS = 12
_ONE_HOT_CELLS = 20_000_000
_MISSING_SHARE_TO_MARK = 0.02


def fit_scalars(table: Table, fields: list[Field], recipe: Recipe, weight: Floats) -> tuple[Schema, ScalarFeatures]:
    """The fields with the categories that they now know, and their features in column order."""
    positions = table.schema.positions
    used = [field for field in fields if field.used and field.type not in ("text", "vector")]
    measured = [f for f in used if f.type == "number" or (f.type == "datetime" and not recipe.anomaly)]
    parts = [fit_numbers(table.cells, [positions[f.name] for f in measured], weight, recipe.scale, recipe.reshape)]
    levels = {}
    for field in used:
        source, values = positions[field.name], table.numbers(field.name)
        missing = np.isnan(values)
        if field.type == "category":
            levels[field.name], one_hots = _one_hot(table, field.name, weight)
            parts.append(one_hots)
        elif field.type == "boolean":
            share = np.average(values[~missing], weights=weight[~missing]) if not missing.all() else 0.0
            parts.append(features_of(source, Operation.VALUE, fill=share))
        elif field.type == "datetime":
            waves = (Operation.SINE, Operation.COSINE)
            parts += [features_of(source, wave, spread=period) for period in cycles_in(values) for wave in waves]
        as_given = recipe.scale == "none" and field.type == "number"
        if not as_given and missing.any() and weight[missing].sum() >= _MISSING_SHARE_TO_MARK * weight.sum():
            parts.append(features_of(source, Operation.IS_MISSING, fill=1))

    schema = Schema([replace(field, levels=levels.get(field.name, ())) for field in fields], table.names)
    moved = np.zeros(len(positions), np.int64)
    moved[[positions[name] for name in schema.positions]] = range(len(schema.positions))
    features = np.concatenate(parts)
    features["source"] = moved[features["source"]]
    return schema, ScalarFeatures.of(schema, features[np.argsort(features["source"], kind="stable")])


def _one_hot(table: Table, name: str, weight: Floats) -> tuple[tuple[str, ...], NDArray[np.void]]:
    """The levels seen, commonest first, and an indicator for each common one and for all the rest together."""
    codes, words = table.numbers(name), table.levels[name]
    present = ~np.isnan(codes)
    counts = np.bincount(codes[present].astype(np.intp), weight[present], len(words))
    seen = sorted(np.flatnonzero(counts).tolist(), key=lambda code: (-counts[code], words[code]))[:_MOST_KNOWN_LEVELS]
    most = min(_MOST_ONE_HOTS, max(2 * _FEW_LEVELS, _ONE_HOT_CELLS // len(table)))
    common = len(seen) if len(seen) <= _FEW_LEVELS else min(most, int(np.count_nonzero(counts >= 2)))
    source = table.schema.positions[name]
    features = features_of([source] * common, Operation.EQUALS, centre=np.arange(common))
    if common < len(seen) or not common:
        features = np.append(features, features_of(source, Operation.AT_LEAST, centre=common))
    return tuple(words[code] for code in seen), features
