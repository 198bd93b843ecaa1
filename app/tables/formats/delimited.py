"""CSV and TSV. Polars parses block after block straight into the table, for as long as the file keeps to the rules
of RFC 4180; the standard library's reader, which can name the line at fault, takes over where it does not."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import call

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.errors import Invalid, TooLarge
from app.tables.context import Context, no_rows
from app.tables.formats.dialect import Dialect, dialects
from app.tables.formats.plain import Plain, plain_columns
from app.tables.habits import settle
from app.tables.layout import count_footers, find_layout, named, note_skipped
from app.tables.rows import read_rows
from app.tables.schema import Schema
from app.tables.source import File, head
from app.tables.table import ROWS_FOR_THREADS, Column, Table
from app.tables.typed import Found, typed_table
from app.tables.words import stripped
from solver.arrays import Floats
from solver.threads import parallel_map

HEAD_BYTES = 1 << 18
BLOCK_BYTES = 1 << 23
_LONGEST_LINE = 1 << 26
_BATCH_CELLS = 1 << 19
_FEW_ROWS = 50
_LEAST_LINES = 5
_QUOTE, _NEWLINE, _RETURN = b'"\n\r'


def read_delimited(file: File, context: Context) -> Table:
    csv.field_size_limit(max(context.limits.max_cell_length, _LONGEST_LINE))
    line = 1
    if told := re.match(rb'"?sep=([\t -~])"?[,;]*\r?\n', head(file, 200)):
        file.seek(told.end(), 1)
        context.options = context.options.model_copy(
            update={"separator": context.options.separator or told[1].decode()}
        )
        line = 2
    start = file.tell()
    # A few whole lines, however long, since a wide table's first line alone may fill the head.
    data = file.read(HEAD_BYTES) + file.readline(_LONGEST_LINE)
    while data.count(b"\n") < _LEAST_LINES and len(data) < _LONGEST_LINE and (more := file.readline(_LONGEST_LINE)):
        data += more
    whole = not file.read(1)
    lines = io.StringIO(data.decode(errors="ignore"), newline="").readlines()
    _check_widths(lines, context)

    failures = []
    for dialect in dialects(lines, context):
        attempt = replace(context, reading=context.reading.model_copy(), warnings=[])
        try:
            table = _Reader(file, dialect, attempt).read(start, line, lines, whole)
        except _Malformed as failure:
            failures.append(failure)
            if failure.code == "bad_quote" or dialect.quoting == "backslash" or dialect.separator == "\t":
                continue
            break
        context.reading, context.warnings = attempt.reading, context.warnings + attempt.warnings
        return table
    raise Invalid(failures[0].code, failures[0].detail)


def _check_widths(lines: list[str], context: Context) -> None:
    """Turns away a line that is past the limits before it is cut into cells."""
    longest = max(lines, key=len, default="")
    if len(longest) > context.limits.max_columns:
        bare = re.sub(r'"[^"]*"', "", longest) if longest.count('"') < 1 << 20 else longest
        cells = 1 + max(map(bare.count, "\t;|" if "\t" in bare else ",;|"))
        context.limits.check_columns(cells - 1)
        context.limits.check_cell(
            len(longest) // (cells + longest.count(" ") * (len(longest) < _LONGEST_LINE)) - 4, "A line"
        )


class _Malformed(Invalid):
    """The file does not fit a dialect, though it may fit the next."""


class _Reader:
    def __init__(self, file: File, dialect: Dialect, context: Context) -> None:
        self.file, self.dialect, self.context = file, dialect, context
        self.width = self.start = self.end = self.first_line = 0

    def read(self, start: int, line: int, lines: list[str], whole: bool) -> Table:
        context = self.context
        reader, rows, ends = self.dialect.rows(lines, strict=False), [], [0]
        for row in reader:
            rows.append([cell.strip() for cell in row])
            ends.append(reader.line_num)
        layout = find_layout(rows, context)
        self.width, self.first_line = len(layout.header), line + ends[layout.start]
        context.limits.check_columns(self.width)
        self.start = start + len("".join(lines[: ends[layout.start]]).encode())
        sample = [row for row in rows[layout.start : None if whole else -1] if any(row)]
        self.end = self._end_of_data(sample)
        if context.schema is not None and whole and len(sample) <= _FEW_ROWS:
            return self._few_rows(layout.header, context.schema)

        plain = plain_columns([row for row in sample if len(row) == self.width], layout.header, context)
        while isinstance(result := self._fill(plain), set):
            plain = {position: column for position, column in plain.items() if position not in result}
        cells, texts = result
        if not plain and self.width > 1 and any(layout.header):
            # Files that were joined end to end keep their headers.
            frame = pl.DataFrame({str(at): series for at, series in texts.items()})
            again = pl.all_horizontal(pl.col(str(at)).eq_missing(name) for at, name in enumerate(layout.header) if name)
            if repeats := frame.select(again.sum()).item():
                texts, cells = dict(enumerate(frame.filter(~again))), cells[repeats:]
                note_skipped([layout.header] * repeats, context)
        empty = [at in texts and not name and not stripped(texts[at]).count() for at, name in enumerate(layout.header)]
        found: dict[str, Found] = {}
        for at, name in named(layout.header, empty, context).items():
            found[name] = texts[at] if at in texts else Column(replace(plain[at].field, name=name), cells[:, at])
        return typed_table(found, context, cells)

    def _end_of_data(self, sample: list[list[str]]) -> int:
        end = self.file.seek(0, 2)
        tail_start = self.file.seek(max(self.start, end - 8192))
        lines = self.file.read().splitlines(keepends=True)[tail_start > self.start :][-20:]
        last_rows: list[list[str]] = [next(self.dialect.rows([line.decode()], strict=False), []) for line in lines]
        count = count_footers([[cell.strip() for cell in row] for row in last_rows], sample, self.width, self.context)
        return end - sum(map(len, lines[len(lines) - count :]))

    def _few_rows(self, header: list[str], schema: Schema) -> Table:
        """A short request is read as JSON rows are, which takes a fraction of the time that Polars needs to start."""
        columns = list(zip(*self._rows(self.start), strict=True))
        if not columns:
            raise no_rows()
        names = named(header, [not "".join(column).strip() for column in columns], self.context)
        wanted = self.context.wanted(list(names.values())) or {}
        texts = {wanted[name]: [text.strip() for text in columns[at]] for at, name in names.items() if name in wanted}
        fields = settle(texts, self.context)
        rows = [
            dict(zip((field.name for field in fields), row, strict=True)) for row in zip(*texts.values(), strict=True)
        ]
        return read_rows(rows, Schema(fields), self.context.limits)

    def _fill(self, plain: dict[int, Plain]) -> tuple[Floats, dict[int, pl.Series]] | set[int]:
        """The plain columns' cells and the others' texts; or else the columns that turned out not to be plain."""
        cells = np.empty((self._most_rows(), self.width), order="F")
        texts: dict[int, list[pl.Series]] = {at: [] for at in range(self.width) if at not in plain}
        rows = 0
        for batch in self._batches(plain):
            for at in texts:
                texts[at].append(batch.to_series(at))
            room = cells[rows : rows + len(batch)]
            jobs = [partial(column.copy, batch.to_series(at), room[:, at]) for at, column in plain.items()]
            fitted = parallel_map(call, jobs) if len(batch) > ROWS_FOR_THREADS else list(map(call, jobs))
            if not all(fitted):
                return {at for at, fits in zip(plain, fitted, strict=True) if not fits}
            rows += len(batch)
        if not rows:
            raise no_rows()
        return cells[:rows], {at: pl.concat(parts) for at, parts in texts.items()}

    def _most_rows(self) -> int:
        self.file.seek(self.start)
        ends = 1
        while piece := self.file.read(1 << 18):
            data = np.frombuffer(piece, np.uint8)
            ends += int(
                np.count_nonzero((data == _NEWLINE) | (data == _RETURN) if b"\r" in piece else data == _NEWLINE)
            )
        return int(min(ends, (self.end - self.start) // self.width + 1))

    def _batches(self, plain: dict[int, Plain]) -> Iterator[pl.DataFrame]:
        at = self.start
        while at < self.end and self.dialect.quoting != "backslash" and self.dialect.separator != " ":
            self.file.seek(at)
            block = self.file.read(min(BLOCK_BYTES, self.end - at))
            block += self.file.readline(min(BLOCK_BYTES, self.end - at - len(block)))
            if (parsed := self._parse(block, plain, last=at + len(block) == self.end)) is None:
                break
            yield parsed[0]
            at += parsed[1]
        batch = []
        for row in self._rows(at):
            batch.append(row)
            if len(batch) * self.width >= _BATCH_CELLS:
                yield _frame(batch)
                batch = []
        if batch:
            yield _frame(batch)

    def _parse(self, block: bytes, plain: dict[int, Plain], last: bool) -> tuple[pl.DataFrame, int] | None:
        """The whole rows of a block and how many bytes they take, unless it breaks the rules."""
        separator, quoted = ord(self.dialect.separator), self.dialect.quoting == "doubled" and b'"' in block
        data = np.frombuffer(block, np.uint8)
        quotes = np.flatnonzero(data == _QUOTE) if quoted else np.empty(0, np.intp)
        if len(quotes) % 2 or not (last or block.endswith(b"\n")):
            ends = _outside(np.flatnonzero(data == _NEWLINE), quotes)
            return self._parse(block[: ends[-1] + 1], plain, False) if len(ends) and not last else None
        if np.count_nonzero(data == _NEWLINE) * self.width > 2 * len(data):  # Polars would fill out every blank line
            return None
        before, after = data[quotes[::2][quotes[::2] > 0] - 1], data[quotes[1::2][quotes[1::2] < len(data) - 1] + 1]
        edges = np.isin(np.arange(256), [separator, _QUOTE, _NEWLINE, _RETURN])
        if not (edges[before].all() and edges[after].all()):
            return None
        if b"\r" in block and (data[_outside(np.flatnonzero(data[:-1] == _RETURN), quotes) + 1] != _NEWLINE).any():
            return None

        commas = any(column.field.decimal == "," and not column.field.whole for column in plain.values())
        typed = {
            str(at): pl.Int64 if column.field.whole else pl.Float64
            for at, column in plain.items()
            if column.field.whole or not commas or (column.field.decimal == "," and b"." not in block)
        }
        words = {str(at): column.missing for at, column in plain.items() if column.missing}
        read = partial(
            pl.read_csv,
            block,
            has_header=False,
            separator=self.dialect.separator,
            quote_char='"' if quoted else None,
            decimal_comma=commas,
            null_values=words or None,
        )
        as_text = dict.fromkeys(map(str, range(self.width)), pl.String)
        for schema in (as_text | typed, as_text):
            try:
                frame = read(schema=schema)
                break
            except pl.exceptions.PolarsError:
                continue
        else:
            return None

        final = frame[:, -1]
        if final.has_nulls() or (final.dtype == pl.String and final.str.starts_with(" ").any()):
            # Polars fills a short line with nulls, and keeps a blank one.
            ends = np.append(_outside(np.flatnonzero(data[:-1] == _NEWLINE), quotes), len(data))
            counts = np.diff(np.searchsorted(_outside(np.flatnonzero(data == separator), quotes), ends), prepend=0)
            blank = frame.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
            if len(counts) != len(frame) or ((counts != self.width - 1) & ~blank).any():
                return None
            if (blank & (np.diff(ends, prepend=-1) > 3 * self.width + 1)).any() or (words and blank.any()):
                return None
            frame = frame.filter(~blank)
        return frame, len(block)

    def _rows(self, start: int) -> Iterator[Sequence[str]]:
        """The rows from this offset on that are not blank, each as wide as the table."""
        reader, done = self.dialect.rows(self._lines(start)), 0
        try:
            for row in reader:
                if any(map(str.strip, row)):
                    if len(row) != self.width:
                        if len(row) < self.width or any(map(str.strip, row[self.width :])):
                            raise _Malformed(
                                "ragged_row",
                                f"Line {self._line_at(start) + done} does not fit: the table has {self.width} "
                                f"columns, and the line {len(row)}. Correct the line, or put a value that holds "
                                f"{self.dialect.separator!r} in quotes, or pass the right `separator`.",
                            )
                        del row[self.width :]
                    yield row
                done = reader.line_num
        except csv.Error as error:
            raise _Malformed(
                "bad_quote",
                f"Line {self._line_at(start) + done} opens a quote that does not end with its value. "
                "Close it, and double any quote inside a quoted value.",
            ) from error

    def _lines(self, start: int) -> Iterator[str]:
        self.file.seek(start)
        while (left := self.end - self.file.tell()) > 0:
            block = self.file.read(min(HEAD_BYTES, left))
            block += (rest := self.file.readline(min(_LONGEST_LINE, left - len(block))))
            if len(rest) == _LONGEST_LINE:
                raise TooLarge("line_too_long", f"A line is longer than {_LONGEST_LINE >> 20} MB. Check the line ends.")
            yield from io.StringIO(block.decode(), newline="")

    def _line_at(self, offset: int) -> int:
        self.file.seek(self.start)
        count = self.first_line
        while (left := offset - self.file.tell()) > 0:
            count += self.file.read(min(BLOCK_BYTES, left)).count(b"\n")
        return count


def _frame(rows: list[Sequence[str]]) -> pl.DataFrame:
    return pl.DataFrame([pl.Series(str(at), cells, pl.String) for at, cells in enumerate(zip(*rows, strict=True))])


def _outside(positions: NDArray[np.intp], quotes: NDArray[np.intp]) -> NDArray[np.intp]:
    return positions[np.searchsorted(quotes, positions) % 2 == 0] if len(quotes) else positions
