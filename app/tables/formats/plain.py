"""Columns of a delimited file that start with plain numbers, which Polars can parse as it reads the lines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from app.tables.context import Context
from app.tables.layout import named
from app.tables.schema import Field
from app.tables.spelling import MISSING, UNMISTAKABLE, Decimal
from app.tables.typed import EXACT_INTEGERS
from app.tables.words import measures, stripped
from solver.arrays import Floats

_INTEGER = r"-?(?:0|[1-9]\d{0,14})"
_INTEGERS = re.compile(rf"(?:{_INTEGER}\n)++", re.ASCII)
_DECIMALS: dict[Decimal, re.Pattern[str]] = {
    mark: re.compile(rf"(?:{_INTEGER}(?:[{mark}]\d+)?(?:[eE][-+]?\d+)?\n)++", re.ASCII) for mark in (".", ",")
}
_POSTCODE_DIGITS = 5


@dataclass(frozen=True)
class Plain:
    field: Field
    missing: str | None  # the file's word for a missing value

    def copy(self, series: pl.Series, room: Floats) -> bool:
        """Fills `room`, and says whether every value is such a number as the column's first ones were."""
        if series.dtype == pl.String:
            texts = stripped(series)
            room[:], strays = measures(texts, self.field)
            if strays or (self.field.whole and texts.filter(~np.isnan(room)).str.contains(r"[.,eE]|^0\d").any()):
                return False
        else:
            room[:] = series.to_numpy()
        limit = EXACT_INTEGERS if self.field.whole else np.inf
        return not (len(room) and (np.fmax.reduce(room) >= limit or np.fmin.reduce(room) <= -limit))


def plain_columns(sample: Sequence[Sequence[str]], header: list[str], context: Context) -> dict[int, Plain]:
    """By position. A column whose decimal mark is in doubt is not among them."""
    columns = dict(enumerate(zip(*sample, strict=True)))
    commas = context.reading.separator == ";" or any(re.search(r"\d,\d", " ".join(row)) for row in sample)
    if context.schema is not None and columns:
        names = named(header, [not any(cells) for cells in columns.values()], replace(context, warnings=[]))
        wanted = context.wanted(list(names.values())) or {}
        columns = {at: columns[at] for at, name in names.items() if name in wanted and wanted[name].type == "number"}
        commas |= any(field.decimal == "," for field in wanted.values())

    plain, told = {}, context.options.decimal
    for at, cells in columns.items():
        missing = Counter({cell: cells.count(cell) for cell in sorted(set(cells)) if cell.lower() in MISSING})
        numbers = [cell for cell in cells if cell not in missing]
        text = "\n".join(numbers) + "\n"
        word = next((word for word, _ in missing.most_common() if word), None)
        if _INTEGERS.fullmatch(text):
            # Digits of one length may be postcodes, and the ones with a leading zero may come later.
            if len(numbers[0]) < _POSTCODE_DIGITS or len(set(map(len, numbers))) > 1:
                plain[at] = Plain(Field("", "number", whole=True), word)
            continue
        for mark, pattern in _DECIMALS.items():
            if pattern.fullmatch(text) and (told == mark if told else not commas or UNMISTAKABLE.search(text)):
                plain[at] = Plain(Field("", "number", decimal=mark), word)
                context.reading.decimal = context.reading.decimal or mark
                break
    # Whole numbers show no mark, but at prediction time they may come with the one that the file's others have.
    mark = told or context.reading.decimal or "."
    return {at: Plain(replace(p.field, decimal=mark), p.missing) if p.field.whole else p for at, p in plain.items()}
