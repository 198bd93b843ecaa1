"""A pipeline as JSON plus arrays. What comes back may be anyone's file, and compiled loops will index by it."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from pydantic import Field as Bounded

from app.learning.features.inputs import Input
from app.learning.features.scalars import FEATURE, Operation, ScalarFeatures
from app.learning.features.text import TextFeatures
from app.learning.features.vectors import DenseVector, SparseVector
from app.tables import Field, Schema
from solver.arrays import Floats

Block = DenseVector | SparseVector | TextFeatures
Parts = tuple[tuple[Input, ...], Schema, ScalarFeatures, tuple[Block, ...], int, Floats | None, bool]
MOST_PRODUCTS = 10_000
_COLUMNS = FEATURE.names or ()


class _Header(BaseModel):
    inputs: tuple[Input, ...]
    fields: list[Field]
    file_columns: list[str]
    degree: int = Bounded(ge=1, le=100)
    rest: bool


def dump(*parts: Any) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    inputs, schema, scalars, blocks, degree, weights, rest = parts
    meta = {
        "inputs": list(map(asdict, inputs)),
        "fields": list(map(asdict, schema.fields)),
        "file_columns": list(schema.file_columns),
        "degree": degree,
        "rest": rest,
    }
    arrays = {name: scalars.features[name] for name in _COLUMNS}
    for number, block in enumerate(blocks):
        arrays |= {f"{number}.{name}": value for name, value in vars(block).items() if name not in ("name", "width")}
    if weights is not None:
        arrays["weights"] = weights
    return meta, {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def load(meta: Any, arrays: Mapping[str, NDArray[Any]]) -> Parts:
    header = _Header.model_validate(meta)
    schema = Schema(header.fields, header.file_columns)
    _require([(i.name, i.type, i.used) for i in header.inputs] == [(f.name, f.type, f.used) for f in schema.fields])
    _require(len(schema.names) == len(schema.fields) and any(field.used for field in schema.fields))
    for field in schema.fields:
        _require(field.first_index in (0, 1) and 1 <= field.width <= (2**31 - 1 if field.type == "vector" else 1))
        _require(field.type == "category" or not field.levels)

    features = np.empty(len(arrays["source"]), FEATURE)
    for name in _COLUMNS:
        features[name] = _array(arrays, name, FEATURE[name], len(features))
    for source, operation, centre, spread, *_ in features.tolist():
        _require(0 <= source < len(schema.scalars) and spread > 0)
        field = schema.scalars[source]
        _require(field.used and (Operation(operation) != Operation.EQUALS or 0 <= centre < len(field.levels)))

    wide = [field for field in schema.fields if field.used and field.type in ("text", "vector")]
    blocks = tuple(_block(arrays, f"{number}.", field) for number, field in enumerate(wide))
    _require(bool(len(features) or blocks))
    weights = _array(arrays, "weights", np.float64) if "weights" in arrays else None
    return header.inputs, schema, ScalarFeatures.of(schema, features), blocks, header.degree, weights, header.rest


def _block(arrays: Mapping[str, NDArray[Any]], prefix: str, field: Field) -> Block:
    if field.type == "text":
        terms = _array(arrays, prefix + "terms", np.int64)
        idf = _array(arrays, prefix + "idf", np.float64, len(terms))
        _require(bool((np.diff(terms) > 0).all() and (idf >= 1).all()))
        return TextFeatures(field.name, terms, idf)
    if prefix + "positions" in arrays:
        positions = _array(arrays, prefix + "positions", np.int64)
        _require(bool((np.diff(positions) > 0).all()))
        shared = float(_array(arrays, prefix + "shared_factor", np.float64, 1)[0])
        factors = _array(arrays, prefix + "factors", np.float64, len(positions))
        return SparseVector(field.name, field.width, shared, positions, factors)
    parts = (_array(arrays, prefix + name, np.float64, field.width) for name in ("factor", "offset", "fill"))
    return DenseVector(field.name, *parts)


def _array(arrays: Mapping[str, NDArray[Any]], name: str, dtype: Any, length: int | None = None) -> NDArray[Any]:
    array = arrays[name]
    _require(
        array.dtype == dtype and array.ndim == 1 and length in (None, len(array)) and bool(np.isfinite(array).all())
    )
    return array.copy()


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("inconsistent pipeline")
