"""The look that all plots share. Every text is drawn as it is: none is read as a formula."""

import io
import re
import textwrap
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import Formatter, MaxNLocator

from app.tables.spelling import spell
from solver.arrays import Floats

INK, FAINT = "#222222", "#666666"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#b8a800", "#555555")
BLUE, ORANGE, RED = COLOURS[0], COLOURS[1], COLOURS[4]
MOST_IN_LEGEND = 30

Entry = tuple[Artist, str]
Heading = tuple[str, str]
"""What a plot shows, and a note on how to read it."""

_WIDE_FONTS = ("Noto Sans CJK JP", "WenQuanYi Zen Hei", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")
_STYLE: Any = {
    "font.family": ["DejaVu Sans", *sorted(set(_WIDE_FONTS) & set(font_manager.get_font_names())), "sans-serif"],
    "font.size": 10,
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "svmd",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "legend.frameon": False,
    "legend.fontsize": 9,
}
_SHAPELESS = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]")
_drawing = threading.Lock()  # Matplotlib's settings are global.


class _Plain(Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x + 0.0:,.13g}"


def picture(draw: Callable[[Figure], Heading], name: str, format: str) -> bytes:
    file = io.BytesIO()
    with _drawing, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((8, 5.6), dpi=110, layout="constrained")
        title, note = draw(figure)
        for axes in figure.axes:
            _slant_long_numbers(axes)
        lines = textwrap.wrap(note, 118)
        figure.text(0.015, 0.98, f"{title}: {typed(name, 56)}", va="top", size=12, weight="bold", color=INK)
        figure.text(0.015, 0.932, "\n".join(lines), va="top", size=8.5, color=FAINT)
        layout: Any = figure.get_layout_engine()
        layout.set(rect=(0.005, 0.005, 0.99, 0.92 - 0.027 * len(lines)))
        # Left attached, the engine would have the whole figure drawn twice.
        layout.execute(figure)
        figure.set_layout_engine(None)
        extras: Any = {"metadata": {"Date": None}} if format == "svg" else {"pil_kwargs": {"compress_level": 2}}
        figure.savefig(file, format=format, **extras)
    return file.getvalue()


def typed(value: object, most: int = 64) -> str:
    """A user's name or label on one line. A control character has no shape and no place in XML, so it is escaped."""
    text = _SHAPELESS.sub(lambda found: found[0].encode("unicode_escape").decode(), spell(value)[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"


def class_names(labels: Sequence[object]) -> list[str]:
    return [typed(label, 40 if len(labels) <= len(COLOURS) else 20) for label in labels]


def number(value: float, digits: int = 3) -> str:
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"


def label(axes: Axes, x: str, y: str) -> None:
    """Names both axes, whose ticks then give whole values: never an offset or a factor in the corner."""
    for axis, text in ((axes.xaxis, x), (axes.yaxis, y)):
        axis.set_label_text(text)
        plain_ticks(axis)


def plain_ticks(axis: Axis, most: int = 6) -> None:
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(_Plain())


def colour(index: int, count: int) -> Any:
    return COLOURS[index] if count <= len(COLOURS) else matplotlib.colormaps["turbo"]((index + 0.5) / count)


def points(axes: Axes, x: Floats, y: Floats, among: int, shade: Any, marker: str = "o") -> Artist:
    """`among` counts all the points of the plot: the more, the smaller."""
    return axes.plot(x, y, marker, color=shade, markersize=point_size(among), markeredgewidth=0, alpha=0.85)[0]


def rings(axes: Axes, x: Floats, y: Floats, among: int) -> list[Entry]:
    if not len(x):
        return []
    style: Any = {"markersize": 1.8 * point_size(among), "markeredgewidth": 0.9 if among < 400 else 0.45}
    return [(axes.plot(x, y, "o", color=INK, fillstyle="none", **style)[0], "support vector")]


def stroke(style: Any) -> Artist:
    return Line2D([], [], linestyle=style, color=INK)


def legend(axes: Axes, entries: Sequence[Entry]) -> None:
    if entries:
        handles, texts = zip(*entries, strict=True)
        columns = 1 + (len(entries) - 1) // 20
        shown = axes.legend(handles, [" "] * len(texts), loc="upper left", bbox_to_anchor=(1.01, 1), ncols=columns)
        # Set afterwards, since a label that starts with an underscore would be taken for "no label".
        for place, text, handle in zip(shown.get_texts(), texts, shown.legend_handles, strict=True):
            place.set_text(text)
            if isinstance(handle, Line2D):
                handle.set_markersize(7)


def _slant_long_numbers(axes: Axes) -> None:
    formatter = axes.xaxis.get_major_formatter()
    if isinstance(formatter, _Plain) and len("".join(formatter.format_ticks(list(axes.get_xticks())))) > 56:
        for text in axes.get_xticklabels():
            text.set(rotation=25, ha="right", rotation_mode="anchor")


def point_size(among: int) -> float:
    return float(np.clip(75 / np.sqrt(among), 3, 6))
