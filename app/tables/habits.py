"""Settles what one value cannot: whether `1,234` has a decimal comma, and whether `01/02/2024` starts with the day.

The request's options decide. Failing that, a column's other values do; then the model's training file; then the other
columns.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from app.errors import Invalid
from app.tables.context import Context
from app.tables.schema import Field
from app.tables.spelling import parse_date, parse_number, quote


@dataclass(frozen=True)
class _Evidence:
    shown: Any = None  # the decimal mark or `day_first` that most values call for
    doubtful: str | None = None  # a value that can be read in both ways


def settle(columns: Mapping[Field, Sequence[str]], context: Context) -> list[Field]:
    """The fields, each with the habit by which its texts are to be read."""
    evidence = {field: _weigh(field, texts) for field, texts in columns.items()}
    shown = {(field.type, found.shown) for field, found in evidence.items() if found.shown is not None}
    if context.reading.decimal is not None:
        shown.add(("number", context.reading.decimal))
    return [
        _settled(field, evidence[field], [habit for kind, habit in shown if kind == field.type], context)
        for field in columns
    ]


def _settled(field: Field, own: _Evidence, others: list[Any], context: Context) -> Field:
    if field.type not in ("number", "datetime"):
        return field
    option = "decimal" if field.type == "number" else "day_first"
    trained = getattr(field, option) if context.schema else None
    common = others[0] if len(others) == 1 else None
    # A row with a decimal comma in one column has it in all, whatever the training file had.
    fallbacks = (common, trained) if option == "decimal" else (trained, common)
    habit = next((h for h in (getattr(context.options, option), own.shown, *fallbacks) if h is not None), None)
    if habit is None and option == "decimal":
        separator = context.reading.separator
        if own.doubtful is None or separator == "," or ("." in own.doubtful and separator != ";"):
            habit = "."
    if habit is None and own.doubtful is not None:
        doubt = {
            "decimal": "whose mark may set off decimals or thousands. Pass `decimal=.` or `decimal=,`",
            "day_first": "which may start with the day or the month. Pass `day_first=true` or `day_first=false`",
        }
        raise Invalid(
            "ambiguous_number" if option == "decimal" else "ambiguous_date",
            f"Column {field.name!r} holds values like {quote(own.doubtful)}, {doubt[option]}.",
        )
    if (own.shown is not None or own.doubtful is not None) and getattr(context.reading, option) is None:
        setattr(context.reading, option, habit)
    return replace(field, **{option: habit})  # type: ignore[arg-type]


def _weigh(field: Field, texts: Iterable[str]) -> _Evidence:
    votes, doubtful = Counter[Any](), None
    for text in texts:
        if field.type == "number" and ("." in text or "," in text):
            first, second, habits = parse_number(text, "."), parse_number(text, ","), (".", ",")
            if first is not None and (first == second or "$" in text or "£" in text):
                second = None
        elif field.type == "datetime":
            first, second, habits = parse_date(text, True), parse_date(text, False), (True, False)  # type: ignore[assignment]
        else:
            continue
        if first is None or second is None:
            if first != second:
                votes[habits[first is None]] += 1
        elif first != second:
            doubtful = doubtful or text
    return _Evidence(votes.most_common(1)[0][0] if votes else None, doubtful)
