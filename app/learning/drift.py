"""Columns of time-ordered rows whose level moves on, so that later normal rows would be strange for being later."""

import numpy as np

from app.errors import Notice
from app.learning.features import Recipe
from app.tables import Table
from app.tables.spelling import listing
from solver.arrays import Floats

PERIODS = 4
LEAST_PERIOD_ROWS = 10
DRIFTING_SHARE = 0.3  # of a column's variance, lying between the periods
# A steady trend ends 5 deviations out after as long again as training covered. This weight brings that down to 2.
DAMPING = 0.4


def find_drift(table: Table, recipe: Recipe, times: Floats) -> list[str]:
    """A cycle or a noisy level shows the same mean in each quarter of the time; a drifting column does not."""
    if len(table) < PERIODS * LEAST_PERIOD_ROWS:
        return []
    order = np.argsort(times, kind="stable")
    drifting = []
    for name in (offered.name for offered in recipe.inputs if offered.used and offered.type == "number"):
        values = table.numbers(name)[order]
        values = values[~np.isnan(values)]
        if len(values) >= PERIODS * LEAST_PERIOD_ROWS:
            means = [period.mean() for period in np.array_split(values, PERIODS)]
            if np.var(means) > DRIFTING_SHARE * values.var() > 0:
                drifting.append(name)
    return drifting


def drift_warning(drifting: list[str], damped: bool) -> list[Notice]:
    if not drifting:
        return []
    effect = "They count for less in the score" if damped else "Later normal rows may be flagged for that alone"
    detail = f"These columns drift over time: {listing(drifting)}. {effect}. Retrain often, or list them in ignore."
    return [Notice("drift", detail)]
