"""Each solver option, reached from a training request."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel

from app.errors import Invalid
from app.learning.evaluate import evaluate
from app.learning.model import Model
from tests.learning.support import FIXED, RAW, blobs, fit, refusal, table_of, warned

X, Y = blobs(90, spread=2.5)
AMOUNTS = np.sin(X[:, 0] / 2) + X[:, 1] / 5


@pytest.mark.parametrize(
    ("options", "peer"),
    [
        ({}, svm.SVC()),
        ({"kernel": "linear", "C": 0.5}, svm.SVC(kernel="linear", C=0.5)),
        ({"kernel": "poly", "degree": 2, "coef0": 1}, svm.SVC(kernel="poly", degree=2, coef0=1)),
        ({"gamma": "auto", "class_weight": {"1": 3}}, svm.SVC(gamma="auto", class_weight={1: 3})),
        ({"type": "nu_svc"}, svm.NuSVC()),
        ({"type": "epsilon_svr"}, svm.SVR()),
        ({"type": "nu_svr", "nu": 0.3}, svm.NuSVR(nu=0.3)),
        ({"type": "one_class"}, svm.OneClassSVM()),
    ],
)
def test_with_nothing_added_the_decision_values_are_libsvms(options, peer):
    peer.set_params(tol=1e-7)
    options = options | {"tol": 1e-7}
    if isinstance(peer, svm.OneClassSVM):
        ours = fit(table_of(X), task="anomaly", svm=options, **RAW).score(table_of(X), decision_values=True)
        expected = peer.fit(X).decision_function(X)
    else:
        y = Y if isinstance(peer, svm.SVC | svm.NuSVC) else AMOUNTS
        ours = fit(table_of(X, y=y), svm=options, **RAW).predict(table_of(X), decision_values=True)
        expected = getattr(peer.fit(X, y), "decision_function", peer.predict)(X)
    assert ours.decision_values == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"type": "nu_svc"},
        {"type": "hard_margin"},
        {"type": "perceptron"},
        {"kernel": "poly"},
        {"kernel": "sigmoid"},
        {"kernel": "linear", "loss": "squared_hinge"},
        {"kernel": "exponential", "multiclass": "ovr"},
        {"type": ["c_svc", "nu_svc"], "kernel": ["rbf", "linear"], "C": [1, 10], "nu": 0.2},
    ],
)
def test_every_classifier_can_be_searched_and_validated(options):
    X, y = blobs(60, classes=3, spread=0.4)
    model = fit(table_of(X, y=y), svm=options, validation={"holdout": 0.3})
    assert model.card.validation.metrics["accuracy"] == 1
    assert list(model.predict(table_of(X)).values) == list(y)
    for name, value in options.items():
        assert getattr(model.card.svm, name) in ([*value, None] if isinstance(value, list) else [value, None])


def test_hard_margin_on_overlapping_classes_says_so():
    with pytest.raises(Invalid, match="separable"):
        fit(table_of(X, y=Y), svm={"type": "hard_margin", "kernel": "linear"})


def test_a_precomputed_kernel_gives_the_model_of_its_features():
    weights = (np.arange(90) % 9 > 0).astype(float)
    kernel = table_of(rbf_kernel(X, gamma=0.2), w=weights, y=Y)
    given = fit(kernel, weight="w", svm={"kernel": "precomputed", "C": 1, "tol": 1e-7})
    plain = fit(table_of(X, w=weights, y=Y), weight="w", scale="none", svm={"C": 1, "gamma": 0.2, "tol": 1e-7})
    assert given.predict(kernel).probabilities == pytest.approx(plain.predict(table_of(X)).probabilities, abs=1e-3)
    assert given.card.validation.metrics == pytest.approx(plain.card.validation.metrics, abs=1e-3)
    assert "distance" in refusal(table_of(euclidean_distances(X), y=Y), svm={"kernel": "precomputed"}).detail


def test_the_largest_nu_is_stated_and_works():
    table = table_of(X[:40] + 20 * (np.arange(40) < 4)[:, None], y=np.arange(40) < 4)
    assert "largest nu is 0.2." in refusal(table, svm={"type": "nu_svc", "nu": 0.5}).detail
    assert fit(table, svm={"type": "nu_svc", "nu": 0.2, "gamma": 0.5}).card.svm.nu == 0.2


def test_epsilon_is_in_the_targets_units():
    small = fit(table_of(X, y=AMOUNTS), validation="none", svm={"epsilon": 0.2, "tol": 1e-6})
    large = fit(table_of(X, y=AMOUNTS * 1e5), validation="none", svm={"epsilon": 2e4, "tol": 1e-6})
    assert large.predict(table_of(X)).values / 1e5 == pytest.approx(small.predict(table_of(X)).values, abs=1e-3)
    assert fit(table_of(X, y=AMOUNTS), validation="none").card.svm.epsilon == pytest.approx(0.1 * AMOUNTS.std())


def test_a_tiny_target_is_fitted_and_a_constant_one_warns():
    tiny = table_of(X, y=AMOUNTS / 300)
    assert evaluate(fit(tiny, validation="none"), tiny).metrics["r2"] > 0.9
    constant = fit(table_of(X, y=[2.5] * 90), task="regression")
    assert constant.predict(table_of(X)).values == pytest.approx(2.5)
    assert "no_support_vectors" in warned(constant.card)


def test_a_huge_constant_column_changes_nothing():
    plain, padded = table_of(X, y=Y), table_of(X, big=[1.7e9] * 90, y=Y)
    scores = [fit(own, validation="none").predict(own, decision_values=True).decision_values for own in (plain, padded)]
    assert scores[0] == pytest.approx(scores[1])


def test_rows_of_zero_weight_are_as_if_absent():
    X, y = blobs(90, classes=3, spread=0.5)
    by_rows = fit(table_of(X, w=(y > 0) * 1.0, y=y), weight="w", validation="none")
    by_class = fit(table_of(X, y=y), svm={"class_weight": {"0": 0}}, validation="none")
    for model in (by_rows, by_class):
        assert model.predict(table_of(X[y > 0])).predictions == list(y[y > 0])
        assert model.machine.vectors == pytest.approx(model.pipeline.transform(table_of(X[model.machine.support]))[0])


@pytest.mark.parametrize(("y", "options"), [(Y, {"class_weight": "balanced"}), (AMOUNTS, {})])
def test_a_weight_is_that_many_copies(y, options):
    counts = np.random.default_rng(0).integers(1, 5, 90)
    settings = {"validation": "none", "svm": options | {"tol": 1e-7}}
    weighted = fit(table_of(X, w=counts, y=y), weight="w", **settings)
    copied = fit(table_of(X.repeat(counts, axis=0), y=y.repeat(counts)), **settings)
    ours, expected = (model.predict(table_of(X), decision_values=True) for model in (weighted, copied))
    assert ours.decision_values == pytest.approx(expected.decision_values, abs=2e-4)


def test_renaming_the_classes_changes_no_prediction():
    X, y = blobs(300, classes=5, spread=4)
    probes = table_of(np.random.default_rng(1).normal(size=(1000, 2)) * 4)
    names = np.array([3, 0, 4, 2, 1])
    settings = {"validation": "none", "svm": {"tol": 1e-7}}
    first, renamed = (fit(table_of(X, y=own), **settings).predict(probes).values for own in (y, names[y]))
    assert list(names[first]) == list(renamed)


@pytest.mark.parametrize("task", ["classification", "regression", "anomaly"])
def test_an_approximate_model_is_capped_ordinary_and_nearly_as_good(task):
    X, y = blobs(1500, classes=3, spread=2)
    labels = {"classification": {"y": y}, "regression": {"y": np.sin(X[:, 0]) + X[:, 1] / 3}, "anomaly": {}}[task]
    table = table_of(X, **labels)
    options = {"nu": 0.1, "gamma": 0.5} if task == "anomaly" else FIXED
    settings = {"task": task, "svm": options, "validation": {"holdout": 0.3}}
    exact, capped = fit(table, **settings), fit(table, max_support_vectors=60, **settings)
    assert (exact.card.fit.method, capped.card.fit.method) == ("exact", "approximate")
    assert capped.card.fit.support_vectors <= 60 < exact.card.fit.support_vectors
    reloaded = Model.from_state(*capped.to_state())
    if task == "anomaly":
        assert reloaded.score(table_of([[30.0, 30.0], [0.0, 1.0]])).is_anomaly.tolist() == [True, False]
    else:
        metric = "accuracy" if task == "classification" else "r2"
        assert evaluate(reloaded, table).metrics[metric] > evaluate(exact, table).metrics[metric] - 0.02
