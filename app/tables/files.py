"""From a file or a request body, in any format, to a table."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson
import polars as pl

from app.errors import Notice
from app.tables.conform import conform_body
from app.tables.options import DEFAULT_LIMITS, NO_OPTIONS, Limits, Reading, ReadOptions
from app.tables.rows import read_rows
from app.tables.schema import Field, Schema
from app.tables.table import Column, Table


@dataclass(frozen=True)
class Upload:
    table: Table
    reading: Reading
    warnings: tuple[Notice, ...] = ()


def read_file(source: Path | bytes, options: ReadOptions = NO_OPTIONS, limits: Limits = DEFAULT_LIMITS) -> Upload:
    data = source if isinstance(source, bytes) else source.read_bytes()
    if data.startswith((b"{", b"[")):
        rows = orjson.loads(data)
        frame = pl.DataFrame(rows["rows"] if isinstance(rows, dict) else rows, infer_schema_length=None)
    else:
        separator = max(",;\t", key=data[:1000].decode(errors="replace").count)
        frame = pl.read_csv(data, separator=separator, infer_schema_length=None, null_values=[" "], try_parse_dates=True)
    return Upload(Table.of([_column(series) for series in frame]), Reading(format="csv"))


def _column(series: pl.Series) -> Column:
    if series.dtype.is_temporal():
        return Column(Field(series.name, "datetime"), series.dt.epoch("ms").to_numpy() / 1000)
    if series.dtype == pl.String:
        levels = series.drop_nulls().unique(maintain_order=True).to_list()
        codes = series.cast(pl.Enum(levels)).to_physical().cast(pl.Float64).to_numpy()
        return Column(Field(series.name, "category"), codes, levels)
    if series.dtype == pl.List:
        block = np.array(series.to_list(), dtype=np.float64)
        return Column(Field(series.name, "vector", width=block.shape[1]), block)
    field = Field(series.name, "boolean" if series.dtype == pl.Boolean else "number", whole=series.dtype.is_integer())
    return Column(field, series.cast(pl.Float64).to_numpy())


def read_body(body: bytes, schema: Schema, options: ReadOptions = NO_OPTIONS, limits: Limits = DEFAULT_LIMITS) -> Table:
    if body.startswith((b"{", b"[")):
        rows = orjson.loads(body)
        return read_rows(rows.get("rows") if isinstance(rows, dict) else rows, schema, limits)
    return conform_body(read_file(body, options, limits).table, schema)


def warm_up() -> None:
    read_file(b"x,y\n1,a\n")
