"""A regression's fit, with its tube."""

import numpy as np
from matplotlib.figure import Figure

from app.learning.explain import Explainer
from app.learning.plots import canvas
from app.learning.plots.canvas import Entry, Heading, typed
from app.learning.plots.options import PlotOptions
from app.learning.plots.scene import Scene, span
from solver.arrays import Floats


def fit(figure: Figure, explainer: Explainer, options: PlotOptions) -> Heading:
    scene, axes = Scene(explainer), figure.add_subplot()
    model, truth = scene.model, np.asarray(scene.sample.y, np.float64)
    target = typed(model.card.target or "target")
    predicted = model.predict(scene.sample.table).values
    if options.x is not None or scene.columns == len(scene.numbers) == 1:
        number = scene.number(options.x or next(iter(scene.numbers)))
        x, steps = scene.values(number), scene.span(number, 400)
        curve = model.predict(scene.rows_at({number: steps})).values
        canvas.label(axes, typed(number.name), target)
        note = "" if scene.columns == 1 else "A slice: along the curve, the other columns are held at typical values."
    else:
        x = predicted
        steps = curve = span(predicted, 2)
        canvas.label(axes, f"predicted {target}", f"actual {target}")
        note = "These are rows that the model was fitted to; its validation figures tell how it does on others."

    entries: list[Entry] = [(canvas.points(axes, x, truth, len(x), canvas.BLUE), "training row")]
    entries += canvas.rings(axes, x[scene.is_support], truth[scene.is_support], len(x))
    entries.append((axes.plot(steps, curve, color=canvas.RED, linewidth=2)[0], "fit"))
    if epsilon := _epsilon(scene, np.abs(truth - predicted)):
        tube = axes.fill_between(steps, curve - epsilon, curve + epsilon, color=canvas.ORANGE, alpha=0.3, linewidth=0)
        entries.append((tube, f"tube, ± {canvas.number(epsilon)}"))
    canvas.legend(axes, entries)
    return "Regression fit", f"{note} {scene.caption}".strip()


def _epsilon(scene: Scene, errors: Floats) -> float | None:
    """nu-SVR finds its own: no support vector lies inside the tube, and the nearest lie on it."""
    stated = scene.model.card.svm.epsilon
    return stated if stated is not None or not scene.is_support.any() else float(errors[scene.is_support].min())
