"""From a file or a request body, in any format, to a table."""

import io
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from app.errors import Invalid, Notice
from app.tables import source
from app.tables.conform import conform_body
from app.tables.context import Context
from app.tables.formats.columnar import read_columnar, read_npy
from app.tables.formats.delimited import read_delimited
from app.tables.formats.documents import decode, read_json, read_request
from app.tables.formats.libsvm import read_libsvm
from app.tables.formats.workbook import read_workbook
from app.tables.options import DEFAULT_LIMITS, NO_OPTIONS, Format, Limits, Reading, ReadOptions
from app.tables.schema import Schema
from app.tables.source import File
from app.tables.table import Table

_Readers = dict[Format, Callable[[File, Context], Table]]
_BINARY: _Readers = {"parquet": read_columnar, "arrow": read_columnar, "xlsx": read_workbook, "npy": read_npy}
_TEXT: _Readers = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "json": read_json,
    "jsonl": read_json,
    "libsvm": read_libsvm,
}
_APPLIES_TO = {
    "header": ("csv", "tsv", "xlsx"),
    "separator": ("csv", "tsv"),
    "sheet": ("xlsx",),
    "encoding": tuple(_TEXT),
}


@dataclass(frozen=True)
class Upload:
    table: Table
    reading: Reading
    warnings: tuple[Notice, ...]


def read_file(
    content: File | Path | bytes, options: ReadOptions = NO_OPTIONS, limits: Limits = DEFAULT_LIMITS
) -> Upload:
    """A dataset, with its columns' types found from their values."""
    if isinstance(content, Path):
        with content.open("rb") as file:
            return _read(file, options, limits, None)
    file_like = io.BytesIO(content) if isinstance(content, bytes) else content
    file_like.seek(0)
    return _read(file_like, options, limits, None)


def read_body(body: bytes, schema: Schema, options: ReadOptions = NO_OPTIONS, limits: Limits = DEFAULT_LIMITS) -> Table:
    """Rows for a model, read with the types that it was trained on."""
    if body.startswith((b'{"', b"[{", b"[[")) and body.isascii() and options.are_defaults():
        return read_request(decode(body, limits)[0], schema, limits)
    upload = _read(io.BytesIO(body), options, limits, schema)
    table = conform_body(upload.table, schema)
    return replace(table, warnings=upload.warnings + table.warnings)


def warm_up() -> None:
    """Loads the compiled reader and starts Polars, so that no request waits for them."""
    read_file(b"1 1:0.5 2:1e-3\n")
    read_file(b"x,y\n0.5,a\n")


def _read(file: File, options: ReadOptions, limits: Limits, schema: Schema | None) -> Upload:
    with ExitStack() as stack:
        file, compression = source.unpacked(file, limits, stack)
        name, encoding = options.format or source.binary_format(file), None
        if name not in _BINARY:
            file, encoding = source.as_utf8(file, options.encoding, limits, stack)
        name = name or ("csv" if options.separator else source.text_format(file))
        for option, formats in _APPLIES_TO.items():
            if getattr(options, option) is not None and name not in formats:
                raise Invalid("bad_option", f"`{option}` has no effect on a {name} file. Leave it out.")
        context = Context(options, limits, Reading(format=name, compression=compression, encoding=encoding), schema)
        if options.encoding is None and encoding is not None and not encoding.startswith("utf"):
            context.warn(
                "guessed_encoding", f"The text was read as {encoding}. If letters look wrong, pass `encoding`."
            )
        table = (_BINARY | _TEXT)[name](file, context)
    return Upload(table, context.reading, tuple(context.warnings))
