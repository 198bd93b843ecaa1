"""Decoded JSON rows and bare matrices, read for a model. This is the one-row path, so it never touches Polars."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.errors import Invalid, Notice
from app.tables.cells import flatten, read_measure, read_vector, read_word, unreadable
from app.tables.options import DEFAULT_LIMITS, Limits
from app.tables.schema import WORD_TYPES, Field, Schema, wrong_width
from app.tables.sparse import from_objects, reindex, unseen_indices
from app.tables.table import Table
from solver.arrays import Floats, Matrix

_WIDEST_FILLED = 10_000


def read_rows(rows: Any, schema: Schema, limits: Limits = DEFAULT_LIMITS) -> Table:
    """Objects, whose keys are matched by name, or arrays in the schema's order."""
    if not isinstance(rows, list) or not rows:
        raise Invalid("no_rows", 'There are no rows. Send {"rows": [...]} with an object or an array for each row.')
    if schema.numeric and type(rows[0]) is list and (matrix := _as_numbers(rows)) is not None:
        return read_matrix(matrix, schema)

    cells: list[float] = []
    added: dict[str, dict[str, int]] = {}
    vectors: dict[str, list[Any]] = {field.name: [] for field in schema.vectors if field.used}
    for number, row in enumerate(rows):
        for field, value in zip(schema.fields, _in_order(row, number, schema), strict=True):
            kind = type(value)
            if kind is str and value in field.codes:
                cells.append(field.codes[value])
            elif field.type == "vector":
                if field.used:
                    vectors[field.name].append(value)
            elif not field.used:
                cells.append(math.nan)
            elif field.type == "number" and (kind is int or (kind is float and not math.isinf(value))):
                cells.append(value)
            else:
                cells.append(_read_cell(field, number, value, added, limits))

    levels = schema.levels
    if added:
        levels = levels | {name: [*levels[name], *words] for name, words in added.items()}
    table = Table(schema, np.array(cells, dtype=np.float64).reshape(len(rows), -1), levels)
    if vectors:
        blocks, warnings = {}, list[Notice]()
        for name, values in vectors.items():
            blocks[name], table.beyond = _vector_block(schema.by_name[name], values, warnings)
        table.vectors, table.warnings = blocks, tuple(warnings)
    return table


def read_matrix(matrix: NDArray[Any], schema: Schema) -> Table:
    """A 2-D array with the inputs in the schema's order, a vector's values in its place."""
    if not schema.numeric or matrix.dtype.kind not in "fiub" or not len(matrix):
        return read_rows(matrix.tolist(), schema)
    warnings: tuple[Notice, ...] = ()
    beyond = None
    if matrix.shape[1] != schema.flat_width:
        if matrix.shape[1] < schema.flat_width or not schema.fields[-1].open_ended:
            raise wrong_width("Row 1", matrix.shape[1], schema)
        beyond = np.linalg.norm(np.nan_to_num(matrix[:, schema.flat_width :].astype(np.float64)), axis=1)
        matrix, warnings = matrix[:, : schema.flat_width], (unseen_indices(schema.fields[-1]),)
    matrix = matrix.astype(np.float64, copy=False)
    if not np.isfinite(matrix).all():
        _refuse_non_finite(matrix, schema)
    if not schema.vectors and not schema.levels:
        return Table(schema, matrix, warnings=warnings)

    cells, vectors, start = np.full((len(matrix), len(schema.scalars)), np.nan), {}, 0
    for field in schema.fields:
        if field.type == "vector":
            vectors[field.name] = matrix[:, start : start + field.width]
        elif field.used:
            cells[:, schema.positions[field.name]] = matrix[:, start]
        start += field.width
    return Table(schema, cells, schema.levels, vectors, warnings=warnings, beyond=beyond)


def _vector_block(field: Field, values: list[Any], warnings: list[Notice]) -> tuple[Matrix, Floats | None]:
    """Objects make a sparse block, as does a null that would fill a very wide row. See `reindex` for the rest."""
    if dict not in map(type, values) and not (field.width > _WIDEST_FILLED and None in values):
        vectors = [read_vector(field, value) for value in values]
        for row, vector in enumerate(vectors):
            if vector is None:
                raise unreadable(field, row, values[row])
        return np.array(vectors), None
    block, beyond = reindex(from_objects(field, values), field)
    if beyond is not None:
        warnings.append(unseen_indices(field))
    if None in values:
        warnings.append(Notice("missing_value", f"Column {field.name!r} has nulls. They count as vectors of zeros."))
    return block, beyond


def _as_numbers(rows: list[Any]) -> NDArray[Any] | None:
    """The rows as one matrix, if they hold nothing but numbers. Text first would make NumPy build a string array."""
    try:
        sum(map(sum, rows))
        if {list} == set(map(type, rows)):
            return np.array(rows, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    return None


def _refuse_non_finite(matrix: Floats, schema: Schema) -> None:
    start = 0
    for field in schema.fields:
        block = matrix[:, start : start + field.width]
        start += field.width
        bad = np.isinf(block).any(axis=1) | (np.isnan(block).any(axis=1) & ~np.isnan(block).all(axis=1))
        if field.used and bad.any():
            row = int(bad.argmax())
            raise unreadable(field, row, float(block[row][~np.isfinite(block[row])][0]))


def _in_order(row: Any, number: int, schema: Schema) -> Sequence[Any]:
    """One value for each field."""
    if type(row) is dict:
        try:
            return [row[field.name] if field.used else None for field in schema.fields]
        except KeyError:
            row = flatten(row) | row if dict in map(type, row.values()) else row
            found = schema.match(list(row), f"Row {number + 1}")
            return [row[found[name]] if name in found else None for name in schema.names]
    if type(row) is not list:
        if len(schema.fields) == 1 and type(row) is str:
            return [row]
        raise Invalid("bad_row", f"Row {number + 1} is a single value. Send each row as an object or an array.")
    if len(row) == len(schema.fields) and all(
        type(row[schema.names.index(field.name)]) not in (int, float) for field in schema.vectors
    ):
        return row
    if len(row) != schema.flat_width:
        raise wrong_width(f"Row {number + 1}", len(row), schema)
    values = iter(row)
    return [[next(values) for _ in range(f.width)] if f.type == "vector" else next(values) for f in schema.fields]


def _read_cell(field: Field, row: int, value: Any, added: dict[str, dict[str, int]], limits: Limits) -> float:
    if isinstance(value, str):
        limits.check_cell(len(value), f"Row {row + 1}, column {field.name!r}")
    if field.type in WORD_TYPES:
        cell = read_word(field, value, added.setdefault(field.name, {}))
    else:
        cell = read_measure(field, value)
    if cell is None:
        raise unreadable(field, row, value)
    return cell
