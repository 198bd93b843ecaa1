"""JSON and JSON Lines."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import orjson
import polars as pl

from app.errors import Invalid, TooLarge
from app.tables.cells import flatten, read_vector, unreadable
from app.tables.context import Context, no_rows
from app.tables.habits import settle
from app.tables.options import Limits
from app.tables.rows import read_rows
from app.tables.schema import Field, Schema, numbered
from app.tables.source import File
from app.tables.spelling import listing, spell
from app.tables.table import Column, Table
from app.tables.typed import Found, typed_table

_NAN = re.compile(rb'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)|NaN', re.DOTALL)
_CONTAINERS = {list, dict}


def read_json(file: File, context: Context) -> Table:
    document, lines = decode(file.read(), context.limits, context.options.format == "jsonl")
    context.reading.format = "jsonl" if lines else "json"
    if context.schema is not None:
        return _rows_for_model(document, context.schema, context)
    _check_depth(document, context.limits)
    columns = _columns(document, context)
    names = context.column_names(list(columns))
    return typed_table(
        {name: _series(name, values) for name, values in zip(names, columns.values(), strict=True)}, context
    )


def read_request(document: Any, schema: Schema, limits: Limits) -> Table:
    """A prediction body. Its depth is looked at only if it fails, since no value that a model reads is deep."""
    rows = document
    if type(document) is dict:
        rows = document.get("rows")
        if rows is None or ("rows" in schema.by_name and type(rows) is not list):
            rows = [document] if schema.find_in(flatten(document)) else None
        elif len(document) > 1:
            unknown = listing([name for name in document if name != "rows"])
            raise Invalid("unknown_field", f"The body has {unknown} beside `rows`. Options go in the URL.")
    try:
        return read_rows(rows, schema, limits)
    except (Invalid, RecursionError):
        _check_depth(document, limits)
        raise


def decode(data: bytes, limits: Limits, lines: bool = False) -> tuple[Any, bool]:
    """The document, and whether it was the list of a file's lines. Python writes a missing number as `NaN`."""
    try:
        if not lines:
            return orjson.loads(data), False
    except orjson.JSONDecodeError as error:
        if b"NaN" not in data and not (lines := _goes_on(error)):
            raise _bad_json(error, error.lineno, limits) from None
    if b"NaN" in data:
        data = _NAN.sub(lambda found: found[1] or b"null", data)
    try:
        if not lines:
            return orjson.loads(data), False
    except orjson.JSONDecodeError as error:
        if not _goes_on(error):
            raise _bad_json(error, error.lineno, limits) from None
    rows = []
    for number, line in enumerate(data.splitlines(), 1):
        try:
            if line.strip():
                rows.append(orjson.loads(line))
        except orjson.JSONDecodeError as error:
            raise _bad_json(error, number, limits) from None
    return rows, True


def _goes_on(error: orjson.JSONDecodeError) -> bool:
    return "after document" in error.msg


def _bad_json(error: orjson.JSONDecodeError, line: int, limits: Limits) -> Exception:
    if "depth" in error.msg or "recursion" in error.msg:
        return _too_deep(limits)
    return Invalid(
        "bad_json", f"The JSON is not valid at line {line}, character {error.colno}: {error.msg}. Correct it."
    )


def _too_deep(limits: Limits) -> TooLarge:
    return TooLarge(
        "too_deep",
        f"The JSON nests more than {limits.max_json_depth} levels. Flatten it, or raise SVMD_MAX_JSON_DEPTH.",
    )


def _check_depth(document: Any, limits: Limits) -> None:
    level = [document]
    for _ in range(limits.max_json_depth + 1):
        inner = [item.values() if type(item) is dict else item for item in level if type(item) in _CONTAINERS]
        if not inner:
            return
        level = [value for values in inner if not _CONTAINERS.isdisjoint(map(type, values)) for value in values]
    raise _too_deep(limits)


def _rows_for_model(document: Any, schema: Schema, context: Context) -> Table:
    if context.options.decimal is not None or context.options.day_first is not None:
        schema = Schema(settle(dict.fromkeys(schema.fields, ()), context), schema.file_columns)
    return read_request(document, schema, context.limits)


def _columns(document: Any, context: Context) -> dict[str, Sequence[Any]]:
    names = None
    if type(document) is dict:
        values = list(document.values())
        tables = [value for value in values if type(value) is list and value and type(value[0]) in _CONTAINERS]
        if type(document.get("rows")) is list or (
            len(tables) == 1 and (type(tables[0][0]) is dict or len(values) == 1 or "columns" in document)
        ):
            names, document = document.get("columns"), document.get("rows", tables and tables[0])
        elif values and all(type(value) in _CONTAINERS and len(value) == len(values[0]) for value in values):
            return {
                name: [cells.get(key) for key in values[0]] if type(cells) is dict is type(values[0]) else list(cells)
                for name, cells in document.items()
            }
        else:
            document = [document]
    if type(document) is not list or not document:
        raise no_rows()

    kind = type(document[0])
    for number, row in enumerate(document, 1):
        if type(row) is not kind or kind not in _CONTAINERS or (kind is list and len(row) != len(document[0])):
            raise Invalid(
                "bad_row", f"Row {number} does not fit. Send every row as an object, or as an array of one length."
            )
    if kind is list:
        context.limits.check_columns(width := len(document[0]))
        names = list(map(str, names)) if type(names) is list and len(names) == width else numbered(width)
        return dict(zip(context.column_names(names), zip(*document, strict=True), strict=True))
    if dict in set(map(type, chain.from_iterable(map(dict.values, document)))):
        document = list(map(flatten, document))
    keys = dict.fromkeys(chain.from_iterable(document))
    context.limits.check_columns(len(keys))
    context.limits.check_bytes(8 * len(keys) * len(document))
    # An object that is null in some rows leaves its own name behind, beside those of its parts.
    parents = {key.rpartition(".")[0] for key in keys if "." in key}
    columns = {key: [row.get(key) for row in document] for key in keys}
    return {key: cells for key, cells in columns.items() if key not in parents or any(c is not None for c in cells)}


def _series(name: str, values: Sequence[Any]) -> Found:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int}:
        return pl.Series(values, dtype=pl.Int128)
    if kinds <= {int, float}:
        return pl.Series(np.array(values, dtype=np.float64))
    if kinds in ({bool}, {str}):
        return pl.Series(values, dtype=pl.Boolean if kinds == {bool} else pl.String)
    first = next((value for value in values if type(value) is list and value), None)
    if first is not None and all(type(item) in (int, float) for item in first):
        field = Field(name, "vector", width=len(first))
        vectors = []
        for row, value in enumerate(values):
            if (vector := read_vector(field, value)) is None:
                raise unreadable(field, row, value)
            vectors.append(vector)
        return Column(field, np.stack(vectors))
    if kinds == {list}:
        return pl.Series([value and list(map(spell, value)) for value in values], dtype=pl.List(pl.String))
    return pl.Series([None if value is None else spell(value) for value in values], dtype=pl.String)
