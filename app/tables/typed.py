"""From the columns that a reader found to a typed table. Under a model's schema nothing is guessed."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from app.errors import Invalid
from app.tables import words
from app.tables.cells import read_vector, unreadable
from app.tables.context import Context, no_rows
from app.tables.habits import settle
from app.tables.schema import WORD_TYPES, Field
from app.tables.spelling import SERIAL_DAYS, SERIAL_OF_1970, listing, quote
from app.tables.table import Column, Table, TableBuilder, json_value, objects
from solver.arrays import Floats

Found = pl.Series | Column  # a `Column` is one that the reader could type itself
EXACT_INTEGERS = 2**53
# `date`, `order_date` or `OrderDate`, but not `update` or `sales_to_date`.
_DATE_NAME = re.compile(r"(?:(?:^|(?<![Tt]o)[ _.-])(?i:date|datetime|timestamp)|[a-z](?<!To)Date)$")
_STRAY_SHARE = 0.05
_MIXED_SHARE = 0.2
_MOST_LABELS = 1000
_YEARS_1_TO_9999 = -62_135_596_800, 253_402_300_799


def typed_table(found: Mapping[str, Found], context: Context, cells: Floats | None = None) -> Table:
    """`cells` is room for the table, in which the reader may already have put columns at their own positions."""
    first = next(iter(found.values()), None)
    rows = 0 if first is None else len(first) if isinstance(first, pl.Series) else first.values.shape[0]
    if not rows:
        raise no_rows()
    context.limits.check_columns(len(found))
    wanted = context.wanted(list(found))
    if wanted is not None:
        found = {name: column for name, column in found.items() if name in wanted}
    texts = {name: column for name, column in found.items() if _is_text(column) and isinstance(column, pl.Series)}
    fields = _text_fields(texts, wanted, context)

    builder = TableBuilder(np.empty((rows, len(found)), order="F") if cells is None else cells)
    for name, column in found.items():
        if name in texts:
            column = _from_text(fields[name], texts[name], context)
        elif isinstance(column, pl.Series):
            column = _from_typed(wanted[name].name if wanted else name, column, context)
        if wanted:
            builder.add(replace(column, field=replace(column.field, name=wanted[name].name)))
        else:
            builder.add(_serials_as_dates(column, context))
    return builder.table()


def _serials_as_dates(column: Column, context: Context) -> Column:
    """A spreadsheet saves a date whose cell has no format as a count of days. Only its name tells it from a number."""
    name = column.field.name
    if column.field.type != "number" or column.originals is not None or not _DATE_NAME.search(name):
        return column
    if not SERIAL_DAYS[0] <= np.fmin.reduce(column.values) <= np.fmax.reduce(column.values) <= SERIAL_DAYS[1]:
        return column
    context.warn("serial_dates", f"Column {name!r} was read as a spreadsheet's dates. If it holds none, rename it.")
    return Column(Field(name, "datetime"), ((column.values - SERIAL_OF_1970) * 86_400).round(3))


def _is_text(column: Found) -> bool:
    return isinstance(column, pl.Series) and column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _text_fields(texts: dict[str, pl.Series], wanted: dict[str, Field] | None, context: Context) -> dict[str, Field]:
    """The type that each column of text is likely to have, and the habits in which it is written."""
    evidence: dict[Field, list[str]] = {}
    for name, series in texts.items():
        lengths = series.cast(pl.String).str.len_bytes()
        if (row := lengths.arg_max()) is not None:
            context.limits.check_cell(lengths[row], f"Row {row + 1}, column {name!r}")
        field = wanted[name] if wanted else Field(name, words.likely_type(series))
        telling = []
        if field.type in ("number", "datetime"):
            texts[name] = words.stripped(series)
            if not wanted and field.type == "number" and words.are_codes(texts[name]):
                field = Field(name, "category")
            else:
                telling = words.telling(texts[name], field.type)
        evidence[field] = telling
    return dict(zip(texts, settle(evidence, context), strict=True))


def _from_text(field: Field, texts: pl.Series, context: Context) -> Column:
    if field.type in WORD_TYPES:
        return words.word_column(field, texts, context)
    if field.type == "vector":
        return _vectors_from_text(field, words.stripped(texts), context)
    # JSON and Parquet have types of their own, so a label that they hold as a string goes back as a string.
    quoted = context.schema is None and context.reading.format not in ("csv", "tsv", "xlsx")
    if field.type == "boolean":
        if quoted:
            return words.word_column(Field(field.name, "category"), texts, context)
        texts = words.stripped(texts)
    cells, strays = words.measures(texts, field)
    if context.schema is not None:
        if strays:
            raise unreadable(field, strays[0], texts[strays[0]])
        return Column(field, cells)
    if strays and not _are_slips(field, cells, texts.gather(strays), context):
        return words.word_column(Field(field.name, "category"), texts, context)

    present = ~np.isnan(cells)
    if field.type == "number" and present.any() and not (cells[present] % 1).any():
        pointed = texts.filter(present).str.contains(f"[{field.decimal}eE]").any()
        field = replace(field, whole=not pointed and bool(np.abs(cells[present]).max() < 1e19))
    column = Column(field, cells)
    huge = field.whole and np.abs(cells[present]).max() >= EXACT_INTEGERS
    if quoted and field.type == "number" and (huge or texts.n_unique() <= _MOST_LABELS):
        values: list[Any] = texts.set(pl.Series(~present), None).to_list()
    elif huge:
        values = texts.cast(pl.Int128, strict=False).fill_null(pl.Series(cells).cast(pl.Int128, strict=False)).to_list()
    elif strays:
        values = [None if cell != cell else json_value(column, cell) for cell in cells.tolist()]
    else:
        return column
    for row, text in zip(strays, texts.gather(strays), strict=True):
        values[row] = text
    if strays:
        _report_strays(field, strays, values, context)
    return replace(column, originals=objects(values))


def _are_slips(field: Field, cells: Floats, strays: pl.Series, context: Context) -> bool:
    """Whether these few words are mistakes among measurements, rather than values of a category such as `5+`."""
    read = cells[~np.isnan(cells)]
    share = len(strays) / (len(read) + len(strays))
    graded = share > 0.01 and len(strays) > 2 * strays.n_unique() and len(np.unique(read)) <= 12
    if not graded and (share <= _STRAY_SHARE or (len(strays) <= 2 and len(read) >= 2 * len(strays))):
        return True
    if share > _MIXED_SHARE:
        return False
    context.warn(
        "mixed_column",
        f"Column {field.name!r} is read as a category: it holds mostly {field.type}s, but also "
        f"{listing(strays.unique(maintain_order=True).head(4).to_list())} ({len(strays):,} rows in all).",
    )
    return False


def _report_strays(field: Field, rows: list[int], values: Any, context: Context) -> None:
    shown = ", ".join(f"row {row + 1} holds {quote(values[row])}" for row in rows[:5])
    more = f", and {len(rows) - 5:,} more rows hold the like" if len(rows) > 5 else ""
    context.warn(
        "stray_value",
        f"Column {field.name!r} holds {field.type}s, but {shown}{more}. That counts as missing. "
        "Correct the file, or train with the column's type set to `category`.",
    )


def _vectors_from_text(field: Field, texts: pl.Series, context: Context) -> Column:
    if context.schema is None:
        field = replace(field, width=texts.filter(texts.str.starts_with("["))[0].count(",") + 1)
    context.limits.check_bytes(8 * len(texts) * field.width)
    block = np.empty((len(texts), field.width))
    for row, text in enumerate(texts):
        if (vector := read_vector(field, text)) is None:
            raise unreadable(field, row, text)
        block[row] = vector
    return Column(field, block)


def _from_typed(name: str, series: pl.Series, context: Context) -> Column:
    dtype = series.dtype
    if isinstance(dtype, pl.List | pl.Array):
        return _from_lists(name, series.cast(pl.List(dtype.inner)), context)
    if dtype == pl.Boolean:
        return Column(Field(name, "boolean"), series.cast(pl.Float64).to_numpy())
    if dtype == pl.Binary:
        return words.word_column(Field(name, "category"), series.bin.encode("hex"), context)
    if dtype in (pl.Date, pl.Datetime):
        unit = dtype.time_unit if isinstance(dtype, pl.Datetime) else "d"
        ticks = series.to_physical().cast(pl.Float64).to_numpy()
        cells = ticks * 86_400 if unit == "d" else ticks / {"ms": 1e3, "us": 1e6, "ns": 1e9}[unit]
        if (outside := (cells < _YEARS_1_TO_9999[0]) | (cells > _YEARS_1_TO_9999[1])).any():
            raise unreadable(Field(name, "datetime"), int(outside.argmax()), "a year outside 1 to 9999")
        return Column(Field(name, "datetime"), cells)
    if dtype in (pl.Time, pl.Duration):
        series = series.cast(pl.Duration("us")).to_physical() / 1e6

    field = Field(name, "number", whole=series.dtype.is_integer())
    cells = series.cast(pl.Float64).to_numpy()
    if field.whole and (np.abs(cells) >= EXACT_INTEGERS).any():
        if (np.abs(cells) > 2.0**63).any():
            return words.word_column(Field(name, "category"), series, context)
        return Column(field, cells, originals=objects(series.to_list()))
    if strays := np.flatnonzero(np.isinf(cells)).tolist():
        if context.schema is not None:
            raise unreadable(field, strays[0], np.inf)
        values = [None if cell != cell else cell if abs(cell) < np.inf else str(cell) for cell in cells.tolist()]
        _report_strays(field, strays, values, context)
        return Column(field, np.where(np.isinf(cells), np.nan, cells), originals=objects(values))
    return Column(field, cells)


def _from_lists(name: str, lists: pl.Series, context: Context) -> Column:
    inner = lists.dtype.inner  # type: ignore[attr-defined]
    if inner in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return words.word_column(Field(name, "text"), lists.cast(pl.List(pl.String)).list.join(" "), context)
    if not (inner.is_numeric() or inner == pl.Boolean):
        raise Invalid("bad_column", f"Column {name!r} holds lists of {inner}. Flatten it, or leave it out.")
    lengths = lists.list.len().fill_null(0).to_numpy()
    present = lengths > 0
    field = Field(name, "vector", width=max(1, int(lengths[present.argmax()])))
    context.limits.check_bytes(8 * len(lists) * field.width)
    if (odd := present & (lengths != field.width)).any():
        raise unreadable(field, int(odd.argmax()), lists[int(odd.argmax())].to_list())
    block = np.full((len(lists), field.width), np.nan)
    block[present] = lists.filter(present).list.to_array(field.width).cast(pl.Array(pl.Float64, field.width)).to_numpy()
    if (odd := present & ~np.isfinite(block).all(axis=1) & ~np.isnan(block).all(axis=1)).any():
        raise unreadable(field, int(odd.argmax()), "a list with a missing or infinite value")
    return Column(field, block)
