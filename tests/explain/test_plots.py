import io
from functools import cache
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from PIL import Image

from app.exchange import export_model, import_model
from app.learning import plots
from app.learning.explain import Explainer
from app.learning.plots import PlotOptions, boundary, fit
from tests.exchange.made import frame_of, libsvm_text, numbers, refused, rows_for, trained, trained_on_mixed

X, TARGETS = numbers()
GRID = {"svm": {"kernel": "rbf", "C": [1, 10], "gamma": [0.1, 1]}, "validation": {"folds": 3}}
CHECKED = ["confusion", "roc", "calibration", "search"]
COLUMNS, LABELS = ["<b>cost</b> & $x^$", "_größe\u00a0日本 \\alpha"], ["$a^$", "<script>", "_low", "=1+1"]


@cache
def models():
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    plain = trained(libsvm_text(Z, TARGETS["many"]), "label", scale="none")
    linear = {"svm": {"kernel": "linear", "C": [0.1, 1], "epsilon": 5}, "validation": {"folds": 3}}
    return {
        "two": (trained_on_mixed("two", **GRID), ["boundary", "importance", *CHECKED]),
        "many": (trained_on_mixed("many", **GRID), ["boundary", "importance", *CHECKED]),
        "amount": (trained_on_mixed("amount", **linear), ["boundary", "fit", "importance", "search"]),
        "anomaly": (trained_on_mixed(None, validation="auto"), ["boundary", "scores", "importance", "search"]),
        "own boundary": (trained(frame_of(X[:, :2]), None), ["boundary", "scores", "importance"]),
        "text": (trained_on_mixed("two", features=["town"], types={"town": "text"}), ["boundary", "importance"]),
        "one column": (trained(frame_of(X[:, :1], TARGETS["two"])), ["boundary", "importance"]),
        "constant": (
            trained(frame_of(X[:, :2], TARGETS["amount"]), svm={"epsilon": 1e6}),
            ["boundary", "fit", "importance"],
        ),
        "precomputed": (
            trained(frame_of(Z @ Z.T, TARGETS["two"]), svm={"kernel": "precomputed"}),
            ["boundary", "importance"],
        ),
        "imported": (import_model(export_model(plain, "libsvm")), ["boundary", "importance"]),
    }


def render(model, kind, name="model@1", **options):
    return plots.render(Explainer(model), name, kind, PlotOptions(**options))


def texts(model, kind, **options):
    drawing = ElementTree.fromstring(render(model, kind, format="svg", **options))
    return [element.text for element in drawing.iter("{http://www.w3.org/2000/svg}text")]


def drawn(plot, model, **options):
    figure = Figure()
    plot(figure, Explainer(model), PlotOptions(**options))
    return figure.axes[0]


def ringed(axes):
    (rings,) = (line for line in axes.lines if line.get_fillstyle() == "none")
    return rings.get_xydata()


# Sockets that earlier tests left open can be collected during this one, and are none of its business.
@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize(
    "which",
    ["two", "many", "amount", "anomaly", "own boundary", "text", "one column", "constant", "precomputed", "imported"],
)
def test_each_model_has_its_plots_and_no_others(which):
    model, kinds = models()[which]
    assert plots.kinds_of(model) == kinds
    for kind in plots.Kind.__args__:
        if kind in kinds:
            pixels = np.asarray(Image.open(io.BytesIO(render(model, kind))).convert("L"))
            assert pixels.shape == (616, 880)
            assert (pixels[80:] < 250).mean() > 0.003
        else:
            refused("no_such_plot", kinds[0], render, model, kind)


def test_users_text_shows_as_typed():
    labels = np.array(LABELS)[np.unique(TARGETS["many"], return_inverse=True)[1]]
    model = trained(pl.DataFrame({COLUMNS[0]: X[:, 0], COLUMNS[1]: X[:, 1], "y": labels}), **GRID)
    assert {*COLUMNS, *LABELS, "Decision boundary: $m^$<i>"} <= set(texts(model, "boundary", name="$m^$<i>"))
    assert set(COLUMNS) <= set(texts(model, "importance"))
    assert set(LABELS) <= set(texts(model, "confusion"))
    assert set(LABELS) <= {text.partition(", AUC")[0] for text in texts(model, "roc")}
    assert render(model, "boundary").startswith(b"\x89PNG")
    model = trained(pl.DataFrame({"bell\x07": X[:, 0], "$y_$": TARGETS["amount"]}), "$y_$")
    assert {"bell\\x07", "$y_$"} <= set(texts(model, "fit"))


def test_the_boundary_margins_and_rings_are_where_the_model_has_them_in_original_units():
    model = trained(frame_of(X[:, :2], TARGETS["two"]))
    axes = drawn(boundary.boundary, model)
    np.testing.assert_array_equal(ringed(axes), X[np.sort(model.machine.support), :2])
    lines = [lines for lines in axes.collections if isinstance(lines, ContourSet) and not lines.filled]
    paths = {level: path for own in lines for level, path in zip(own.levels, own.get_paths(), strict=True)}
    assert sorted(paths) == [-1, 0, 1]
    for level, path in paths.items():
        found = model.predict(rows_for(model, path.vertices), decision_values=True).decision_values
        np.testing.assert_allclose(found, level, atol=0.01)


@pytest.mark.parametrize("svm", [{"epsilon": 20}, {"type": "nu_svr", "nu": 0.4}])
def test_the_tube_holds_just_the_rows_that_are_not_support_vectors(svm):
    model = trained(frame_of(X[:, :1], TARGETS["amount"]), svm=svm)
    (tube,) = drawn(fit.fit, model).collections
    inside = tube.get_paths()[0].contains_points(np.column_stack([X[:, 0], TARGETS["amount"]]))
    is_support = np.isin(np.arange(len(X)), model.machine.support)
    assert np.count_nonzero(inside == is_support) <= model.card.fit.free_support_vectors


def test_a_slice_and_a_projection_say_what_they_are():
    model = models()["two"][0]
    sliced = texts(model, "boundary", x="Age", y="size")
    assert {"age", "size"} <= set(sliced)
    assert any(text.startswith("A slice") for text in sliced)
    for own in (model, models()["many"][0]):
        assert any(text.startswith("A projection") for text in texts(own, "boundary", projection=True))
    assert any(text.startswith("A slice") for text in texts(models()["amount"][0], "fit", x="age"))


@pytest.mark.parametrize(
    ("kind", "options", "code", "words"),
    [
        ("boundary", {"x": "plan"}, "unknown_column", "'size', 'age'"),
        ("boundary", {"x": "age", "y": "age"}, "too_few_columns", "two different"),
        ("boundary", {"x": "age", "projection": True}, "no_effect", "x or y"),
        ("roc", {"x": "age"}, "no_effect", "x has no effect"),
    ],
)
def test_options_that_cannot_work_are_refused(kind, options, code, words):
    refused(code, words, lambda: render(models()["two"][0], kind, **options))
