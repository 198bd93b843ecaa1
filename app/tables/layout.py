"""Where the table lies among the rows of a text file or a sheet: its header, and the titles and totals around it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from app.errors import Invalid
from app.tables.context import Context, no_rows
from app.tables.schema import Schema, numbered
from app.tables.spelling import MISSING, is_number, is_value, listing, name_key

Row = Sequence[str]
_TOP_ROWS = 50  # the header is among these
_LONG_NAME = 40
_JUDGED_CELLS = 20_000
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?|sum:?|summe|gesamt", re.IGNORECASE)
_UNIT = re.compile(r"\(.*\)|\[.*\]|-?")


@dataclass(frozen=True)
class Layout:
    start: int  # the first row of data
    header: list[str]  # a name for each column, empty where it has none


def find_layout(rows: Sequence[Row], context: Context) -> Layout:
    """`rows` are the first ones, with their cells stripped."""
    numbers = [number for number, row in enumerate(rows) if any(row)]
    if not numbers:
        raise no_rows()
    numbers = numbers[: max(5, min(2 * _TOP_ROWS, _JUDGED_CELLS // max(map(len, rows))))]
    set_apart = len(numbers) > 2 and numbers[1] > numbers[0] + 1 and numbers[2] == numbers[1] + 1
    top = _Top([rows[number] for number in numbers], set_apart)
    told = context.options.header
    at = top.named_by(context.schema) if context.schema and told is not False else None
    if at is None and told is not False:
        at = top.header(sure=bool(told), context=context)

    start = top.titles() if at is None else at + 1
    while at is not None and start < len(top.rows) - 1 and top.holds_units(top.rows[start]):
        start += 1
    context.reading.header = at is not None
    note_skipped([row for number, row in enumerate(top.rows[:start]) if number != at], context)
    if at is None:
        return Layout(numbers[start], [""] * len(top.rows[start]))
    header = list(top.rows[at])
    header[0] = header[0].removeprefix("# ")
    return Layout(numbers[start - 1] + 1, header + [""] * (top.spare_columns(start) - len(header)))


def count_footers(last_rows: Sequence[Row], first_rows: Sequence[Row], width: int, context: Context) -> int:
    """How many of the last rows are blank, or totals and notes below the data."""
    count, footers = 0, []
    for row in reversed(last_rows):
        filled = [cell for cell in row if cell]
        if filled:
            note = len(row) == 1 < width and '"' not in row[0] and re.match(r"[(#`*]|\w+: |\d+ rows", row[0])
            total = _TOTAL.fullmatch(filled[0]) and len(filled) > 1 and all(map(is_value, filled[1:]))
            # A name that other rows have too is data, even if it is `Total`.
            others = [other for other in first_rows if other != row]
            if not (note or (total and len(others) > 1 and not any(filled[0] in other for other in others))):
                break
            footers.append(row)
        count += 1
    note_skipped(footers, context)
    return count


def note_skipped(rows: Sequence[Row], context: Context) -> None:
    if rows:
        context.reading.skipped_rows += len(rows)
        shown = listing([" ".join(filter(None, row)) for row in rows], 3)
        context.warn("skipped_rows", f"Left out as titles, units or totals: {shown}.")


def _filled(row: Row) -> int:
    return sum(map(bool, row))


class _Top:
    """The first rows that are not blank, and which columns hold numbers or dates in them."""

    def __init__(self, rows: list[Row], set_apart: bool) -> None:
        self.rows = rows
        self.set_apart = set_apart  # whether a blank row follows the first
        lower = rows[len(rows) // 2 :]
        self.width = Counter(map(len, reversed(lower))).most_common(1)[0][0]
        self.fullest = max(_filled(row[: self.width]) for row in rows)
        self.measured = []
        for column in range(self.width):
            cells = [row[column] for row in lower[:20] if column < len(row) and row[column].lower() not in MISSING]
            if 2 * sum(map(is_value, cells)) > len(cells):
                self.measured.append(column)

    def named_by(self, schema: Schema) -> int | None:
        """The row that holds a model's column names."""
        known = {name_key(name) for name in (*schema.names, *schema.file_columns)}
        needed = [field.name for field in schema.fields if field.used]
        for number, row in enumerate(self.rows[:_TOP_ROWS]):
            hits = {cell for cell in row if len(cell) < 200 and not is_value(cell) and name_key(cell) in known}
            if 2 * len(hits) > min(len(needed), _filled(row)) or set(needed) <= set(row):
                return number
        return None

    def header(self, sure: bool, context: Context) -> int | None:
        if not self.measured:
            at = next(n for n, row in enumerate(self.rows) if self._is_wide(row) or n == len(self.rows) - 1)
            return at if sure or (context.schema is None and self._heads_words(at, context)) else None
        first = next((number for number, row in enumerate(self.rows) if self._is_record(row)), 0)
        above = [n for n, row in enumerate(self.rows[:first]) if self._is_wide(row) and self._kinds(row)[1]]
        if above:
            return max(above, key=lambda number: len(set(self.rows[number]) - {""}))
        row = self.rows[first]
        counted = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 9]
        counts_up = len(counted) >= max(2, len(row) // 2) and all(b == a + 1 for a, b in pairwise(counted))
        words = [(column, cell) for column, cell in enumerate(row) if cell and not is_value(cell)]
        below = self.rows[first + 1 :]
        if sure or (counts_up and words and len(below) > 2 and self._names_words(words, counted, below)):
            return first
        if counts_up and len(counted) > 2 and len(below) > 2:
            context.warn(
                "doubtful_header",
                "The first row counts up, and was read as data. If it holds names, pass `header=true`.",
            )
        if (
            context.schema is None
            and self.titles() == 1
            and not self.set_apart
            and re.fullmatch(r"\w+", self.rows[0][0])
        ):
            raise Invalid(
                "ambiguous_header",
                f"The first line, {listing(self.rows[0])}, has fewer values than the {self.width} of later rows. "
                "Name every column, or pass the right `separator`, or `header=false` if the line is a title.",
            )
        return None

    def titles(self) -> int:
        """How many lines stand above a table that has no header."""
        short = [len(row) < self.width and not any(map(is_value, row)) for row in self.rows]
        short[0] |= self.set_apart and _filled(self.rows[0]) == 1 < self.width
        return short.index(False) if False in short else 0

    def holds_units(self, row: Row) -> bool:
        values, words = self._kinds(row)
        labels = [(at, cell) for at, cell in enumerate(row) if at not in self.measured and not _UNIT.fullmatch(cell)]
        if any(other is not row and other[at : at + 1] == [cell] for at, cell in labels for other in self.rows):
            return False
        dashes = all(not cell.strip("-") for cell in row)
        return not values and (words > 1 or (len(row) > 1 and (dashes or (words == 1 and not labels))))

    def spare_columns(self, start: int) -> int:
        """The rows' width, if what they have beyond the header is a separator at the end of each line."""
        return self.width if not any(row[-1] for row in self.rows[start:] if len(row) == self.width) else 0

    def _is_wide(self, row: Row) -> bool:
        unnamed_index = len(row) > 1 and not row[0] and all(row[1:])
        return len(row) >= self.fullest - 1 and 2 * (_filled(row) + unnamed_index) > self.fullest

    def _is_record(self, row: Row) -> bool:
        values, words = self._kinds(row)
        return len(row) >= self.fullest and values > words and (self._is_wide(row) or not any(map(_is_word, row)))

    def _kinds(self, row: Row) -> tuple[int, int]:
        """How many values and how many words the row has in the columns of numbers and dates."""
        cells = [row[column] for column in self.measured if column < len(row) and row[column].lower() not in MISSING]
        values = sum(map(is_value, cells))
        return values, len(cells) - values

    def _names_words(self, words: list[tuple[int, str]], counted: list[int], below: list[Row]) -> bool:
        """For a row like `country,2019,2020` or `label,0,1,2`: whether it is a header."""
        if any(row[column : column + 1] == [cell] for column, cell in words for row in below):
            return False
        fractions = any(is_number(cell) and "." in cell for cell in below[0])
        return (
            len(counted) > 3
            or counted[0] > 1800
            or (counted[0] == 0 and fractions)
            or any(column in self.measured for column, _ in words)
        )

    def _heads_words(self, at: int, context: Context) -> bool:
        """With no numbers to go by: names are short, and do not come again in their columns."""
        row, below = self.rows[at], self.rows[at + 1 :]
        columns = [[other[column].lower() for other in below if column < len(other)] for column in range(len(row))]
        named_columns = [(cell.lower(), cells) for cell, cells in zip(row, columns, strict=True) if cell]
        repeats = [2 * len(set(cells)) <= len(cells) for _, cells in named_columns]
        if 4 * sum(cell in cells for cell, cells in named_columns) > sum(repeats):
            return False
        # A survey's questions are long too, but they head its columns of choices as well.
        long = [
            repeating for (cell, _), repeating in zip(named_columns, repeats, strict=True) if len(cell) > _LONG_NAME
        ]
        prose = bool(long) and not any(long)
        if prose or not any(repeats):
            read, other = ("data", "true") if prose else ("the columns' names", "false")
            context.warn(
                "doubtful_header", f"The first row was read as {read}. If that is wrong, pass `header={other}`."
            )
        return not prose


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_value(cell)


def named(header: Sequence[str], empty: Sequence[bool], context: Context) -> dict[int, str]:
    """The name of the column at each position. Those with neither a name nor a value are margins, and are left out."""
    if not any(header):
        context.limits.check_columns(len(header))
        schema = context.schema
        fits = schema is not None and len(header) in (len(schema.names), len(schema.file_columns), schema.flat_width)
        return dict(enumerate(numbered(len(header) - (len(header) > 1 and empty[-1] and not fits))))
    kept = [position for position, name in enumerate(header) if name or not empty[position]]
    return dict(zip(kept, context.column_names([header[position] for position in kept]), strict=True))
