"""How a model did on rows that it was not fitted to."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from app.learning.explain import Explainer
from app.learning.model import Model
from app.learning.plots import canvas
from app.learning.plots.canvas import Entry, Heading, typed
from app.learning.plots.options import PlotOptions
from app.learning.plots.scene import Scene
from solver.arrays import Floats, Ints

_MOST_NAMED_CLASSES = 40
_MOST_COUNTED_CLASSES = 12


def confusion(figure: Figure, explainer: Explainer, _: PlotOptions) -> Heading:
    model, axes = explainer.model, figure.add_subplot()
    counts = np.array(model.card.validation.confusion_matrix if model.card.validation else [], np.float64)
    classes = len(counts)
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    figure.colorbar(image, label="share of the true class", format=PercentFormatter(1))
    if classes <= _MOST_COUNTED_CLASSES:
        for (true, said), count in np.ndenumerate(counts):
            shade = "white" if shares[true, said] > 0.6 else canvas.INK
            axes.text(said, true, f"{count:,.0f}", ha="center", va="center", color=shade, size=min(14, 96 / classes))
    named = range(0, classes, 1 + (classes - 1) // _MOST_NAMED_CLASSES)
    names = canvas.class_names(model.classes.labels)[:: named.step]
    size = min(10, 260 / len(names))
    slant: Any = {"rotation": 45, "ha": "right"} if max(map(len, names)) * len(names) > 60 else {}
    axes.set_xticks(named, names, size=size, rotation_mode="anchor", **slant)
    axes.set_yticks(named, names, size=size)
    axes.set(xlabel="predicted", ylabel="true")
    return "Confusion matrix", f"{counts.sum():,.0f} held-out rows, {counts.trace() / counts.sum():.1%} of them right."


def roc(figure: Figure, explainer: Explainer, _: PlotOptions) -> Heading:
    model, axes = explainer.model, figure.add_subplot()
    truth, probabilities = _held_out(model)
    classes, names = len(model.classes), canvas.class_names(model.classes.labels)
    entries: list[Entry] = []
    for own in [1] if classes == 2 else range(classes):
        if 0 < np.count_nonzero(truth == own) < len(truth):
            ranks = np.unique(-probabilities[:, own], return_inverse=True)[1]
            false, true = (
                np.cumsum(np.bincount(ranks + 1, rows)) / rows.sum() for rows in (truth != own, truth == own)
            )
            line = axes.plot(false, true, color=canvas.colour(own if classes > 2 else 0, classes))[0]
            entries.append((line, f"{names[own]}, AUC {np.trapezoid(true, false):.3f}"))
    chance = axes.plot([0, 1], [0, 1], "--", color=canvas.FAINT, linewidth=1)[0]
    canvas.label(axes, "false positive rate", "true positive rate")
    canvas.legend(axes, [*(entries if len(entries) <= canvas.MOST_IN_LEGEND else []), (chance, "chance")])
    return "ROC curve", f"{len(truth):,} held-out rows{', each class against the rest' if classes > 2 else ''}."


def calibration(figure: Figure, explainer: Explainer, _: PlotOptions) -> Heading:
    model = explainer.model
    truth, probabilities = _held_out(model)
    if len(model.classes) == 2:
        said, happened, what = probabilities[:, 1], truth == 1, typed(model.classes.labels[1], 40)
    else:
        said, happened, what = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth, "the likeliest class"
    bins = np.minimum(said * 10, 9).astype(np.intp)
    counts = np.bincount(bins, minlength=10)
    mean, share = (np.bincount(bins, values, 10)[counts > 0] / counts[counts > 0] for values in (said, happened))
    error = np.sqrt(mean * (1 - mean) / counts[counts > 0])

    axes, below = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    band = axes.vlines(mean, mean - 2 * error, mean + 2 * error, color="#dddddd", linewidth=7)
    ideal = axes.plot([0, 1], [0, 1], "--", color=canvas.FAINT, linewidth=1)[0]
    seen = axes.plot(mean, share, "o-", color=canvas.BLUE)[0]
    axes.set_ylim(-0.03, 1.03)
    below.bar(np.arange(10) / 10 + 0.05, counts, 0.09, color=canvas.BLUE, alpha=0.6)
    axes.set_ylabel("share of rows where it was true")
    below.set(xlabel=f"probability given to {what}", ylabel="rows")
    canvas.legend(axes, [(seen, "observed"), (ideal, "perfect"), (band, "range of chance")])
    served = "" if model.card.probability else " The model does not serve these probabilities."
    return "Calibration", f"{len(truth):,} held-out rows, in ten bands of probability.{served}"


def scores(figure: Figure, explainer: Explainer, _: PlotOptions) -> Heading:
    model, axes = explainer.model, figure.add_subplot()
    threshold = model.threshold()
    if model.reference is None:
        values, which = model.score(Scene(explainer).sample.table).scores, "training rows"
        which = which if model.sample else "support vectors"
    else:
        values, which = model.reference.scores, "held-out rows"
    # A few very strange rows would squeeze all the others into one bar.
    low, high = min(values.min(), threshold), max(np.quantile(values, 0.99), threshold)
    high = min(max(values.max(), threshold), high + (high - low) / 2)
    width = (high - low) / 50 or 1.0
    edges = threshold + width * np.arange(np.floor((low - threshold) / width) - 1, (high - threshold) / width + 2)
    entries: list[Entry] = []
    for own, shade, name in ((values <= threshold, canvas.BLUE, "normal"), (values > threshold, canvas.RED, "flagged")):
        counts = np.histogram(np.nextafter(np.minimum(values[own], high), -np.inf), edges)[0]
        entries.append((axes.stairs(counts, edges, fill=True, color=shade), name))
    entries.append((axes.axvline(threshold, color=canvas.INK), f"threshold, {canvas.number(threshold)}"))
    canvas.label(axes, "anomaly score (higher is stranger)", "rows")
    canvas.legend(axes, entries)
    beyond = f" The last bar holds the scores up to {canvas.number(values.max())}." if values.max() > high else ""
    return "Anomaly scores", f"{len(values):,} {which}, of which {np.mean(values > threshold):.1%} are flagged.{beyond}"


def _held_out(model: Model) -> tuple[Ints, Floats]:
    held_out: Any = model.held_out
    return held_out.truth, held_out.probabilities
