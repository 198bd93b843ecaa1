"""Reads one value, of any JSON type, as the cell of a column whose type is known."""

import math
from typing import Any

import numpy as np
import orjson

from app.errors import Invalid
from app.tables.schema import Field
from app.tables.spelling import (
    BLANKS,
    LOOSE_TRUTH,
    MISSING,
    PADDING,
    counted_date,
    fold,
    is_date,
    parse_date,
    parse_number,
    quote,
    spell,
    tidy,
)
from solver.arrays import Floats

_EXPECTED = {
    "number": "a finite number",
    "boolean": "true or false",
    "datetime": "a date such as 2024-01-31",
    "category": "a single value",
    "text": "text",
}


def unreadable(field: Field, row: int, value: object) -> Invalid:
    return Invalid("bad_value", f"Row {row + 1}, column {complaint(field, value)}")


def complaint(field: Field, value: object) -> str:
    expected = _EXPECTED.get(field.type, f"a list of {field.width} finite numbers")
    shown = f"a list of {len(value)} values" if isinstance(value, list) else quote(value)
    if isinstance(value, float) and math.isinf(value):
        shown = "an infinite value"
    if field.type == "datetime" and isinstance(value, str) and is_date(value):
        return f"{field.name!r} holds {shown}. Pass `day_first=true` or `day_first=false`, or send {expected}."
    return f"{field.name!r} holds {shown}. Send {expected}, or null if it is unknown."


def flatten(row: dict[str, Any]) -> dict[str, Any]:
    """`{"address": {"city": ...}}` as `{"address.city": ...}`."""
    flat: dict[str, Any] = {}
    for name, value in row.items():
        if type(value) is dict:
            flat |= {f"{name}.{part}": inner for part, inner in flatten(value).items()}
        else:
            flat[name] = value
    return flat


def read_measure(field: Field, value: Any) -> float | None:
    """A number, boolean or datetime: NaN if it is missing, None if it cannot be read."""
    if value is None or value != value:
        return math.nan
    if isinstance(value, str):
        text = value.strip(PADDING)
        if field.type == "number":
            cell = parse_number(text, field.decimal)
        elif field.type == "datetime":
            cell = parse_date(text, field.day_first)
            cell = counted_date(parse_number(text, field.decimal)) if cell is None else cell
        else:
            cell = LOOSE_TRUTH.get(fold(text))
        if cell is None:
            return math.nan if fold(text) in MISSING else None
    elif isinstance(value, int | float) and (field.type == "number" or (field.type == "boolean" and value in (0, 1))):
        cell = float(value)
    elif isinstance(value, int | float) and field.type == "datetime":
        return counted_date(value)
    else:
        return None
    return cell if math.isfinite(cell) else None


def read_word(field: Field, value: Any, added: dict[str, int]) -> float | None:
    """The code of a category or text. Those that the field does not know follow its own, and are noted in `added`."""
    if value is None or value != value:
        return math.nan
    if isinstance(value, list) and field.type == "text" and all(isinstance(word, str) for word in value):
        value = " ".join(value)
    if isinstance(value, list | dict):
        return None
    text = tidy(spell(value))
    if field.levels and (code := field.code_of(text)) is not None:
        return code
    if text.lower() in BLANKS:
        return math.nan
    return added.setdefault(text, len(field.levels) + len(added))


def read_vector(field: Field, value: Any) -> Floats | None:
    """A list of numbers, or its JSON text. A missing one is all NaN."""
    try:
        if isinstance(value, str):
            value = None if fold(value) in MISSING else orjson.loads(value)
        if value is None:
            return np.full(field.width, np.nan)
        vector = np.array(value, dtype=np.float64)
    except (ValueError, TypeError, OverflowError):
        return None
    return vector if vector.shape == (field.width,) and np.isfinite(vector).all() else None
