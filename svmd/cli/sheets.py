"""Predictions and scores as CSV, with the columns of a batch job's result."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from svmd.cli.terminal import harmless, label

ROWS_AT_ONCE = 50_000
FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"  # noqa: RUF001
NUMBER = r"^[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"

_HEADINGS = {
    "predictions": "prediction",
    "probabilities": "probability",
    "scores": "score",
    "is_anomaly": "is_anomaly",
    "p_values": "p_value",
    "decision_values": "decision_value",
}


def as_csv(answer: Mapping[str, Any], classes: list[Any] | None, on_screen: bool) -> Iterator[bytes]:
    """On a screen, text is as typed. In a file, text that a spreadsheet would run gets a leading apostrophe."""
    columns = {}
    for field, heading in _HEADINGS.items():
        if field in answer and answer[field].ndim == 1:
            columns[heading] = answer[field]
        elif field in answer:
            names = (f"{heading}_{label(name)}" for name in classes or ())
            columns.update(zip(names, answer[field].T, strict=True))
    guard = harmless if on_screen else _defused
    yield b",".join(_quoted(guard(heading)) for heading in columns) + b"\n"
    for start in range(0, len(next(iter(columns.values()))), ROWS_AT_ONCE):
        cells = (_cells(values[start : start + ROWS_AT_ONCE], guard) for values in columns.values())
        yield b"\n".join(map(b",".join, zip(*cells, strict=True))) + b"\n"


def _cells(values: Any, guard: Callable[[str], str]) -> list[bytes]:
    if values.dtype.kind != "U":
        from svmd.connection import to_json

        return to_json(values.copy())[1:-1].split(b",")  # orjson writes numbers many times faster than `repr`
    texts = values.tolist()
    cells = {text: _quoted(guard(text)) for text in set(texts)}
    return list(map(cells.__getitem__, texts))


def _defused(text: str) -> str:
    return f"'{text}" if re.match(FORMULA, text) and not re.match(NUMBER, text) else text


def _quoted(text: str) -> bytes:
    return ('"' + text.replace('"', '""') + '"' if re.search(r'[",\r\n]|^$', text) else text).encode()
