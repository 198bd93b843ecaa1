import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model, svm

import solver
from solver.spec import Spec
from solver.training import fit
from tests.support.oracle import kkt_gap


def problem(shape):
    """Few features take Newton's method, and many take coordinate descent."""
    random = np.random.default_rng(0)
    if shape == "narrow":
        X = np.hstack([random.normal(size=(2000, 4)) + 1, np.eye(30)[random.integers(30, size=2000)]])
    else:
        X = sparse.random_array((2000, 1500), density=0.01, format="csr", rng=random)
    return X, X @ random.normal(size=X.shape[1]) + random.normal(size=2000) / 2


@pytest.mark.parametrize("shape", ["narrow", "wide"])
@pytest.mark.parametrize("options", [{}, {"C": 0.01}, {"C": 30}, {"loss": "squared_hinge"}, {"type": "epsilon_svr"}])
def test_a_linear_kernel_meets_libsvms_conditions(shape, options):
    X, y = problem(shape)
    spec = Spec(kernel="linear", tol=1e-5, **options)
    y = y if spec.type == "epsilon_svr" else (y > np.median(y)).astype(int)
    machine = fit(spec, X, y)
    assert machine.report["converged"]
    assert kkt_gap(machine, spec, X, y) < 1e-5
    assert abs(machine.coef.sum()) < 1e-9
    np.testing.assert_allclose(machine.weights, machine.coef @ machine.vectors, atol=1e-8)
    assert machine.report["primal_objective"] == pytest.approx(machine.report["dual_objective"], rel=1e-4)


@pytest.mark.parametrize("shape", ["narrow", "wide"])
@pytest.mark.parametrize("intercept", [{"fit_intercept": False}, {"intercept_scaling": 0.3}])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "epsilon_insensitive", "squared_epsilon_insensitive"])
def test_the_linear_estimators_match_liblinear(shape, intercept, loss):
    X, y = problem(shape)
    name, y = ("LinearSVC", y > np.median(y)) if "hinge" in loss else ("LinearSVR", y)
    options = {"loss": loss, "C": 0.1, "tol": 1e-8, "max_iter": 1_000_000, "dual": True} | intercept
    ours, theirs = getattr(solver, name)(**options).fit(X, y), getattr(svm, name)(**options).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_perceptron_takes_the_textbook_steps():
    X, y = problem("narrow")
    options = {"shuffle": False, "max_iter": 7, "tol": None}
    ours, theirs = solver.Perceptron(**options), linear_model.Perceptron(**options).fit(X, y > 1)
    np.testing.assert_allclose(ours.fit(X, y > 1).coef_, theirs.coef_, atol=1e-8)


def test_the_perceptron_separates_with_a_thinner_margin_than_the_svm():
    X = np.random.default_rng(0).normal(size=(200, 2)) + np.repeat([[0, 0], [7, 7]], 100, axis=0)
    y = np.repeat([0, 1], 100)
    line, widest = (fit(Spec(kind, "linear"), X, y) for kind in ("perceptron", "hard_margin"))
    assert np.array_equal(line.vote(line.decision(X)), y)
    assert 0 < line.report["margin_width"] < widest.report["margin_width"]
