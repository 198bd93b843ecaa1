"""Whether to fit exactly, or on landmarks."""

from app.errors import Invalid
from app.learning import budget
from app.learning.options import LOW_RANK_TYPES, can_approximate
from app.learning.request import Task, TrainRequest
from solver.spec import Spec

LINEAR_REASON = "A linear model is exact at any size."


def choose_method(
    request: TrainRequest, task: Task, specs: list[Spec], rows: int, cost: float
) -> tuple[int | None, str]:
    """The number of landmarks, None for an exact fit, and the reason."""
    cap = request.max_support_vectors
    landmarks = min(cap or budget.DEFAULT_LANDMARKS, budget.MOST_LANDMARKS)
    if request.method == "exact":
        if cap is not None:
            raise Invalid("no_effect", 'max_support_vectors has no effect with method "exact". Remove one of the two.')
        return None, "The request asks for the exact method."
    if request.asks_for_landmarks:
        _require_low_rank(specs, "max_support_vectors" if request.method == "auto" else 'method "approximate"')
        if request.method == "approximate":
            return landmarks, "The request asks for the approximate method."
        if cap is not None and cap < rows:
            return landmarks, f"max_support_vectors allows {cap:,} of the {rows:,} rows."

    if all(spec.kernel == "linear" for spec in specs):
        return None, LINEAR_REASON
    if not any(map(can_approximate, specs)):
        return None, "This type and kernel have no approximate form."
    if not request.validated and request.scale == "none":
        return None, 'With validation and scale both "none", the model is LIBSVM\'s.'
    most = budget.most_exact_rows(task, cost)
    if rows <= most:
        return None, f"An exact fit is quick enough up to {most:,} rows of this width, and there are {rows:,}."
    reason = f"An exact fit is slow past {most:,} rows of this width, and there are {rows:,}."
    return landmarks, reason


def _require_low_rank(specs: list[Spec], option: str) -> None:
    for spec in specs:
        if spec.type not in LOW_RANK_TYPES:
            remedy = f"Remove it, or use one of: {', '.join(LOW_RANK_TYPES)}."
            raise Invalid("no_effect", f"{option} has no effect with svm.type {spec.type}. {remedy}")
        if not can_approximate(spec):
            raise Invalid("no_effect", f"{option} has no effect with svm.kernel {spec.kernel}. Remove one of the two.")
