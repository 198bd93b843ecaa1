"""Text for people and JSON for scripts. Users' text is never read as markup, and cannot steer the terminal."""

import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

import typer

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

Columns = Mapping[str, Callable[[Any], object]]


def harmless(text: str) -> str:
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)


def shown(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case float():
            return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
        case int():
            return f"{value:,}"
    return harmless(str(value))


def label(value: object) -> str:
    """A class as it was typed: neither rounded nor grouped."""
    return shown(value) if isinstance(value, bool) else str(value)


def when(timestamp: str | None) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}" if timestamp else ""


def say(text: str = "", bold: bool = False) -> None:
    text = harmless(text)
    if sys.stdout.isatty():
        text = textwrap.fill(text, shutil.get_terminal_size().columns, break_long_words=False, break_on_hyphens=False)
    typer.secho(text, bold=bold or None)


def tell(text: str, colour: str | None = None) -> None:
    """On standard error, so that a pipe gets only the result."""
    typer.secho(harmless(text), fg=colour, err=True)


def print_json(document: object) -> None:
    import orjson

    from svmd.connection import to_json

    sys.stdout.buffer.write(to_json(document, orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A line for each row, never wrapped or cut, with numbers to the right."""
    from rich.cells import cell_len

    columns = []
    for heading, *values in zip(headings, *rows, strict=True):
        texts = [harmless(heading), *map(_cell, values)]
        lengths = list(map(cell_len, texts))
        widest = max(lengths)
        right = all(type(value) in (int, float) or value is None for value in values)
        pads = (" " * (widest - length) for length in lengths)
        columns.append([pad + text if right else text + pad for pad, text in zip(pads, texts, strict=True)])
    first, *others = ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    typer.echo("\n".join([typer.style(first, bold=True), *others]))


def _cell(value: object) -> str:
    """Shares and most metrics get the same decimals, so that they line up."""
    return f"{value:.4f}" if isinstance(value, float) and (value == 0 or 0.001 <= abs(value) < 10) else shown(value)


def print_list(records: Iterable[Any], columns: Columns, limit: int | None, json: bool, if_none: str) -> None:
    listed = list(islice(records, limit))
    if json:
        print_json(listed)
    elif listed:
        print_table(list(columns), ([cell(record) for cell in columns.values()] for record in listed))
    else:
        tell(if_none)
