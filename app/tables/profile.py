"""What a dataset holds, column by column."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel, Field
from scipy import sparse

from app.tables.schema import ColumnType
from app.tables.table import ROWS_FOR_THREADS, Column, Table, json_value
from solver.threads import parallel_map

PREVIEW_ROWS = 10
COMMONEST = 10
SHOWN_LENGTH = 200
SHOWN_ENTRIES = 20
EXACT_ROWS = 100_000
FEW_VALUES = 1000


class ValueCount(BaseModel):
    """A value, and how many rows hold it."""

    value: bool | int | float | str = Field(description="The value.")
    count: int = Field(description="Rows that hold it.")


class ColumnProfile(BaseModel):
    """One column of a dataset. What does not apply to its type is null."""

    name: str = Field(description="The column's name.")
    type: ColumnType = Field(description="What it holds.")
    missing: int = Field(description="Rows with no value.")
    distinct: int | None = Field(default=None, description="Different values.")
    distinct_is_estimate: bool = Field(
        default=False, description="Whether `distinct` is an estimate, as for varied numbers in over 100,000 rows."
    )
    min: int | float | str | None = Field(default=None, description="The least number or the earliest date.")
    max: int | float | str | None = Field(default=None, description="The greatest number or the latest date.")
    mean: float | None = Field(default=None, description="The mean of a number column.")
    std: float | None = Field(default=None, description="The standard deviation of a number column.")
    top: list[ValueCount] = Field(default=[], description="The commonest values, the commonest first.")
    width: int | None = Field(default=None, description="Values in each vector.")
    filled: float | None = Field(default=None, description="The share of a sparse vector's values that are not zero.")


class Profile(BaseModel):
    """A dataset at a glance."""

    rows: int = Field(description="Rows of data.")
    columns: list[ColumnProfile] = Field(description="The columns, in file order.")
    preview: list[dict[str, Any]] = Field(description="The first rows, with long texts and vectors cut short.")


def profile(table: Table) -> Profile:
    first_rows = table.take(slice(PREVIEW_ROWS)).records()
    describe, columns = partial(_describe, table), map(table.column, table.names)
    described = parallel_map(describe, columns) if len(table) > ROWS_FOR_THREADS else list(map(describe, columns))
    return Profile(
        rows=len(table),
        columns=described,
        preview=[{name: _shorten(value) for name, value in row.items()} for row in first_rows],
    )


def _describe(table: Table, column: Column) -> ColumnProfile:
    field, missing = column.field, table.missing(column.field.name)
    result = ColumnProfile(name=field.name, type=field.type, missing=int(np.count_nonzero(missing)))
    if field.type == "vector":
        result.width = field.width
        if sparse.issparse(column.values):
            result.filled = column.values.nnz / (len(table) * field.width)
        return result

    values = column.values[~missing] if result.missing else column.values
    if field.type in ("number", "datetime") and len(values):
        result.min, result.max = (json_value(column, float(end)) for end in (values.min(), values.max()))
        if field.type == "number":
            with np.errstate(over="ignore", invalid="ignore"):
                result.mean, result.std = (float(x) if np.isfinite(x) else None for x in (values.mean(), values.std()))
        if len(values) > EXACT_ROWS and (estimate := int(str(pl.Series(values).approx_n_unique()))) > FEW_VALUES:
            result.distinct, result.distinct_is_estimate = min(estimate, len(values)), True
            return result

    cells, counts = np.unique(values, return_counts=True)
    result.distinct = len(cells)
    for index in np.argsort(-counts, kind="stable")[:COMMONEST]:
        cell, value = float(cells[index]), json_value(column, float(cells[index]))
        if column.originals is not None:
            value = column.originals[np.argmax(column.values == cell)]
        result.top.append(ValueCount(value=_shorten(value), count=int(counts[index])))
    return result


def _shorten(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(list(value.items())[:SHOWN_ENTRIES])
    if isinstance(value, list):
        return value[:SHOWN_ENTRIES]
    return value[:SHOWN_LENGTH] if isinstance(value, str) else value
