import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from tests.learning.support import FIXED, blobs, fit, table_of, warned


@pytest.mark.parametrize(("classes", "multiclass"), [(2, "ovo"), (5, "ovo"), (5, "ovr")])
def test_log_loss_is_no_worse_than_scikit_learns_calibration(classes, multiclass):
    X, y = make_classification(6000, 10, n_informative=6, n_classes=classes, random_state=0)
    model = fit(table_of(X[:2000], y=y[:2000]), scale="none", svm=FIXED | {"multiclass": multiclass})
    ours = model.predict(table_of(X[2000:])).probabilities
    theirs = CalibratedClassifierCV(SVC(), ensemble=False).fit(X[:2000], y[:2000]).predict_proba(X[2000:])
    assert ours.sum(axis=1) == pytest.approx(1)
    assert log_loss(y[2000:], ours) <= log_loss(y[2000:], theirs)


@pytest.mark.parametrize("svm_type", ["c_svc", "nu_svc"])
def test_the_label_is_the_largest_weighted_probability_and_weights_move_it(svm_type):
    X, y = blobs(800, spread=3)
    keep = (y == 0) | (np.arange(800) < 160)
    table = table_of(X[keep], y=y[keep])
    options = FIXED if svm_type == "c_svc" else {"type": "nu_svc", "gamma": 0.05}
    plain, balanced = (fit(table, svm=options | extra).predict(table) for extra in ({}, {"class_weight": "balanced"}))
    assert list(plain.values) == list(plain.probabilities.argmax(axis=1))
    assert list(balanced.values) == list((balanced.probabilities / np.bincount(y[keep])).argmax(axis=1))
    assert balanced.values.sum() > 1.5 * plain.values.sum()
    assert balanced.probabilities[:, 1].mean() == pytest.approx(y[keep].mean(), abs=0.02)


def test_a_threshold_moves_the_labels_of_one_request():
    X, y = blobs(200, spread=3)
    model = fit(table_of(X, y=y), svm=FIXED)
    said = model.predict(table_of(X), threshold=0.8)
    assert list(said.values) == list(said.probabilities[:, 1] >= 0.8)
    assert said.values.sum() < model.predict(table_of(X)).values.sum()


def test_probabilities_can_be_turned_off():
    X, y = blobs(100, classes=3)
    model = fit(table_of(X, y=y), svm=FIXED, probability=False)
    assert model.predict(table_of(X)).probabilities is None
    assert model.card.validation.metrics["log_loss"] is None
    assert model.card.validation.metrics["roc_auc"] > 0.95


@pytest.mark.parametrize("others", [1, 2])
def test_a_class_with_one_row_trains_with_a_warning(others):
    X, y = blobs(40, classes=others, spread=0.5)
    table = table_of(np.vstack([X, [[0, 9]]]), y=[*np.array(["a", "b"])[y], "lone"])
    model = fit(table, svm={"kernel": "rbf", "C": 10})
    assert "lone" in warned(model.card)["rare_class"]
    assert model.predict(table).predictions == table.values("y")
    assert model.card.classes[-1] == "lone"
