from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from solver.machine import Machine
from solver.spec import Spec
from solver.threads import thread_limit
from solver.training import fit
from tests.support.oracle import kkt_gap

quick = settings(max_examples=20, deadline=None, derandomize=True)
CLOSE = {"atol": 1e-4, "rtol": 0}


@st.composite
def problems(
    draw, types=("c_svc", "nu_svc", "epsilon_svr", "nu_svr", "one_class"), kernels=("rbf", "exponential", "poly")
):
    random = np.random.default_rng(draw(st.integers(0, 10_000)))
    rows, width = draw(st.sampled_from([40, 300, 1400])), draw(st.sampled_from([3, 12, 150]))
    X = (random.normal(size=(rows, width)) + 1) * (random.random((rows, width)) < 4 / (1 + np.arange(width)))
    signal = X[:, 0] + np.sin(X[:, 1]) + random.normal(size=rows) / 4
    price, kind = draw(st.sampled_from([0.1, 1, 30])), draw(st.sampled_from(types))
    spec = Spec(kind, draw(st.sampled_from(kernels)), C=price, gamma=0.1, degree=2, coef0=1, nu=0.613, tol=1e-7)
    classes = draw(st.sampled_from([2, 3]))
    labels = signal.argsort().argsort() * classes // rows
    return spec, X, labels if "svc" in kind else signal if "svr" in kind else None


@quick
@given(problems(kernels=("rbf", "exponential", "poly", "linear")), st.sampled_from([1e-2, 1e-3, 1e-6]))
def test_the_kkt_conditions_hold(problem, tol):
    spec, X, y = problem
    assert kkt_gap(fit(replace(spec, tol=tol), X, y), spec, X, y) < tol


@quick
@given(problems())
def test_row_order_changes_nothing(problem):
    spec, X, y = problem
    order = np.random.default_rng(0).permutation(len(X))
    shuffled = fit(spec, X[order], None if y is None else y[order])
    np.testing.assert_allclose(shuffled.decision(X), fit(spec, X, y).decision(X), **CLOSE)


@quick
@given(problems(kernels=("rbf", "exponential", "poly", "linear", "sigmoid")))
def test_storage_threads_and_repeats_give_the_very_same_model(problem):
    spec, X, y = problem
    spec = replace(spec, tol=1e-3, nu=0.9)
    with thread_limit(1):
        expected = fit(spec, X, y)
    with thread_limit(3):
        for other in (fit(spec, X, y), fit(spec, sparse.csr_array(X), y)):
            assert np.array_equal(other.coef, expected.coef)
            assert np.array_equal(other.intercept, expected.intercept)


@quick
@given(problems(types=("c_svc", "epsilon_svr", "nu_svc"), kernels=("rbf", "exponential", "linear")))
def test_a_shift_changes_nothing(problem):
    spec, X, y = problem
    shift = 1e7 * (np.arange(X.shape[1]) < 2)
    np.testing.assert_allclose(fit(spec, X + shift, y).decision(X + shift), fit(spec, X, y).decision(X), **CLOSE)


@quick
@given(problems())
def test_a_weight_is_that_many_copies(problem):
    spec, X, y = problem
    spec = replace(spec, gamma="scale", class_weight="balanced")
    weight = np.random.default_rng(0).integers(0, 4, len(X))
    copies = np.repeat(np.arange(len(X)), weight)
    weighted = fit(spec, X, y, weight)
    np.testing.assert_allclose(
        weighted.decision(X), fit(spec, X[copies], None if y is None else y[copies]).decision(X), **CLOSE
    )
    assert weight[weighted.support].all()


@quick
@given(problems(types=("c_svc", "epsilon_svr")), st.sampled_from([0.25, 4]))
def test_a_warm_start_ends_where_a_cold_one_does(problem, factor):
    spec, X, y = problem
    warm = fit(spec, X, y, start=fit(replace(spec, C=spec.C * factor), X, y))
    np.testing.assert_allclose(warm.decision(X), fit(spec, X, y).decision(X), **CLOSE)


@quick
@given(problems(kernels=("rbf", "linear")), st.booleans())
def test_a_stored_machine_gives_identical_results(problem, stored_sparse):
    spec, X, y = problem
    machine = fit(replace(spec, tol=1e-3), sparse.csr_array(X) if stored_sparse else X, y)
    assert np.array_equal(Machine.from_state(*machine.to_state()).decision(X), machine.decision(X))


@pytest.mark.parametrize("spec", [Spec(C=100), Spec(kernel="linear"), Spec(landmarks=100)])
def test_progress_rises_and_a_watch_that_raises_stops_the_fit(spec):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(9000, 10)), random.integers(2, size=9000)
    shares = []
    fit(spec, X, y, watch=shares.append)
    assert len(shares) > 3
    assert shares == sorted(shares)
    assert shares[-1] == 1

    def stop(share):
        shares.append(share)
        raise KeyboardInterrupt

    shares.clear()
    with pytest.raises(KeyboardInterrupt):
        fit(spec, X, y, watch=stop)
    assert len(shares) == 1
