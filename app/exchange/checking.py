"""What every export does before it is sent: refuse what its format cannot say, and prove that it says the rest."""

import numpy as np

from app.errors import Invalid
from app.learning.explain.known_rows import known_rows
from app.learning.model import Model
from app.tables import Table
from solver.arrays import Floats

TOLERANCE = 1e-3  # of the margin, or of the largest decision value where that is more
_ROWS = 200
_MOST_VALUES = 20_000_000


def cannot_express(format: str, step: str, remedy: str) -> Invalid:
    return Invalid("cannot_export", f"{format} cannot express {step}. {remedy}")


def probe_rows(model: Model) -> Table:
    table = known_rows(model).table
    count = np.clip(_MOST_VALUES // model.pipeline.schema.flat_width, 5, _ROWS)
    return table.take(slice(None, None, -(-len(table) // count)))


def require_agreement(format: str, own: Floats, exported: Floats, unit: float = 1.0) -> None:
    """`unit` is the size of the margin in these values."""
    gap = np.abs(own - exported).max() if own.shape == exported.shape else np.inf
    if not gap <= TOLERANCE * max(unit, np.abs(own - own.mean()).max()):
        raise Invalid(
            "export_differs",
            f"As {format}, this model's decision values would be off by up to {gap:.3g}, as happens when values have "
            'more digits than that format keeps. Train on number columns with scale "standard", or export as svmd.',
        )
