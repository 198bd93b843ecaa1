"""What a fit says of itself."""

import math
from typing import Any, TypeAlias

from solver.dual import Point

Report: TypeAlias = dict[str, Any]

_COMBINED = {"converged": all, "kkt_gap": max, "margin_width": min, "radius": max}


def report_on(point: Point, tol: float, price: float = 1.0, unit: float = 1.0) -> Report:
    """`price` is that of a unit of loss. The coefficients are reported as if divided by `unit`."""
    standing, squared = point.standing, unit**2
    norm = math.sqrt(max(standing.squared_norm, 0.0)) / unit
    return {
        "converged": standing.gap < tol or point.near_optimal,
        "kkt_gap": standing.gap,
        "objective": standing.objective / squared,
        "primal_objective": standing.primal / squared,
        "dual_objective": -standing.objective / squared,
        "regulariser": standing.squared_norm / squared / 2,
        "loss": standing.priced_loss / price / unit,
        "margin_width": 2 / norm if norm else None,
        "free_support_vectors": standing.free,
        "bounded_support_vectors": standing.bounded,
        "steps": point.steps,
    }


def combine(reports: list[Report]) -> Report:
    """Of a machine made of several: the worst gap and margin, and the sums of the rest."""
    if len(reports) == 1:
        return {name: value for name, value in reports[0].items() if value is not None}
    known = {name: [own[name] for own in reports if own.get(name) is not None] for name in reports[0]}
    combined = {name: _COMBINED.get(name, sum)(values) for name, values in known.items() if values}  # type: ignore[operator]
    return combined | {"steps_by_output": known["steps"]}
