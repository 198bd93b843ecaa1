"""The decision boundary: over two of the user's columns, or in a projection of them all."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from scipy.sparse.linalg import eigsh

from app.errors import Invalid
from app.learning.calibration import contests
from app.learning.explain import Explainer
from app.learning.explain.shapley import gram
from app.learning.model import Model, chunks, likeliest
from app.learning.plots import canvas
from app.learning.plots.canvas import INK, Entry, Heading, typed
from app.learning.plots.options import PlotOptions
from app.learning.plots.scene import Number, Scene, span
from solver.arrays import Floats, Matrix

_ENOUGH_IMPORTANCE = 0.6
_GRID_WORK = 4e9  # multiplications
_MARKERS = "os^Dv"
_TITLES = {"classification": "Decision boundary", "anomaly": "Anomaly boundary", "regression": "Fitted surface"}


def boundary(figure: Figure, explainer: Explainer, options: PlotOptions) -> Heading:
    scene, axes = Scene(explainer), figure.add_subplot()
    chosen = _choose(scene, options)
    note = _projection(axes, scene) if chosen is None else _slice(axes, scene, *chosen)
    return _TITLES[scene.model.card.task], f"{note} {scene.caption}".strip()


def _choose(scene: Scene, options: PlotOptions) -> tuple[Number, Number] | None:
    """The two columns to show, or None for a projection."""
    x, y = (None if name is None else scene.number(name) for name in (options.x, options.y))
    regression = scene.model.card.task == "regression"
    if options.projection:
        if x or y or regression:
            cause = "a regression, whose plot fit shows all its columns" if regression else "x or y"
            raise Invalid("no_effect", f"projection does not go with {cause}. Leave it out.")
        return None
    required = x or y or regression or options.projection is False
    if len(scene.numbers) < 2 or (x and x == y):
        if required:
            raise Invalid("too_few_columns", "x and y must be two different number columns. Or ask for a projection.")
        return None
    if x and y:
        return x, y
    ranked = list(scene.numbers if scene.columns == 2 else scene.importance)[:2]
    if not required and scene.columns > 2 and sum(scene.importance[name] for name in ranked) < _ENOUGH_IMPORTANCE:
        return None
    spare = [scene.numbers[name] for name in ranked if scene.numbers[name] not in (x, y)]
    return x or spare.pop(0), y or spare.pop(0)


def _slice(axes: Axes, scene: Scene, x: Number, y: Number) -> str:
    machine = scene.model.machine
    work = machine.vectors.size + machine.coef.size + 20 * machine.n_features if machine.weights is None else 1
    steps = int(np.clip(np.sqrt(_GRID_WORK / (work + 1000 * machine.n_classes**2)), 50, 160))
    across, up = np.meshgrid(scene.span(x, steps), scene.span(y, steps))
    features = scene.model.pipeline.transform(scene.rows_at({x: across.ravel(), y: up.ravel()}))[0]
    if machine.n_classes > 2:
        outputs = np.concatenate([_leads(scene, machine.decision(rows)) for rows in chunks(features, machine)])
    else:
        outputs = scene.explainer.outputs.of(features)
    outputs = outputs.reshape(steps, steps, -1)
    canvas.label(axes, typed(x.name), typed(y.name))
    if scene.model.card.task == "regression":
        _surface(axes, scene, across, up, outputs[..., 0], scene.values(x), scene.values(y))
    else:
        if machine.n_classes > 2:
            lines = _many_regions(axes, across, up, outputs)
        else:
            lines = _two_regions(axes, scene, across, up, outputs[..., 0])
        canvas.legend(axes, _rows(axes, scene, scene.values(x), scene.values(y)) + lines)
    if scene.columns == 2:
        return ""
    return "A slice: the other columns are held at typical values, so a row may differ from the ground that it lies on."


def _projection(axes: Axes, scene: Scene) -> str:
    model = scene.model
    if model.machine.n_classes > 2:
        return _many_class_projection(axes, scene)
    across = scene.explainer.outputs.of(scene.features)[:, 0]
    if scene.columns == 1 and scene.numbers:
        (only,) = scene.numbers.values()
        up, up_name = scene.values(only), typed(only.name)
    else:
        up, up_name = _first_component(scene.features), "first principal component of the features"
    marks = [model.threshold()] if model.card.task == "anomaly" else [-1.0, 1.0]
    grid = np.meshgrid(span(np.append(across, marks), 2), span(up, 2))
    lines = _two_regions(axes, scene, grid[0], grid[1], grid[0])
    canvas.label(axes, "anomaly score" if model.card.task == "anomaly" else "decision value", up_name)
    canvas.legend(axes, _rows(axes, scene, across, up) + lines)
    return "A projection of all the columns. The model's own output runs across, so every row is on its true side."


def _many_class_projection(axes: Axes, scene: Scene) -> str:
    """The plane in which the rows' class margins vary most, and what the model says at each point of it."""
    machine = scene.model.machine
    margins = scene.explainer.outputs.of(scene.features)
    centre = margins.mean(axis=0)
    plane = np.linalg.eigh((margins - centre).T @ (margins - centre))[1][:, :-3:-1]
    x, y = ((margins - centre) @ plane).T
    across, up = np.meshgrid(span(x, 120), span(y, 120))
    leads = _lead_of_each(centre + np.stack([across, up], axis=2) @ plane.T)
    lines = _many_regions(axes, across, up, leads, margins=False)
    canvas.label(axes, "first principal component of the class margins", "second principal component")
    canvas.legend(axes, _rows(axes, scene, x, y) + lines)
    return (
        f"A projection of the {machine.n_classes} class margins onto a plane. The ground shows the largest margin on "
        "the plane itself, so a row that lies off it may differ."
    )


def _two_regions(axes: Axes, scene: Scene, across: Floats, up: Floats, output: Floats) -> list[Entry]:
    model = scene.model
    anomaly = model.card.task == "anomaly"
    level = model.threshold() if anomaly else _label_change(model, output.min(), output.max())
    reach = 2 * np.abs(output - level).max() + 1
    shades = [to_rgba(canvas.BLUE, 0.13), to_rgba(canvas.RED if anomaly else canvas.ORANGE, 0.13)]
    axes.contourf(across, up, output, [level - reach, level, level + reach], colors=shades)
    if anomaly:
        lines = [([level], "solid", "threshold"), ([0.0] if level else [], "dashed", "SVM's own boundary")]
    else:
        margins = [] if model.machine.type == "perceptron" else [-1.0, 1.0]
        lines = [([0.0], "solid", "boundary"), (margins, "dashed", "margins")]
        lines.append(([level] if level else [], "dotted", "label changes"))
    return [entry for line in lines for entry in _lines(axes, across, up, output, *line)]


def _label_change(model: Model, least: float, greatest: float) -> float:
    """The decision value at which the label changes: with probabilities, it is not quite 0."""
    if model.calibration is None:
        return 0.0
    steps = np.linspace(least - 1, greatest + 1, 2001)
    labels = likeliest(model.calibration.probabilities(model.machine, steps[:, None]), model.class_weight)
    return float(steps[np.count_nonzero(labels[1:] == 0)])


def _many_regions(axes: Axes, across: Floats, up: Floats, leads: Floats, margins: bool = True) -> list[Entry]:
    """`leads` is (up, across, classes): how far each class is ahead of its closest rival."""
    classes, winners = leads.shape[2], leads.argmax(axis=2)
    ahead = _lead_of_each(leads)
    lines: dict[str, Entry] = {}
    for own in np.unique(winners).tolist():
        shade = to_rgba(canvas.colour(own, classes), 0.15)
        axes.contourf(across, up, ahead[..., own], [0, ahead.max() + 1], colors=[shade])
        drawn = _lines(axes, across, up, ahead[..., own], [0.0], "solid", "boundary")
        drawn += _lines(axes, across, up, leads[..., own], [1.0] if margins else [], "dashed", "margins")
        lines |= {entry[1]: entry for entry in drawn}
    return list(lines.values())


def _surface(axes: Axes, scene: Scene, across: Floats, up: Floats, output: Floats, x: Floats, y: Floats) -> None:
    targets = scene.explainer.outputs.of(scene.features)[:, 0] if scene.sample.y is None else scene.sample.y
    levels = span(np.append(output, targets), 24)
    filled = axes.contourf(across, up, output, levels, cmap="viridis", alpha=0.75)
    size = canvas.point_size(len(x)) ** 2
    axes.scatter(
        x, y, size, targets, cmap="viridis", vmin=levels[0], vmax=levels[-1], edgecolors="white", linewidths=0.3
    )
    if found := canvas.rings(axes, x[scene.is_support], y[scene.is_support], len(x)):
        axes.legend([found[0][0]], [found[0][1]], loc="lower right", bbox_to_anchor=(1, 0.99))
    bar = axes.figure.colorbar(filled, label=typed(scene.model.card.target or "prediction"))
    canvas.plain_ticks(bar.long_axis)


def _lines(axes: Axes, x: Floats, y: Floats, z: Floats, levels: list[float], style: str, name: str) -> list[Entry]:
    if not (crossed := [level for level in levels if z.min() < level < z.max()]):
        return []
    axes.contour(x, y, z, crossed, colors=INK, linestyles=style, linewidths=1.5 if style == "solid" else 0.9, zorder=3)
    return [(canvas.stroke(style), name)]


def _rows(axes: Axes, scene: Scene, x: Floats, y: Floats) -> list[Entry]:
    model, table = scene.model, scene.sample.table
    if model.card.task == "anomaly":
        groups, names, shades = model.score(table).is_anomaly, ["normal", "flagged"], [canvas.BLUE, canvas.RED]
    else:
        groups = model.predict(table).values if scene.sample.y is None else scene.sample.y
        names = canvas.class_names(model.classes.labels)
        shades = [canvas.colour(index, len(names)) for index in range(len(names))]
    entries = []
    for index, name in enumerate(names):
        own, marker = groups == index, _MARKERS[index % len(_MARKERS)]
        entries.append((canvas.points(axes, x[own], y[own], len(x), shades[index], marker), name))
    if len(entries) > canvas.MOST_IN_LEGEND:
        entries = []
    return entries + canvas.rings(axes, x[scene.is_support], y[scene.is_support], len(x))


def _leads(scene: Scene, decision: Floats) -> Floats:
    """Each class's smallest decision value against any other. Where it passes 1, a row is beyond every margin."""
    machine = scene.model.machine
    if machine.class_counts is None:
        return decision
    outputs, signs = contests(machine.n_classes)
    return np.asarray((decision[:, outputs] * signs).min(axis=2))


def _lead_of_each(scores: Floats) -> Floats:
    """Each score less the best of the others, along the last axis."""
    ranked = np.sort(scores, axis=-1)
    return np.asarray(scores - np.where(scores == ranked[..., -1:], ranked[..., -2:-1], ranked[..., -1:]))


def _first_component(features: Matrix) -> Floats:
    products = gram(features)
    if not products.trace() > 0:
        return np.zeros(len(products))
    size, direction = eigsh(products, 1, v0=np.random.default_rng(0).normal(size=len(products)), tol=1e-4)
    return np.asarray(direction[:, 0] * np.sqrt(size[0]))
