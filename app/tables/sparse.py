"""Sparse vectors, whose indices must mean at prediction time what they meant in training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from app.errors import Invalid, Notice, TooLarge
from app.tables.cells import read_vector, unreadable
from app.tables.options import Limits
from app.tables.schema import Field
from app.tables.table import Column
from solver.arrays import Floats

STRUCT_FIELDS = {"size", "indices", "values"}


def reindex(column: Column, field: Field) -> tuple[Any, Floats | None]:
    """The block padded or cut to the field's indices, and, if any value was cut, the norm of each row's loss."""
    block = column.values
    shift = column.field.first_index - field.first_index
    if shift == 0 and column.field.width == field.width:
        return block, None
    data, indices, starts, beyond = block.data, block.indices + shift, block.indptr, None
    known = (indices >= 0) & (indices < field.width)
    if not known.all():
        rows = np.repeat(np.arange(block.shape[0]), np.diff(starts))
        beyond = np.sqrt(np.bincount(rows[~known], np.square(data[~known]), block.shape[0]))
        data, indices, starts = data[known], indices[known], np.append(0, np.cumsum(known))[starts]
    return sparse.csr_array((data, indices, starts), shape=(block.shape[0], field.width)), beyond


def unseen_indices(field: Field) -> Notice:
    last = field.first_index + field.width - 1
    return Notice(
        "unseen_index",
        f"Column {field.name!r} has values outside the indices that the model knows, {field.first_index} to {last}. "
        "They were ignored.",
    )


def from_objects(field: Field, values: Sequence[Any]) -> Column:
    """JSON's `{index: value}` objects, as a column whose position 0 is index 0. Null is an empty one."""
    indices, data, starts = list[int](), list[float](), [0]
    for row, value in enumerate(values):
        if type(value) is dict:
            if not all(key.isdecimal() and len(key) < 10 and type(x) in (int, float) for key, x in value.items()):
                raise unreadable(field, row, value)
            entries = dict(sorted((int(key), x) for key, x in value.items()))
            indices += entries.keys()
            data += entries.values()
        elif value is not None:
            if (vector := read_vector(field, value)) is None:
                raise unreadable(field, row, value)
            filled = np.flatnonzero(np.nan_to_num(vector))
            indices += (filled + field.first_index).tolist()
            data += vector[filled].tolist()
        starts.append(len(data))
    width = max(indices, default=0) + 1
    block = sparse.csr_array((np.array(data, np.float64), np.array(indices, np.int32), starts), (len(values), width))
    return Column(Field(field.name, "vector", width=width, first_index=0), block)


def from_struct(series: pl.Series, first_index: int, limits: Limits) -> Column:
    """Arrow's and Parquet's `{size, indices, values}`, with indices from 0, as Spark writes sparse vectors."""
    fault = Invalid(
        "bad_column",
        f"Column {series.name!r} is no sparse vector. Give each row a `size`, distinct `indices` below it, "
        "and as many finite `values`.",
    )
    try:
        width = int(series.struct["size"].cast(pl.Int64).fill_null(0).to_numpy().max(initial=0))
        indices, values = series.struct["indices"].cast(pl.List(pl.Int32)), series.struct["values"].cast(pl.List(float))
    except pl.exceptions.PolarsError as error:
        raise fault from error
    if width > limits.max_feature_index:
        raise TooLarge(
            "index_too_large",
            f"Column {series.name!r} is wider than {limits.max_feature_index:,}. Raise SVMD_MAX_FEATURE_INDEX.",
        )
    counts = indices.list.len()
    if not width or counts.has_nulls() or not counts.equals(values.list.len()):
        raise fault
    positions, data = (lists.filter(counts > 0).explode().to_numpy(writable=True) for lists in (indices, values))
    if not (np.isfinite(data).all() and (positions >= 0).all() and (positions < width).all()):
        raise fault
    block = sparse.csr_array(
        (data, positions, np.append(0, np.cumsum(counts.to_numpy(), dtype=np.int64))), (len(series), width)
    )
    block.sort_indices()
    if not block.has_canonical_format:
        raise fault
    return Column(Field(series.name, "vector", width=width, first_index=first_index), block)
