"""ONNX Runtime is fed as the docs say, with rows that the export's own check never saw."""

import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from libsvm import svmutil

import app.exchange
from app.exchange import export_model, import_model
from app.learning.features import Pipeline
from tests.exchange.made import (
    frame_of,
    libsvm_text,
    mixed,
    numbers,
    refused,
    rows_for,
    table_of,
    trained,
    trained_on_mixed,
)

X, TARGETS = numbers()
NEW = numbers(60, seed=1)[0]
FIXED = {"kernel": "rbf", "C": 3, "gamma": 0.1}


def run(model, feed):
    content = export_model(model, "onnx")
    onnx.checker.check_model(content, full_check=True)
    session = onnxruntime.InferenceSession(content)
    if isinstance(feed, pl.DataFrame):
        typed = {"tensor(string)": pl.col("*").fill_null(""), "tensor(double)": pl.col("*").cast(pl.Float64)}
        feed = {given.name: feed[[given.name]].select(typed[given.type]).to_numpy() for given in session.get_inputs()}
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, feed), strict=True))


def assert_agrees(model, table, feed):
    found = run(model, feed)
    own = (model.score if model.card.task == "anomaly" else model.predict)(table, decision_values=True)
    assert ("scores" if model.card.task == "anomaly" else "predictions") in found
    for name, values in found.items():
        if values.dtype == np.float64:
            np.testing.assert_allclose(values, getattr(own, name), atol=5e-4 * model.target_scale.spread, rtol=1e-4)
        else:
            assert values.tolist() == list(getattr(own, name))
    return found


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", "exponential"])
@pytest.mark.parametrize(
    ("svm_type", "target"),
    [("c_svc", "two"), ("c_svc", "many"), ("nu_svr", "amount"), ("one_class", None), ("svdd", None)],
)
def test_numbers_go_in_as_one_matrix(svm_type, target, kernel):
    model = trained(frame_of(X, TARGETS.get(target)), target and "y", svm={"type": svm_type, "kernel": kernel})
    assert_agrees(model, rows_for(model, NEW), {"rows": NEW})


@pytest.mark.parametrize(
    ("target", "svm"),
    [
        ("two", FIXED | {"class_weight": {"yes": 3}}),
        ("many", FIXED),
        ("many", FIXED | {"multiclass": "ovr"}),
        ("amount", FIXED | {"epsilon": 10}),
        (None, {"gamma": 0.1, "nu": 0.1}),
    ],
)
def test_a_table_goes_in_by_column_with_its_gaps_and_unseen_categories(target, svm):
    model = trained_on_mixed(target, svm=svm, validation={"folds": 3})
    new = mixed(80, seed=1).with_columns(
        pl.when(pl.int_range(80) % 9 != 0).then(pl.col("plan", "member", "size")),
        town=pl.when(pl.int_range(80) % 7 == 0).then(pl.lit("Atlantis")).otherwise("town"),
    )
    found = assert_agrees(model, table_of(new), new)
    assert ("probabilities" in found) == (target in ("two", "many"))


def test_reshaped_and_weighted_columns_and_products_are_in_the_graph():
    model = trained_on_mixed("amount", features=["size", "plan", "member"], polynomial_features=2, validation="auto")
    assert model.pipeline.reshaped == ["size"]
    weighted = replace(model, pipeline=model.pipeline.with_weights(np.linspace(0.5, 1, model.pipeline.n_features)))
    assert_agrees(weighted, table_of(mixed(50, seed=1)), mixed(50, seed=1))


@pytest.mark.parametrize("request_", [{}, {"max_support_vectors": 20}])
def test_far_rows_still_rank_by_how_far(request_):
    model = trained(frame_of(X), None, **request_)
    far = X.mean(axis=0) + np.outer([0, 10, 100, 1000], X.std(axis=0))
    assert (np.diff(assert_agrees(model, rows_for(model, far), {"rows": far})["scores"]) > 0).all()


def test_approximate_perceptron_precomputed_and_sparse_models():
    for request in ({"max_support_vectors": 20}, {"svm": {"type": "perceptron"}}):
        model = trained(frame_of(X, TARGETS["many"]), **request)
        assert_agrees(model, rows_for(model, NEW), {"rows": NEW})
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    model = trained(frame_of(Z @ Z.T, TARGETS["two"]), svm={"kernel": "precomputed"})
    assert_agrees(model, rows_for(model, Z[:9] @ Z.T), {"rows": Z[:9] @ Z.T})
    wide = np.where(np.random.default_rng(0).random((150, 60)) < 0.1, 2.0, 0.0)
    model = trained(libsvm_text(wide, TARGETS["two"]), "label")
    assert model.pipeline.is_sparse
    assert_agrees(model, rows_for(model, wide), {"rows": wide})


@pytest.mark.parametrize(("target", "options"), [("two", "-b 1"), ("many", "")])
def test_a_libsvm_model_can_leave_as_onnx(tmp_path, target, options):
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    svmutil.svm_save_model(str(tmp_path / "model"), svmutil.svm_train(TARGETS[target], Z, f"-q {options}"))
    model = import_model((tmp_path / "model").read_bytes())
    assert ("probabilities" in assert_agrees(model, rows_for(model, Z), {"rows": Z})) == bool(options)


def test_a_column_may_be_called_like_an_output():
    frame = mixed().select(predictions="plan", _predictions="size", y="two")
    model = trained(frame)
    feed = {"__predictions": frame[["predictions"]].to_numpy(), "_predictions": frame[["_predictions"]].to_numpy()}
    assert_agrees(model, table_of(frame), feed)


def test_text_is_refused_by_name():
    model = trained_on_mixed("two", types={"town": "text"})
    refused("cannot_export", "text column 'town'", export_model, model, "onnx")


def test_a_very_wide_model_is_refused_before_it_is_made_dense():
    model = import_model(b"svm_type one_class\nkernel_type linear\nnr_class 2\ntotal_sv 1\nrho 1\nSV\n1 2000000:1\n")
    refused("cannot_export", "rows of over 1,000,000 values", export_model, model, "onnx")


def test_an_export_that_differs_is_not_sent(monkeypatch):
    model, transform = trained(frame_of(X, TARGETS["two"])), Pipeline.transform
    monkeypatch.setattr(Pipeline, "transform", lambda self, table: (transform(self, table)[0] * 1.01, []))
    for format in ("onnx", "libsvm"):
        refused("export_differs", "off by", export_model, model, format)


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "app.exchange.onnx", raising=False)
    monkeypatch.delattr(app.exchange, "onnx", raising=False)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    refused("missing_extra", "svmd[onnx]", export_model, trained(frame_of(X, TARGETS["two"])), "onnx")
