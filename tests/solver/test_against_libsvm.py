import numpy as np
import pytest
from sklearn import svm

import solver
from tests.support.oracle import kernel_matrix, kkt_gap

# If nu × rows / 2 were whole, a class could have no free variable, and then the margin would not be unique.
SETTINGS = {"SVC": {"C": 2}, "NuSVC": {"nu": 0.713}, "SVR": {"C": 2}, "NuSVR": {"nu": 0.4}, "OneClassSVM": {"nu": 0.3}}


def problem(name, rows, classes=2):
    random = np.random.default_rng(rows)
    X = random.normal(size=(rows, 5)) + 1
    signal = 2 * X[:, 0] + X[:, 1] * X[:, 2] / 2 + random.normal(size=rows) / 2
    labels = np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))
    return X, labels if "SVC" in name else signal / 2


def scores(estimator, X):
    return estimator.decision_function(X) if hasattr(estimator, "decision_function") else estimator.predict(X)


def objective(estimator, kernel, X, y):
    coef, name = estimator.dual_coef_[0], type(estimator).__name__
    value = coef @ kernel_matrix(kernel, X[estimator.support_], X[estimator.support_]) @ coef / 2
    if name == "SVC":
        return value - np.abs(coef).sum()
    if name == "SVR":
        value += estimator.epsilon * np.abs(coef).sum()
    return value - coef @ y[estimator.support_] if "SVR" in name else value


@pytest.mark.parametrize("rows", [120, 900])  # in float64 from the start, and in float32 with a check
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("name", SETTINGS)
def test_objective_and_decision_values(name, kernel, rows):
    X, y = problem(name, rows)
    options = SETTINGS[name] | {"kernel": kernel, "tol": 1e-8, "gamma": 0.1, "degree": 2, "coef0": 0.5}
    ours, theirs = getattr(solver, name)(**options).fit(X, y), getattr(svm, name)(**options).fit(X, y)
    report = ours.machine_.report
    assert report["objective"] == pytest.approx(objective(theirs, ours.machine_.kernel, X, y), rel=1e-6)
    assert report["primal_objective"] == pytest.approx(report["dual_objective"], rel=1e-6)
    np.testing.assert_allclose(scores(ours, X), scores(theirs, X), atol=1e-4)


@pytest.mark.parametrize("tol", [1e-3, 1e-7])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "sigmoid", "exponential"])
@pytest.mark.parametrize("name", SETTINGS)
def test_the_reported_gap_is_the_float64_one(name, kernel, tol):
    X, y = problem(name, 1500)
    fitted = getattr(solver, name)(kernel=kernel, tol=tol, gamma=0.05, **SETTINGS[name]).fit(X, y)
    report = fitted.machine_.report
    assert report["converged"]
    assert report["kkt_gap"] < tol
    assert max(kkt_gap(fitted.machine_, fitted._spec(), X, y), 0) == pytest.approx(report["kkt_gap"], abs=tol / 1000)


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_many_classes_have_libsvms_attributes(name):
    X, y = problem(name, 600, classes=4)
    options = {"tol": 1e-8, "decision_function_shape": "ovo", "break_ties": False}
    ours, theirs = getattr(solver, name)(**options).fit(X, y), getattr(svm, name)(**options).fit(X, y)
    for attribute in ("support_", "n_support_", "support_vectors_", "classes_"):
        np.testing.assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute))
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    folded = [estimator.set_params(decision_function_shape="ovr").decision_function(X) for estimator in (ours, theirs)]
    np.testing.assert_allclose(*folded, atol=1e-4)


def test_one_vs_rest_is_a_fit_for_each_class():
    X, y = problem("SVC", 500, classes=3)
    ours = solver.SVC(multiclass="ovr", tol=1e-8).fit(X, y).decision_function(X)
    for own in range(3):
        np.testing.assert_allclose(ours[:, own], svm.SVC(tol=1e-8).fit(X, y == own).decision_function(X), atol=1e-4)


def test_wide_rows_give_the_same_model_under_any_memory_budget():
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 200))
    y = X[:, :3].sum(axis=1) > 0
    expected = svm.SVC(tol=1e-7).fit(X, y).decision_function(X[:100])
    for megabytes in (0.01, 4, 200):  # no cache, one that must evict, and one that holds it all
        ours = solver.SVC(tol=1e-7, cache_size=megabytes).fit(X, y)
        np.testing.assert_allclose(ours.decision_function(X[:100]), expected, atol=1e-4)


def test_svdd_is_the_smallest_sphere():
    corners = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1], [0, 0], [0.5, 0.2]]) + 7
    sphere = solver.SVDD(kernel="linear", nu=0.01, tol=1e-9).fit(corners)
    assert sphere.radius_ == pytest.approx(2**0.5)
    np.testing.assert_allclose(sphere.decision_function([[7, 7], [10, 7]]), [2, 2 - 9], atol=1e-6)


def test_svdd_with_rbf_has_the_one_class_boundary():
    X, _ = problem("SVDD", 400)
    expected = svm.OneClassSVM(nu=0.2, tol=1e-9).fit(X).decision_function(X) * 2 / (0.2 * len(X))
    np.testing.assert_allclose(solver.SVDD(nu=0.2, tol=1e-9).fit(X).decision_function(X), expected, atol=1e-6)


def test_the_hard_margin_is_the_widest():
    X = np.array([[0.0, 0], [0, 5], [-2, 1], [3, 0], [3, 5], [6, 2]])
    fitted = solver.SVC(kernel="linear", C=np.inf).fit(X, [0, 0, 0, 1, 1, 1])
    assert fitted.machine_.report["margin_width"] == pytest.approx(3)
    np.testing.assert_allclose(fitted.decision_function([[1.5, 9], [3, -4]]), [0, 1], atol=1e-6)
