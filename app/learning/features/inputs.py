"""Which columns a model is offered, and which of them are worth using."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from app.errors import Invalid
from app.learning.features.scalars import Scale, cycles_in, is_constant
from app.tables import Column, ColumnType, Table
from app.tables.spelling import listing

__all__ = ["Input", "Recipe", "Scale", "choose_inputs"]

_ID_NAME = re.compile(r"(?i:(?:^|[^a-z])(?:id|uuid|index|idx|row|rowid|rownumber|unnamed: ?0))$|[a-z](?:Id|ID)$")
_ROWS_TO_JUDGE = 10
_LONG_COUNT = 200
_DISTINCT_SHARE_OF_IDS = 0.95

Reason = Literal["empty", "constant", "identifier", "row_number", "absolute_time"]


@dataclass(frozen=True)
class Input:
    name: str
    type: ColumnType
    used: bool = True
    reason: Reason | None = None  # why it is not used


@dataclass(frozen=True)
class Recipe:
    """What to make of the inputs. `reshape` lets skewed columns and those with wild outliers be bent by asinh."""

    inputs: tuple[Input, ...]
    scale: Scale = "standard"
    reshape: bool = False
    anomaly: bool = False
    degree: int = 1


def choose_inputs(
    table: Table,
    *,
    features: Sequence[str] | None = None,
    ignore: Collection[str] = (),
    reserved: Collection[str] = (),
    keep: Collection[str] = (),
    scale: Scale = "standard",
    anomaly: bool = False,
) -> tuple[Input, ...]:
    """The offered columns in file order. One named in `features` or `keep` is never taken for an identifier."""

    def resolve(names: Collection[str]) -> set[str]:
        return {table.schema.field(name).name for name in names}

    offered = (set(table.names) if features is None else resolve(features)) - resolve(ignore) - resolve(reserved)
    vouched = resolve(keep) | resolve(features or ())
    columns = [table.column(name) for name in table.names if name in offered]
    reasons = [_reason_to_drop(column, column.field.name in vouched, scale, anomaly) for column in columns]
    if all(reasons):
        # With nothing beside it, a column that counts up is the x of a curve.
        reasons = [None if reason == "row_number" else reason for reason in reasons]
    if all(reasons):
        dropped = [f"{column.field.name} ({reason})" for column, reason in zip(columns, reasons, strict=True)]
        why = f"Left out: {listing(dropped)}. " if dropped else ""
        raise Invalid("no_features", f"No column is left to learn from. {why}Add columns, or name them in `features`.")
    return tuple(
        Input(column.field.name, column.field.type, reason is None, reason)
        for column, reason in zip(columns, reasons, strict=True)
    )


def _reason_to_drop(column: Column, vouched: bool, scale: Scale, anomaly: bool) -> Reason | None:
    field = column.field
    if scale == "none" and field.type in ("number", "vector"):
        return None
    if sparse.issparse(column.values):
        return None if column.values.nnz else "empty"
    missing = np.isnan(column.values if column.values.ndim == 1 else column.values[:, 0])
    values = column.values[~missing]
    if not len(values):
        return "empty"
    if is_constant(values.min(axis=0), values.max(axis=0)).all() and (field.type == "datetime" or not missing.any()):
        return "constant"
    if field.type == "datetime" and anomaly and not cycles_in(values):
        return "absolute_time"
    if vouched or len(values) < _ROWS_TO_JUDGE:
        return None
    if field.type == "category":
        return "identifier" if len(np.unique(values)) > _DISTINCT_SHARE_OF_IDS * len(values) else None
    if field.type == "number" and not (values[:100] % 1).any() and not (values % 1).any():
        if _ID_NAME.search(field.name):
            distinct = len(np.unique(values) if column.originals is None else set(column.originals))
            if distinct > _DISTINCT_SHARE_OF_IDS * len(values):
                return "identifier"
        # Gaps are allowed, since rows get filtered and held out.
        if 0 <= values[0] <= 2 and values[-1] <= 1.5 * len(values) and (np.diff(values) > 0).all():
            return "row_number"
        # A count from elsewhere, or a shuffled one. A short run, such as years, may well be a measurement.
        if len(values) >= _LONG_COUNT and np.ptp(values) == len(values) - 1 == len(np.unique(values)) - 1:
            return "row_number"
    return None
