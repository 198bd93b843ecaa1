"""The typed table. It is NumPy throughout, so that one row costs no more than a few small arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from app.errors import Notice
from app.tables.schema import WORD_TYPES, Field, Schema
from solver.arrays import Floats, Matrix

ROWS_FOR_THREADS = 10_000  # on shorter columns, threads mostly wait for the interpreter
Rows = NDArray[Any] | Sequence[int] | slice


@dataclass(frozen=True)
class Column:
    """One column, apart from its table. `values` are its cells, or a matrix for a vector."""

    field: Field
    values: Any
    levels: Sequence[str] = ()
    originals: NDArray[np.object_] | None = None


@dataclass(slots=True)
class Table:
    """Rows of typed columns.

    All but vectors share `cells`, at `schema.positions`, with NaN for missing: a boolean is 0 or 1, a datetime is
    seconds since 1970 in UTC, and a category or text is an index into its `levels`. `originals` keeps the values as
    uploaded wherever a float loses something: an integer past 2^53, a number sent as a string, a stray word.
    """

    schema: Schema
    cells: Floats
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    vectors: Mapping[str, Matrix] = field(default_factory=dict)
    originals: Mapping[str, NDArray[np.object_]] = field(default_factory=dict)
    warnings: tuple[Notice, ...] = ()  # from reading rows for a model; its pipeline passes them on
    beyond: Floats | None = None  # the norm of each row's values at vector indices that the model does not have

    @classmethod
    def of(cls, columns: Sequence[Column]) -> "Table":
        builder = TableBuilder(
            np.empty((columns[0].values.shape[0], sum(c.field.type != "vector" for c in columns)), order="F")
        )
        for column in columns:
            builder.add(column)
        return builder.table()

    @classmethod
    def concat(cls, tables: Sequence["Table"]) -> "Table":
        """Tables with the same columns, one below the other."""
        first = tables[0]
        if len(tables) == 1:
            return first
        cells = np.concatenate([table.cells for table in tables])
        levels: dict[str, Sequence[str]] = {}
        for name in first.levels:
            codes: dict[str, int] = {}
            cells[:, first.schema.positions[name]] = np.concatenate(
                [
                    look_up([codes.setdefault(level, len(codes)) for level in table.levels[name]], table.numbers(name))
                    for table in tables
                ]
            )
            levels[name] = list(codes)
        vectors = {name: _stack([table.vectors[name] for table in tables]) for name in first.vectors}
        kept = {name for table in tables for name in table.originals}
        originals = {name: objects([value for table in tables for value in table.values(name)]) for name in kept}
        return cls(first.schema, cells, levels, vectors, originals)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def names(self) -> list[str]:
        return self.schema.names

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.schema.fields

    def numbers(self, name: str) -> Floats:
        """A view of a column's cells. Equal values have equal cells, so they also serve to group rows."""
        return self.cells[:, self.schema.positions[name]]

    def column(self, name: str) -> Column:
        values = self.vectors[name] if name in self.vectors else self.numbers(name)
        return Column(self.schema.by_name[name], values, self.levels.get(name, ()), self.originals.get(name))

    def missing(self, name: str) -> NDArray[np.bool_]:
        values = self.column(name).values
        if sparse.issparse(values):
            return np.zeros(len(self), dtype=bool)
        return np.asarray(np.isnan(values if values.ndim == 1 else values[:, 0]))

    def take(self, rows: Rows) -> "Table":
        """The rows at these positions, under this mask or in this slice."""
        vectors = {name: block[rows] for name, block in self.vectors.items()}
        originals = {name: values[rows] for name, values in self.originals.items()}
        beyond = None if self.beyond is None else self.beyond[rows]
        return Table(self.schema, self.cells[rows], self.levels, vectors, originals, self.warnings, beyond)

    def select(self, names: Sequence[str]) -> "Table":
        return Table.of([self.column(name) for name in names])

    def compact(self) -> "Table":
        """Without the categories and texts that none of these rows holds."""
        cells, levels = self.cells, dict(self.levels)
        for name, words in self.levels.items():
            codes = cells[:, self.schema.positions[name]]
            held = np.zeros(len(words) + 1, dtype=bool)
            held[_indices(codes)] = True
            if not held[:-1].all():
                cells = cells.copy(order="K") if cells is self.cells else cells
                cells[:, self.schema.positions[name]] = look_up(np.cumsum(held[:-1]) - 1.0, codes)
                levels[name] = [words[code] for code in np.flatnonzero(held[:-1]).tolist()]
        return replace(self, cells=cells, levels=levels)

    def values(self, name: str) -> list[Any]:
        """A column as JSON values, as uploaded. A sparse vector is `{index: value}`."""
        column = self.column(name)
        if column.originals is not None:
            return list(column.originals)
        if sparse.issparse(column.values):
            rows = column.values.tolil()
            return [
                {str(index + column.field.first_index): value for index, value in zip(*row, strict=True)}
                for row in zip(rows.rows, rows.data, strict=True)
            ]
        cells = zip(column.values.tolist(), self.missing(name).tolist(), strict=True)
        return [None if missing else json_value(column, cell) for cell, missing in cells]

    def records(self) -> list[dict[str, Any]]:
        columns = [self.values(name) for name in self.names]
        return [dict(zip(self.names, row, strict=True)) for row in zip(*columns, strict=True)]

    def series(self, name: str) -> pl.Series:
        """A column for writing to a file; a vector is written as JSON text."""
        column = self.column(name)
        kind = column.field.type
        if kind == "vector":
            texts = [None if value is None else str(value).replace("'", '"') for value in self.values(name)]
            return pl.Series(name, texts, pl.String)
        if column.originals is not None:
            exact = column.field.whole and all(type(value) is not str for value in column.originals)
            return pl.Series(name, list(column.originals), pl.Int64 if exact else pl.String, strict=False)
        cells = pl.Series(name, column.values, nan_to_null=True)
        if kind in WORD_TYPES:
            return pl.Series(name, column.levels, pl.String).gather(cells.cast(pl.UInt32))
        if kind == "datetime":
            return (cells * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return cells.cast(pl.Boolean if kind == "boolean" else pl.Int64 if column.field.whole else pl.Float64)


class TableBuilder:
    """Takes columns one at a time, so that each can be freed as soon as it is copied."""

    def __init__(self, cells: Floats) -> None:
        self._cells = cells
        self._filled = 0
        self._fields: list[Field] = []
        self._levels: dict[str, Sequence[str]] = {}
        self._vectors: dict[str, Matrix] = {}
        self._originals: dict[str, NDArray[np.object_]] = {}

    def add(self, column: Column) -> None:
        name = column.field.name
        self._fields.append(column.field)
        if column.field.type == "vector":
            self._vectors[name] = column.values
            return
        self._cells[:, self._filled] = column.values
        self._filled += 1
        if column.field.type in WORD_TYPES:
            self._levels[name] = column.levels
        if column.originals is not None:
            self._originals[name] = column.originals

    def table(self) -> Table:
        cells = self._cells[:, : self._filled]
        return Table(Schema(self._fields), cells, self._levels, self._vectors, self._originals)


def json_value(column: Column, cell: Any) -> Any:
    """What a cell that is not missing stands for."""
    match column.field.type:
        case "category" | "text":
            return column.levels[int(cell)]
        case "boolean":
            return bool(cell)
        case "datetime":
            return datetime.fromtimestamp(cell, UTC).replace(tzinfo=None).isoformat()
        case _:
            return int(cell) if column.field.whole else cell


def look_up(values: Sequence[float] | Floats, codes: Floats) -> Floats:
    """`values[codes]`, where a missing code gives a missing value."""
    return np.asarray(np.append(values, np.nan)[_indices(codes)])


def _indices(codes: Floats) -> NDArray[np.intp]:
    return np.asarray(np.fmax(codes, -1).astype(np.intp))


def objects(values: Sequence[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, dtype=object, count=len(values))


def _stack(blocks: Sequence[Matrix]) -> Matrix:
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.concatenate(blocks)
