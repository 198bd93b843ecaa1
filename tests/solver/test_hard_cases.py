"""Ordinary inputs on which SVM libraries are known to hang or answer wrongly."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from solver import SVC, SVDD, SVR, NuSVC, OneClassSVM
from solver.errors import SolverError


@pytest.fixture
def random():
    return np.random.default_rng(0)


def blobs(random, sizes, apart=8.0):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return random.normal(size=(len(y), 2)) + apart * y[:, None], y


@pytest.mark.parametrize("rows", [80, 3000])
def test_columns_of_very_different_scales(random, rows):
    X = random.normal(size=(rows, 3))
    y = X.sum(axis=1) + random.normal(size=rows) > 0
    fitted = SVC(kernel="linear").fit(X * [1, 1e3, 1e5], y)
    assert fitted.machine_.report["converged"]
    assert fitted.score(X * [1, 1e3, 1e5], y) > 0.78


def test_a_huge_constant_under_a_polynomial():
    X, y = np.array([[row, 250_000.0] for row in range(6)]), [0, 0, 0, 1, 1, 1]
    assert SVC(kernel="poly", degree=2, gamma=0.5).fit(X, y).score(X, y) == 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_ill_conditioned_polynomial_is_solved_or_says_that_it_is_not(random):
    X = random.uniform(0, 40, size=(60, 1))
    y = X[:, 0] + 10 * random.normal(size=60) > 20
    fitted = SVC(kernel="poly", degree=4, gamma=1, C=100).fit(X, y)
    assert fitted.score(X, y) > 0.72 or not fitted.machine_.report["converged"]


def test_a_fit_that_runs_out_of_steps_says_so(random):
    with pytest.warns(ConvergenceWarning):
        fitted = SVC(max_iter=5).fit(*blobs(random, [300, 300], apart=1))
    assert not fitted.machine_.report["converged"]
    assert fitted.machine_.report["kkt_gap"] > 1e-3


def test_overflow_is_an_error(random):
    X, y = blobs(random, [20, 20])
    with pytest.raises(SolverError, match="degree 40 overflows"):
        SVC(kernel="poly", degree=40, gamma=1).fit(X + 1e5, y)
    with pytest.raises(SolverError, match="values so large that its score overflows"):
        SVC(kernel="poly").fit(X, y).predict([[0, 0], [1e200, 1e200]])
    with pytest.raises(SolverError, match="NaN"):
        SVC().fit(X, y).machine_.decision(np.array([[0, np.nan]]))


@pytest.mark.parametrize("offset", [0, 1.7e9, 1.7e12])
def test_timestamps(offset):
    seconds = np.arange(60.0) * 10
    X, y = (seconds + offset)[:, None], seconds // 150 % 2
    assert SVC(gamma=2e-4, C=10).fit(X, y).score(X, y) == 1
    assert SVC(kernel="linear").fit(X, seconds > 300).score(X, seconds > 300) == 1
    assert SVR(kernel="linear").fit(X, seconds / 50).score(X, seconds / 50) > 0.999


def test_gamma_of_a_constant_is_not_made_of_rounding():
    assert SVC().fit(np.full((30, 1), 0.1), np.arange(30) % 2).machine_.kernel.gamma == 1


def test_an_infeasible_nu_names_the_largest_and_that_works(random):
    X, y = blobs(random, [36, 4])
    with pytest.raises(SolverError, match=r"largest nu that works is 0\.2\."):
        NuSVC(nu=0.5).fit(X, y)
    assert NuSVC(nu=0.2).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_collapsed_margin_is_refused(random, kernel):
    X, y = blobs(random, [150, 150], apart=0.7)
    with pytest.raises(SolverError, match="larger nu"):
        NuSVC(nu=0.05, kernel=kernel).fit(X, y)
    with pytest.raises(SolverError, match="larger nu"):
        NuSVC(kernel=kernel).fit(np.vstack([X, X]), np.concatenate([y, 1 - y]))


@pytest.mark.parametrize("detector", [OneClassSVM, SVDD])
def test_a_detector_flags_at_most_about_nu(random, detector):
    same = np.full((20, 3), 0.7)
    assert (detector().fit(same).predict(same) == 1).all()
    for rows in (200, 3000):
        X = random.normal(size=(rows, 3))
        for nu in (1e-6, 0.01, 0.3, 1):
            fitted = detector(nu=nu).fit(X)
            assert np.mean(fitted.predict(X) == -1) <= nu
            assert np.array_equal(fitted.machine_.strangeness(X) > 0, fitted.predict(X) == -1)
            assert fitted.predict([[9, 9, 9]]) == -1


@pytest.mark.parametrize("kernel", ["rbf", "exponential"])
def test_far_rows_still_rank_by_how_far(random, kernel):
    machine = OneClassSVM(kernel=kernel).fit(random.normal(size=(1000, 2))).machine_
    assert (np.diff(machine.strangeness(np.outer(10.0 ** np.arange(0.5, 30, 0.5), [1, 1]))) > 0).all()


def test_a_constant_target_needs_no_support_vectors(random):
    X = random.normal(size=(50, 2))
    fitted = SVR().fit(X, np.full(50, 3.0))
    assert len(fitted.support_) == 0
    np.testing.assert_allclose(fitted.predict(X), 3)


def test_a_precomputed_matrix_must_be_a_kernel(random):
    X, y = blobs(random, [20, 20])
    with pytest.raises(SolverError, match="distances"):
        SVC(kernel="precomputed").fit(cdist(X, X), y)
    with pytest.raises(SolverError, match="not symmetric"):
        SVC(kernel="precomputed").fit(X @ X.T + random.normal(size=(40, 40)), y)


@pytest.mark.parametrize("rows", [50, 2000])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_overlapping_classes_have_no_hard_margin(random, kernel, rows):
    with pytest.raises(SolverError, match="not separable"):
        SVC(kernel=kernel, C=np.inf, gamma=0.05).fit(*blobs(random, [rows, rows], apart=1))


def test_a_class_of_weight_zero_is_absent(random):
    X, y = blobs(random, [20, 20, 20])
    fitted = SVC().fit(X, y, sample_weight=y > 0)
    assert np.array_equal(fitted.predict(X[20:]), y[20:])
    assert fitted.support_.min() >= 20
    assert np.array_equal(fitted.support_vectors_, X[fitted.support_])


def test_class_weights_count_for_nu_svc(random):
    X, y = blobs(random, [100, 100], apart=1)
    assert NuSVC(nu=0.55, class_weight={1: 2}).fit(X, y).predict(X).sum() > NuSVC(nu=0.55).fit(X, y).predict(X).sum()


def test_class_names_do_not_settle_ties(random):
    X, y, names = random.normal(size=(400, 2)), random.integers(5, size=400), np.array(list("dbeac"))
    plain, renamed = (SVC(tol=1e-8).fit(X, labels).predict(X) for labels in (y, names[y]))
    assert np.array_equal(names[plain], renamed)
