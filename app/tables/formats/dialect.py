"""The separator and the quoting of a delimited file, and its rows as the standard library reads them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from app.tables.context import Context
from app.tables.schema import Schema
from app.tables.spelling import is_value, name_key

Quoting = Literal["doubled", "backslash", "none"]
_SEPARATORS = "\t;|,"  # in a tie the first wins, since commas also stand in numbers and in prose
_NO_SEPARATOR = "\x1f"
_JUDGED_LINES = 100


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoting: Quoting = "doubled"

    def rows(self, lines: Iterable[str], strict: bool = True) -> Any:
        return csv.reader(
            (line.strip() for line in lines) if self.separator == " " else lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_NONE if self.quoting == "none" else csv.QUOTE_MINIMAL,
            escapechar="\\" if self.quoting == "backslash" else None,
            skipinitialspace=True,
            strict=strict,
        )


def dialects(lines: list[str], context: Context) -> Iterator[Dialect]:
    """The ways to read a file that starts with these lines, the likeliest first."""
    told = context.options.separator or ("\t" if context.options.format == "tsv" else None)
    separator = "\t" if told == "tab" else told or _separator(lines[:_JUDGED_LINES], context)
    context.reading.separator = None if separator == _NO_SEPARATOR else separator
    context.reading.format = "tsv" if separator == "\t" else "csv"
    # Where every line of a TSV file is a whole row, a quote that is left open is part of the text,.
    if not (separator == "\t" and _quotes_join_rows(lines)):
        yield Dialect(separator)
        if any('\\"' in line for line in lines):
            yield Dialect(separator, "backslash")
    yield Dialect(separator, "none")


def _quotes_join_rows(lines: list[str]) -> bool:
    tabs = {line.count("\t") for line in lines if line.strip()}
    if len(tabs) > 1 or tabs == {0}:
        return False
    return any("\n" in cell and " " in cell for row in Dialect("\t").rows(lines, strict=False) for cell in row)


def _separator(lines: list[str], context: Context) -> str:
    """The one that cuts most lines into the same number of cells."""
    schema, scores = context.schema, dict[str, tuple[bool, int, int]]()
    needed = {name_key(field.name) for field in schema.fields if field.used} if schema else set()
    for separator in _SEPARATORS + " ":
        rows = [row for row in islice(Dialect(separator).rows(lines, strict=False), _JUDGED_LINES) if any(row)]
        if not rows:
            continue
        if needed and needed <= {name_key(cell) for cell in rows[0]} and (len(rows[0]) > 1 or separator == ","):
            return separator if len(rows[0]) > 1 else _NO_SEPARATOR
        width, count = Counter(map(len, reversed(rows))).most_common(1)[0]
        if width > 1 and (separator != " " or (not scores and all(map(is_value, rows[-1][:20])))):
            fits = schema is not None and width in (len(schema.names), len(schema.file_columns), schema.flat_width)
            misfits = len(rows) - list(map(len, rows)).index(width) - count  # but for titles
            cut_quotes = sum(cell.count('"') % 2 for row in rows for cell in row)
            scores[separator] = (fits, count - misfits, -cut_quotes)
    if schema is not None and [field.type for field in schema.fields] == ["text"]:
        scores = {mark: score for mark, score in scores.items() if mark == "\t" or _cuts_records(lines, mark, schema)}
    return max(scores, key=scores.__getitem__, default=_NO_SEPARATOR)


def _cuts_records(lines: list[str], separator: str, schema: Schema) -> bool:
    """For a model of one text: whether the lines are rows of its training file, rather than texts with punctuation."""
    lines = [line for line in lines if line.strip()]
    spaced = sum(f"{separator} " in re.sub(r'"[^"]*"', "", line) for line in lines)
    fits = [len(row) == len(schema.file_columns) for row in Dialect(separator).rows(lines, strict=False)]
    return 2 * spaced < len(lines) and 2 * sum(fits) > len(fits)
