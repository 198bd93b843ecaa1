"""Which columns a model relies on."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from app.learning.explain import Explainer
from app.learning.plots import canvas
from app.learning.plots.canvas import Heading, typed
from app.learning.plots.options import PlotOptions

_MOST_BARS = 20


def importance(figure: Figure, explainer: Explainer, _: PlotOptions) -> Heading:
    found, axes = explainer.importance, figure.add_subplot()
    shares = [
        (name, share) for name, share in (found.positions or found.importance).items() if name in explainer.columns
    ]
    names, values = zip(*shares[:_MOST_BARS], strict=True)
    bars = axes.barh(range(len(names)), values, 0.7, color=canvas.BLUE)
    axes.bar_label(bars, [f"{value:.1%}" for value in values], padding=3, size=9)
    axes.set_yticks(range(len(names)), [typed(name, 40) for name in names])
    axes.set(ylim=(max(len(names), 5) - 0.4, -0.6), xlim=(0, 1.12 * max(values) or 1), xlabel="share of the importance")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    rest = f" The first {_MOST_BARS} of {len(shares):,} are shown." if len(shares) > _MOST_BARS else ""
    return "Importance", f"How far the model's output moves when a column takes its value from another row.{rest}"
