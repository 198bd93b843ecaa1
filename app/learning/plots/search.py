"""The search: its surface over the two options that varied most, and each trial's training and validation score."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from app.learning.card import Trial
from app.learning.explain import Explainer
from app.learning.plots import canvas
from app.learning.plots.canvas import Entry, Heading
from app.learning.plots.options import PlotOptions
from app.learning.plots.scene import span
from solver.arrays import Floats

_OPTIONS = ("gamma", "C", "nu", "epsilon", "degree", "coef0", "tol", "kernel", "type", "loss", "multiclass")
_MOST_TICKS = 7


def search(figure: Figure, explainer: Explainer, _: PlotOptions) -> Heading:
    card: Any = explainer.model.card.search
    scored = [trial for trial in card.trials if trial.validation_score is not None]
    sign = 1 if card.higher_is_better else -1
    scored.sort(key=lambda trial: sign * trial.validation_score)
    best = scored[-1] if card.best is None else card.trials[card.best]
    # Options mean something else to another kernel, and scores to another number of rows.
    kin = [trial for trial in scored if trial.svm.kernel == best.svm.kernel]
    kin = kin if len(kin) > 1 else scored
    sizes = [trial.rows for trial in kin]
    rows = max(set(sizes), key=lambda size: (sizes.count(size), size))
    kin = [trial for trial in kin if trial.rows == rows]

    left, right = figure.subplots(1, 2, width_ratios=(1.25, 1))
    _surface(left, kin, best, card.metric, card.higher_is_better)
    _fits(right, scored, best, card.metric)
    chosen = ", ".join(f"{name} {_text(value)}" for name in _OPTIONS[:5] if (value := getattr(best.svm, name)))
    return "Search", (
        f"The star is the choice: {best.svm.kernel}, {chosen}. Left: the {len(kin)} trials of its kind on {rows:,} "
        f"rows. Right: all {len(scored)}; far from the diagonal is overfitting, and poor on both is underfitting."
        + ("" if best.validation_score == scored[-1].validation_score else " Close scores go to the simpler model.")
        + (" The time limit ended the search." if card.stopped_early else "")
    )


def _surface(axes: Axes, trials: Sequence[Trial], best: Trial, metric: str, higher_is_better: bool) -> None:
    """`trials` come worst first, so that the best of those at one point is drawn last."""
    varied = [name for name in _OPTIONS if len({getattr(trial.svm, name) for trial in trials}) > 1][:2]
    scores = np.array([trial.validation_score for trial in trials], np.float64)
    x = _place(axes.xaxis, varied[0] if varied else "kernel", [*trials, best])
    if len(varied) < 2:
        axes.plot(*zip(*sorted(dict(zip(x[:-1], scores, strict=True)).items()), strict=True), color=canvas.BLUE)
        axes.plot(x[:-1], scores, "o", color=canvas.BLUE)
        axes.set_ylabel(f"validation {metric}")
        star = best.validation_score
    else:
        y = _place(axes.yaxis, varied[1], [*trials, best])
        # The colours are spent on the better trials, whose differences decide.
        low, high = np.quantile(scores, (0.2, 1) if higher_is_better else (0, 0.8))
        colours, worse = ("viridis", "min") if higher_is_better else ("viridis_r", "max")
        cells = axes.pcolormesh(*_nearest(x[:-1], y[:-1], scores), cmap=colours, vmin=low, vmax=high, rasterized=True)
        axes.plot(x[:-1], y[:-1], "o", color="white", markeredgecolor=canvas.INK, markersize=4, markeredgewidth=0.5)
        bar = axes.figure.colorbar(cells, ax=axes, location="top", label=f"validation {metric}", extend=worse)
        canvas.plain_ticks(bar.long_axis, 4)
        star = y[-1]
    axes.margins(0.08)
    _star(axes, x[-1], star)


def _nearest(x: list[float], y: list[float], scores: Floats) -> tuple[Floats, Floats, Floats]:
    """A grid on which each point has the score of the nearest trial, and of the last where several coincide."""
    at = dict(zip(zip(x, y, strict=True), scores, strict=True))
    across, up = np.meshgrid(span(np.array(x), 150), span(np.array(y), 150))
    size = np.ptp(across), np.ptp(up)
    nearest = KDTree(np.array(list(at)) / size).query(np.stack([across, up], axis=2) / size)[1]
    return across, up, np.array(list(at.values()))[nearest]


def _fits(axes: Axes, trials: Sequence[Trial], best: Trial, metric: str) -> None:
    paired = all(trial.train_score is not None for trial in trials)

    def across(trial: Trial) -> Any:
        return trial.train_score if paired else trial.support_vectors

    kernels = sorted({trial.svm.kernel for trial in trials})
    entries: list[Entry] = []
    for index, kernel in enumerate(kernels):
        x, y = np.array([(across(t), t.validation_score) for t in trials if t.svm.kernel == kernel], np.float64).T
        entries.append((canvas.points(axes, x, y, len(trials), canvas.COLOURS[index]), kernel))
    if paired:
        ends: Any = [across(trials[-1]), trials[-1].validation_score]
        axes.update_datalim([(end, end) for end in ends])
        axes.axline((ends[0], ends[0]), slope=1, color=canvas.FAINT, linestyle="--", linewidth=1)
    _star(axes, across(best), best.validation_score)
    canvas.label(axes, f"training {metric}" if paired else "support vectors", f"validation {metric}")
    canvas.plain_ticks(axes.xaxis, 4)
    axes.legend(*zip(*entries, strict=True), loc="lower left", bbox_to_anchor=(0, 1), ncols=2)


def _place(axis: Axis, option: str, trials: Sequence[Trial]) -> list[float]:
    """Where each trial lies on this axis: by the logarithm of a positive number, and otherwise by rank."""
    values = [getattr(trial.svm, option) for trial in trials]
    distinct = sorted(set(values), key=lambda value: (value is None, value))
    by_size = all(isinstance(value, float) and value > 0 for value in distinct)
    places = {value: float(np.log(value)) if by_size else rank for rank, value in enumerate(distinct)}
    room = (places[distinct[-1]] - places[distinct[0]]) / _MOST_TICKS
    ticks = distinct[:1]
    for value in distinct[1:]:
        if places[value] - places[ticks[-1]] >= room:
            ticks.append(value)
    slant: Any = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if isinstance(axis, XAxis) else {}
    axis.set_ticks([places[value] for value in ticks], [_text(value) for value in ticks], **slant)
    axis.set_label_text(option)
    return [places[value] for value in values]


def _star(axes: Axes, x: Any, y: Any) -> None:
    axes.plot([x], [y], "*", markersize=15, color=canvas.RED, markeredgecolor="white")


def _text(value: object) -> str:
    return canvas.number(value) if isinstance(value, float) else "none" if value is None else str(value)
