"""Parquet, Arrow and .npy: files that bring their own types."""

import math
import tokenize

import numpy as np
import polars as pl
from numpy.lib import format as npy

from app.errors import Invalid
from app.tables.context import Context
from app.tables.rows import read_matrix
from app.tables.schema import numbered
from app.tables.source import File, damaged, head
from app.tables.sparse import STRUCT_FIELDS, from_struct
from app.tables.table import Table
from app.tables.typed import Found, typed_table

_BATCH_CELLS = 1 << 22


def read_columnar(file: File, context: Context) -> Table:
    parquet = context.reading.format == "parquet"
    try:
        if parquet or head(file, 6) == b"ARROW1":
            scan = pl.scan_parquet(file) if parquet else pl.scan_ipc(file)
        else:
            scan = pl.read_ipc_stream(file).lazy()
        frame = _collect(scan, context)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise damaged("Parquet" if parquet else "Arrow", error) from error
    columns = [part for series in frame for part in _flat(series) if part.name != "__index_level_0__"]
    names = context.column_names([series.name for series in columns])
    found: dict[str, Found] = dict(zip(names, columns, strict=True))
    schema = context.schema
    for name, series in zip(names, columns, strict=True):
        if series.dtype == pl.Struct and len(series):
            first_index = schema.vectors[0].first_index if schema and schema.vectors else 1
            found[name] = vector = from_struct(series.alias(name), first_index, context.limits)
            if schema and not schema.vectors and len(columns) == 1:
                return Table.of([vector])
    return typed_table(found, context)


def _collect(scan: pl.LazyFrame, context: Context) -> pl.DataFrame:
    """A small file can unpack to any size, so it is measured before it is read, and again as it is."""
    width = max(1, len(scan.collect_schema()))
    context.limits.check_columns(width)
    context.limits.check_bytes(8 * width * scan.select(pl.len()).collect().item())
    batches, size = [], 0
    for batch in scan.collect_batches(chunk_size=max(1, _BATCH_CELLS // width), lazy=True):
        batches.append(batch)
        # Equal texts may share their bytes, but each is worked on by itself.
        texts = sum(series.str.len_bytes().cast(pl.Int64).sum() for series in batch if series.dtype == pl.String)
        context.limits.check_bytes(size := size + int(max(batch.estimated_size(), texts)))
    return pl.concat(batches) if batches else pl.DataFrame()


def _flat(series: pl.Series) -> list[pl.Series]:
    if isinstance(series.dtype, pl.Extension):
        series = series.ext.storage()
    if series.dtype != pl.Struct or set(series.struct.fields) - {"type"} == STRUCT_FIELDS:
        return [series]
    return [leaf for part in series.struct.unnest() for leaf in _flat(part.alias(f"{series.name}.{part.name}"))]


def read_npy(file: File, context: Context) -> Table:
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(file)
        kinds = {dtype[name].kind for name in dtype.names} if dtype.names else {dtype.kind}
        if not kinds <= set("fiubUM") or len(shape) not in ((1,) if dtype.names else (1, 2)):
            raise Invalid(
                "bad_array",
                f"The array has shape {shape} and type {dtype}. Save a 2-D array of numbers, with a row for each case.",
            )
        context.limits.check_bytes(size := math.prod(shape) * dtype.itemsize)
        array = np.frombuffer(file.read(size), dtype).reshape(shape, order="F" if by_column else "C")
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise damaged(".npy", error) from error
    array = array.astype(dtype.newbyteorder("="), copy=False)

    schema = context.schema
    if dtype.names:
        columns = dict(zip(context.column_names(dtype.names), (array[name] for name in dtype.names), strict=True))
    else:
        if array.ndim == 1:
            array = array[None, :] if schema and len(array) == schema.flat_width else array[:, None]
        if schema and array.shape[1] != len(schema.file_columns) + sum(field.width - 1 for field in schema.vectors):
            return read_matrix(array, schema)
        context.limits.check_columns(array.shape[1])
        columns = dict(zip(numbered(array.shape[1]), array.T, strict=True))
    return typed_table({name: _series(values) for name, values in columns.items()}, context)


def _series(values: np.ndarray) -> pl.Series:
    wide = {"f": "float64", "M": "datetime64[us]"}.get(values.dtype.kind, values.dtype.str)
    return pl.Series(values.astype(wide, copy=False))
