"""Parquet, Arrow and .npy: files that bring their own types."""

import math
import tokenize
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.lib import format as npy

from app.errors import Invalid
from app.tables.context import Context
from app.tables.options import Limits
from app.tables.rows import read_matrix
from app.tables.schema import numbered
from app.tables.source import File, damaged
from app.tables.sparse import STRUCT_FIELDS, from_struct
from app.tables.table import Table
from app.tables.typed import Found, typed_table

_BATCH_CELLS = 1 << 22
_FRAME_MAGIC = {"zstd": 0xFD2FB528, "lz4": 0x184D2204}


def read_columnar(file: File, context: Context) -> Table:
    parquet = context.reading.format == "parquet"
    try:
        batches, size = [], 0
        for batch in (_parquet_batches if parquet else _arrow_batches)(file, context.limits):
            batches.append(batch)
            context.limits.check_bytes(size := size + _size(batch))
        frame = pl.concat(batches) if batches else pl.DataFrame()
    except (pa.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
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


def _parquet_batches(file: File, limits: Limits) -> Iterator[pl.DataFrame]:
    """A small file can unpack to any size, so its footer is asked first."""
    footer = pq.read_metadata(file)
    limits.check_columns(len(footer.schema.to_arrow_schema()))
    chunks = [footer.row_group(g).column(c) for g in range(footer.num_row_groups) for c in range(footer.num_columns)]
    limits.check_bytes(sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks))
    limits.check_bytes(8 * footer.num_rows * footer.num_columns)
    file.seek(0)
    yield from pl.scan_parquet(file).collect_batches(chunk_size=1 + _BATCH_CELLS // (1 + footer.num_columns), lazy=True)


def _arrow_batches(file: File, limits: Limits) -> Iterator[pl.DataFrame]:
    """Read by Arrow's own library, since a wrong length in a damaged file makes Polars end the process."""
    data = file.read()
    limits.check_bytes(_compressed_buffers_size(data))
    if data.startswith(b"ARROW1"):
        reader = pa.ipc.open_file(data)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    else:
        batches = reader = pa.ipc.open_stream(data)
    limits.check_columns(len(reader.schema))
    for batch in batches:
        limits.check_bytes(8 * batch.num_rows * batch.num_columns)
        batch.validate(full=True)
        yield pl.DataFrame(batch)


def _compressed_buffers_size(data: bytes) -> int:
    """Each is its unpacked length in eight bytes, then a frame. A frame that does not unpack was only a number."""
    total, words = 0, np.frombuffer(data, "<i8", len(data) // 8)
    for codec, magic in _FRAME_MAGIC.items():
        for at in np.flatnonzero(words[1:].view("<u4")[::2] == magic).tolist():
            with suppress(OSError):
                pa.input_stream(memoryview(data)[8 * at + 8 :], codec).read(1)
                total += max(0, int(words[at]))
    return total


def _size(batch: pl.DataFrame) -> int:
    """Equal texts may share their bytes, but each is worked on by itself."""
    texts = [series.cast(pl.String) for series in batch if series.dtype in (pl.String, pl.Categorical, pl.Enum)]
    return int(max(batch.estimated_size(), sum(series.str.len_bytes().cast(pl.Int64).sum() for series in texts)))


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
