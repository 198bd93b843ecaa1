"""Excel workbooks."""

import io
import logging
import re
import zipfile
import zlib

import fastexcel
import polars as pl

from app.errors import Invalid
from app.tables.context import Context, no_rows
from app.tables.layout import count_footers, find_layout, named
from app.tables.source import File, damaged, pieces, unknown_format
from app.tables.spelling import listing
from app.tables.table import Table
from app.tables.typed import EXACT_INTEGERS, typed_table

_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]+)(\d+)["'][^<>/]*>""")
_CELL = re.compile(rb"<(?:\w+:)?c[\s>/]")
_UNPLACED_CELL = re.compile(rb"<(?:\w+:)?c(?=[\s>/])(?![^<>]*\sr=)")
_ROW = re.compile(rb"""<(?:\w+:)?row\b(?:[^<>]*?\sr=["'](\d+))?""")
_CELL_BYTES = 32  # what the parser takes for each cell of a sheet's rectangle, filled or not
_FIRST_ROWS = 200

logging.getLogger("fastexcel").setLevel(logging.ERROR)  # it warns of every empty column


def read_workbook(file: File, context: Context) -> Table:
    data = file.read()
    try:
        _check_size(zipfile.ZipFile(io.BytesIO(data)), context)
        book = fastexcel.read_excel(data)
        sheet = _choose_sheet(book, context)
        grid = sheet.to_polars()
        top = _texts(grid.head(_FIRST_ROWS))
        layout = find_layout(top, context)
        last_rows = _texts(grid[layout.start :].tail(20))
        rows = len(grid) - layout.start - count_footers(last_rows, top[layout.start :], grid.width, context)
        if not rows:
            raise no_rows()
        # Without its header and totals, a column of numbers or dates keeps its type and every digit.
        body = book.load_sheet(
            sheet.name, header_row=None, skip_rows=layout.start, n_rows=rows, schema_sample_rows=None
        ).to_polars()
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
        RuntimeError,
        ValueError,
        fastexcel.FastExcelError,
    ) as error:
        raise damaged("xlsx", error) from error
    body = body.filter(pl.any_horizontal(pl.all().is_not_null()))
    names = named(layout.header, [not series.count() for series in body], context)
    return typed_table({name: _with_integers(body[:, at]) for at, name in names.items()}, context)


def _check_size(archive: zipfile.ZipFile, context: Context) -> None:
    if "xl/workbook.xml" not in archive.namelist():
        raise unknown_format()
    context.limits.check_bytes(sum(member.file_size for member in archive.infolist()))
    for member in archive.infolist():
        width, height, carried = 0, 0, b""
        with archive.open(member) as content:
            for piece in pieces(content):
                text, carried = carried + piece, piece[-200:]
                if cells := _FILLED_CELL.findall(text):
                    letters, numbers = zip(*cells, strict=True)
                    width = max(width, *map(_column_number, set(letters)))
                    height = max(height, *map(int, set(numbers)))
                if _UNPLACED_CELL.search(text):  # it follows the cell before it, in the row that it is in
                    width = max(width, *(len(_CELL.findall(row)) for row in _ROW.split(text)[::2]))
                    height = max([height, *(int(number) for number in _ROW.findall(text) if number)])
        context.limits.check_bytes(_CELL_BYTES * width * height)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters.upper()[:8])))


def _choose_sheet(book: fastexcel.ExcelReader, context: Context) -> fastexcel.ExcelSheet:
    told = context.options.sheet
    if told is not None and told not in book.sheet_names:
        raise Invalid("unknown_sheet", f"There is no sheet {told!r}. The sheets are {listing(book.sheet_names)}.")
    names = book.sheet_names if told is None else [told]
    sheets = (book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names)
    sheet = max(sheets, key=lambda sheet: (sheet.visible == "visible", sheet.height * sheet.width))
    context.limits.check_columns(sheet.width)
    context.reading.sheet = sheet.name
    if len(names) > 1:
        context.warn(
            "several_sheets", f"Of {listing(names)}, the largest, {sheet.name!r}, was read. `sheet` picks another."
        )
    return sheet


def _texts(frame: pl.DataFrame) -> list[list[str]]:
    return [[(cell or "").strip() for cell in row] for row in frame.rows()]


def _with_integers(series: pl.Series) -> pl.Series:
    """A sheet stores every number as a float."""
    if series.dtype == pl.Float64 and series.count() and ((series % 1 == 0) & (series.abs() < EXACT_INTEGERS)).all():
        return series.cast(pl.Int64)
    return series
