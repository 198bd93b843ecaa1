"""Columns of text: what type they hold, and their cells. Polars reads the usual spellings, and `spelling` the rest."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from app.tables.cells import read_measure
from app.tables.context import Context
from app.tables.schema import ColumnType, Field
from app.tables.spelling import (
    BLANKS,
    GROUPED,
    MISSING,
    NUMBER_LIST,
    PADDING,
    TRUTH,
    UNMISTAKABLE,
    is_date,
    is_number,
    listing,
    word_key,
)
from app.tables.table import Column, look_up
from solver.arrays import Floats

_SAMPLE = 300
_MOST_MERGED_LEVELS = 20_000
_CODE = re.compile(r"0\d+|\d{20,}")
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|[^\s\u0e00-\u0eff\u3040-\u9fff]+")


def stripped(series: pl.Series) -> pl.Series:
    """Unpadded, and null where blank."""
    texts = series.cast(pl.String).str.strip_chars(PADDING)
    blank = texts.filter(texts.str.len_bytes() <= max(map(len, BLANKS))).unique()
    blank = blank.filter(blank.str.to_lowercase().is_in(list(BLANKS)))
    return texts.set(texts.is_in(blank.implode()), None) if len(blank) else texts


def _sample(texts: pl.Series) -> pl.Series:
    present = texts.drop_nulls() if texts.has_nulls() else texts
    return (
        present
        if len(present) <= _SAMPLE
        else present.gather(np.random.default_rng(0).integers(len(present), size=_SAMPLE))
    )


def likely_type(texts: pl.Series) -> ColumnType:
    """What most of these values are. Whether a category is really free text is for `word_column` to say."""
    sample = stripped(_sample(texts)).drop_nulls().to_list()
    if len(texts) > _SAMPLE and sum(text.lower() not in MISSING for text in sample) < _SAMPLE // 10:
        sample = stripped(_sample(texts.unique(maintain_order=True))).drop_nulls().to_list()
    values = [text for text in sample if text.lower() not in MISSING]
    if not values:
        return "category" if sample else "number"
    if all(text.lower() in TRUTH for text in values):
        return "boolean"
    if all(map(NUMBER_LIST.fullmatch, values)):
        return "vector"
    if 2 * sum(map(is_number, values)) > len(values):
        return "number"
    return "datetime" if 2 * sum(map(is_date, values)) > len(values) else "category"


def are_codes(texts: pl.Series) -> bool:
    """Digits that a number would spoil: postcodes with their leading zeros, or very long ids."""
    return bool(texts.str.contains(f"^(?:{_CODE.pattern})$").any() and not texts.str.contains(r"^-\d|\d[.,]\d").any())


def telling(texts: pl.Series, kind: ColumnType) -> list[str]:
    """Some of the values, with any that show the column's decimal mark or its order of day and month."""
    pattern = UNMISTAKABLE.pattern if kind == "number" else r"^(?:\d\d?[-/])?(?:1[3-9]|[23]\d)[-/]"
    marked = texts.filter(texts.str.contains("[.,]")) if kind == "number" else texts.drop_nulls()
    return [*marked.head(10), *marked.filter(marked.str.contains(pattern)).head(50)]


def measures(texts: pl.Series, field: Field) -> tuple[Floats, list[int]]:
    """The cells of a number, boolean or datetime column, and the rows that cannot be read."""
    if field.type == "number":
        quick = _usual_numbers(texts, field)
    elif field.type == "datetime":
        quick = _usual_dates(texts, field)
    else:
        quick = _none_read(texts)
    cells = quick.to_numpy(writable=True)
    rest = np.flatnonzero(~np.isfinite(cells) & texts.is_not_null().to_numpy())
    if not len(rest):
        return cells, []
    distinct, codes = factorise(texts.gather(rest))
    read = [read_measure(field, text) for text in distinct]
    cells[rest] = look_up(np.array(read, dtype=np.float64), codes)
    return cells, rest[look_up([cell is None for cell in read], codes) == 1].tolist()


def factorise(texts: pl.Series) -> tuple[pl.Series, Floats]:
    """The distinct texts in order of appearance, and each row's index among them."""
    coded = texts.cast(pl.Categorical(pl.Categories.random()))
    distinct = coded.drop_nulls().unique(maintain_order=True)
    ranks = np.full(len(distinct) + 1, np.nan)
    ranks[distinct.to_physical().to_numpy()] = np.arange(len(distinct))
    return distinct.cast(pl.String), ranks[coded.to_physical().fill_null(len(distinct)).to_numpy()]


def word_column(field: Field, series: pl.Series, context: Context) -> Column:
    """A category or a text. Spellings of one category are joined, unless a model is there to match them."""
    spellings, codes = factorise(series.cast(pl.String))
    tidied = stripped(spellings).str.normalize("NFC")
    levels = spellings
    if not tidied.equals(spellings):
        levels, recoded = factorise(tidied)
        codes = look_up(recoded, codes)
    if context.schema is not None:
        return Column(replace(field, levels=()), codes, levels.to_list())
    present = codes[~np.isnan(codes)]
    if _is_prose(_sample(levels).to_list(), len(levels), len(present)):
        return Column(replace(field, type="text"), codes, levels.to_list())
    column = Column(field, codes, levels.to_list())
    if context.options.keep_case or len(levels) > _MOST_MERGED_LEVELS:
        return column
    return _merge_spellings(column, present, context)


def _is_prose(sample: list[str], distinct: int, rows: int) -> bool:
    words = sum(len(_WORD.findall(text[:500])) for text in sample) / max(1, len(sample))
    if 2 * distinct > rows:
        return words >= (2.5 if distinct >= 10 else 5)
    return (words >= 5 and distinct > 12) or (words >= 3 and distinct > 50)


def _merge_spellings(column: Column, present: Floats, context: Context) -> Column:
    levels, groups = column.levels, defaultdict(list)
    for code, level in enumerate(levels):
        groups[word_key(level)].append(code)
    if len(groups) == len(levels):
        return column
    counts, target = np.bincount(present.astype(np.intp)), np.arange(len(levels))
    for key, codes in groups.items():
        commonest = max(codes, key=counts.__getitem__)
        # In short codes, such as `a` and `A` or `Aa` and `aa`, case has a meaning unless it is a rare slip.
        by_case = len(key) <= 2 and key != "no"
        target[[code for code in codes if not by_case or 10 * counts[code] < counts[commonest]]] = commonest
    kept, recoded = np.unique(target, return_inverse=True)
    if merged := [level for code, level in enumerate(levels) if target[code] != code]:
        context.warn(
            "merged_spellings",
            f"In column {column.field.name!r}, {listing(merged, 5)} joined the commoner spelling of the same word. "
            "Pass `keep_case=true` to keep them apart.",
        )
    return Column(column.field, look_up(recoded.astype(np.float64), column.values), [levels[code] for code in kept])


def _none_read(texts: pl.Series) -> pl.Series:
    return pl.repeat(None, len(texts), dtype=pl.Float64, eager=True)


def _usual_numbers(texts: pl.Series, field: Field) -> pl.Series:
    if field.decimal == "." and (plain := texts.cast(pl.Float64, strict=False)).null_count() == texts.null_count():
        return plain
    bare = pl.first().str.replace(r"^[$€£] ?| ?[€%]$", "")
    ungrouped = bare.str.replace_all(r"[, '’]" if field.decimal == "." else r"[. '’]", "")  # noqa: RUF001
    number = pl.when(bare.str.contains(f"^(?:{GROUPED[field.decimal].pattern})$")).then(ungrouped).otherwise(bare)
    number = number.str.replace(field.decimal, ".", literal=True).cast(pl.Float64, strict=False)
    return texts.to_frame("text").select(number).to_series()


def _usual_dates(texts: pl.Series, field: Field) -> pl.Series:
    """Those that are written like the first."""
    first = next(iter(texts.drop_nulls().head(1)), "")
    shape = re.fullmatch(r"(\d+)([-/.])\d\d?\2\d+(?:([ T])\d\d?:\d\d(:\d\d(?:\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?", first)
    if shape is None or not (len(shape[1]) == 4 or shape[2] == "." or field.day_first is not None):
        return _none_read(texts)
    order = "Ymd" if len(shape[1]) == 4 else "dmY" if shape[2] == "." or field.day_first else "mdY"
    pattern = shape[2].join("%" + part for part in order)
    if shape[3]:
        pattern += shape[3] + "%H:%M" + (":%S" if shape[4] else "")
        fractions = shape[4] and texts.str.contains(r":\d\d\.").any()  # much slower to parse
        pattern += ("%.f" if fractions else "") + ("%#z" if shape[5] else "")
    seconds = texts.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).dt.epoch("us").to_numpy() / 1e6
    # `%Y` also takes years of two digits, and of five.
    return pl.Series(np.where((seconds > -3e10) & (seconds < 2.5e11), seconds, np.nan))
