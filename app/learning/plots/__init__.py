"""Pictures of a model, as PNG or SVG."""

from app.errors import Invalid
from app.learning.explain import Explainer
from app.learning.model import Model
from app.learning.plots.options import Kind, PlotOptions
from app.learning.plots.scene import numbers_of

__all__ = ["Kind", "PlotOptions", "kinds_of", "numbers_of", "render"]

_TAKES = {"boundary": ("x", "y", "projection"), "fit": ("x",)}


def kinds_of(model: Model) -> list[Kind]:
    return [kind for kind, lack in _lacks(model).items() if lack is None]


def render(explainer: Explainer, name: str, kind: Kind, options: PlotOptions) -> bytes:
    """`name` goes into the title."""
    if lack := _lacks(explainer.model)[kind]:
        others = ", ".join(kinds_of(explainer.model))
        raise Invalid("no_such_plot", f"The plot {kind} needs {lack}. This model has the plots {others}.")
    for option in ("x", "y", "projection"):
        if getattr(options, option) is not None and option not in _TAKES.get(kind, ()):
            raise Invalid("no_effect", f"{option} has no effect on the plot {kind}. Leave it out.")
    # Matplotlib is slow to import, and most processes never draw.
    from app.learning.plots import boundary, canvas, fit, importance, search, validation

    draw = {
        "boundary": boundary.boundary,
        "fit": fit.fit,
        "scores": validation.scores,
        "importance": importance.importance,
        "confusion": validation.confusion,
        "roc": validation.roc,
        "calibration": validation.calibration,
        "search": search.search,
    }[kind]
    return canvas.picture(lambda figure: draw(figure, explainer, options), name, options.format)


def _lacks(model: Model) -> dict[Kind, str | None]:
    """For each plot, what it needs and this model does not have."""
    card = model.card
    counts = card.validation.confusion_matrix if card.validation else None
    square = counts and card.classes and {len(counts), *map(len, counts)} == {len(card.classes)}
    validated = None if square and model.held_out else "a classifier that was trained with validation"
    searched = card.search and any(trial.validation_score is not None for trial in card.search.trials)
    return {
        "boundary": "two number columns" if card.task == "regression" and len(numbers_of(model)) < 2 else None,
        "fit": None if card.task == "regression" and model.sample else "a regression model that was trained here",
        "scores": None if card.task == "anomaly" else "an anomaly model",
        "importance": None,
        "confusion": validated,
        "roc": validated,
        "calibration": validated,
        "search": None if searched else "a model whose options were searched",
    }
