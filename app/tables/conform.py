"""Reads a table again under other column types: a model's own, or those that a training request asks for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from app.errors import Invalid
from app.tables.cells import complaint, read_measure, read_vector, read_word, unreadable
from app.tables.rows import read_matrix
from app.tables.schema import WORD_TYPES, ColumnType, Field, Schema, numbered
from app.tables.sparse import reindex, unseen_indices
from app.tables.table import Column, Table, json_value, look_up
from solver.arrays import Floats, Matrix

Errors = dict[int, tuple[Field, Any]]  # for each bad row, the first value that could not be read


def conform(table: Table, schema: Schema) -> Table:
    """The table in the schema's layout. A stray word, reported when its file was uploaded, stays a missing value."""
    if table.schema is schema:
        return table
    return _or_first_error(*_conform(table, schema, strays_fail=False))


def conform_rows(table: Table, schema: Schema) -> tuple[Table, dict[int, str]]:
    """As `conform`, but each row that cannot be read, for a stray word too, gets a sentence and missing cells."""
    conformed, errors = _conform(table, schema, strays_fail=True)
    return conformed, {row: f"Column {complaint(*error)}" for row, error in errors.items()}


def conform_body(table: Table, schema: Schema) -> Table:
    """As `conform`, for a table that was read for this schema, and so has its names even if the body had none."""
    if table.schema is schema:
        return table
    named = all(field.name in table.schema.by_name for field in schema.fields if field.used)
    return _or_first_error(*_conform(table, schema, strays_fail=True, named=named))


def _or_first_error(table: Table, errors: Errors) -> Table:
    if errors:
        field, value = errors[min(errors)]
        raise unreadable(field, min(errors), value)
    return table


def retype(table: Table, types: Mapping[str, ColumnType]) -> Table:
    wanted = {table.schema.field(name).name: kind for name, kind in types.items()}
    if all(table.schema.by_name[name].type == kind for name, kind in wanted.items()):
        return table
    columns, errors = [], Errors()
    for name in table.names:
        column = table.column(name)
        if wanted.get(name, column.field.type) != column.field.type:
            if "vector" in (wanted[name], column.field.type):
                raise Invalid("bad_type", f"Column {name!r} cannot be read as {wanted[name]}: vectors are lists.")
            column = convert(column, replace(column.field, type=wanted[name], whole=False), errors)
        columns.append(column)
    return _or_first_error(Table.of(columns), errors)


def convert(column: Column, field: Field, errors: Errors) -> Column:
    """A column's values read as `field` says, each distinct value once."""
    values, codes = _distinct(column)
    added: dict[str, int] = {}
    if field.type in WORD_TYPES:
        read = [read_word(field, value, added) for value in values]
    else:
        read = [read_measure(field, value) for value in values]
    for row in np.flatnonzero(look_up([cell is None for cell in read], codes) == 1).tolist():
        errors.setdefault(row, (field, values[int(codes[row])]))
    cells = look_up(np.array(read, dtype=np.float64), codes)
    return Column(field, cells, [*field.levels, *added])


def _distinct(column: Column) -> tuple[list[Any], Floats]:
    if column.field.type == "vector":
        return [[0.0] * column.field.width], np.zeros(column.values.shape[0])
    if column.originals is not None:
        return list(column.originals), np.arange(len(column.originals), dtype=np.float64)
    if column.field.type in WORD_TYPES and len(column.levels) <= len(column.values):
        return list(column.levels), column.values
    present = ~np.isnan(column.values)
    codes = np.full(len(present), np.nan)
    cells, codes[present] = np.unique(column.values[present], return_inverse=True)
    return [json_value(column, cell) for cell in cells.tolist()], codes


def _conform(table: Table, schema: Schema, strays_fail: bool, named: bool = False) -> tuple[Table, Errors]:
    if not named and (flat := _as_flat_numbers(table, schema)) is not None:
        return read_matrix(flat, schema), {}
    found = schema.find_in(table.names) if named else schema.match(table.names)
    errors: Errors = {}
    warnings, beyond = list(table.warnings), table.beyond
    levels, vectors = dict(schema.levels), {}
    copied: dict[int, int] = {}
    converted: dict[int, Floats] = {}
    for field in schema.fields:
        if not field.used:
            continue
        column = table.column(found[field.name])
        same_type = field.type == column.field.type
        if field.type == "vector" and sparse.issparse(column.values):
            vectors[field.name], lost = reindex(column, field)
            if lost is not None:
                beyond = lost
                warnings.append(unseen_indices(field))
        elif field.type == "vector":
            vectors[field.name] = _dense_vectors(table, column, field, errors)
        elif same_type and field.type != "category":
            if strays_fail and column.originals is not None:
                for row in np.flatnonzero(np.isnan(column.values)).tolist():
                    if column.originals[row] is not None:
                        errors.setdefault(row, (field, column.originals[row]))
            copied[schema.positions[field.name]] = table.schema.positions[column.field.name]
            if field.type == "text":
                levels[field.name] = column.levels
        else:
            column = convert(column, field, errors)
            converted[schema.positions[field.name]] = column.values
            if field.type in WORD_TYPES:
                levels[field.name] = column.levels

    everything = list(range(len(schema.scalars)))
    if list(copied.values()) == everything and len(table.schema.scalars) == len(everything):
        cells = table.cells
    else:
        cells = np.full((len(table), len(everything)), np.nan, order="F" if np.isfortran(table.cells) else "C")
        cells[:, list(copied)] = table.cells[:, list(copied.values())]
        for position, values in converted.items():
            cells[:, position] = values
    return Table(schema, cells, levels, vectors, warnings=tuple(warnings), beyond=beyond), errors


def _as_flat_numbers(table: Table, schema: Schema) -> Floats | None:
    """Unnamed numbers for a model with a vector input, or one vector for a model of plain columns, as one matrix."""
    if schema.vectors and table.names == numbered(len(table.schema.scalars)) and not table.levels:
        return table.cells
    if table.schema.vectors and not schema.vectors and schema.numeric and len(table.names) <= 2:
        block = table.column(table.schema.vectors[0].name)
        if not schema.find_in(table.names).keys() & {field.name for field in schema.fields if field.used}:
            if not sparse.issparse(block.values):
                return np.asarray(block.values)
            if block.field.width <= schema.flat_width:
                padded = replace(block.field, width=schema.flat_width)
                return np.asarray(reindex(block, padded)[0].toarray())
    return None


def _dense_vectors(table: Table, column: Column, field: Field, errors: Errors) -> Matrix:
    if column.field.type == "vector" and column.field.width == field.width:
        return column.values
    block = np.full((len(table), field.width), np.nan)
    for row, value in enumerate(table.values(column.field.name)):
        if (vector := read_vector(field, value)) is None:
            errors.setdefault(row, (field, value))
        else:
            block[row] = vector
    return block
