import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from solver.machine import Machine
from solver.spec import Kernel
from tests.support.oracle import kernel_matrix

KERNELS = [
    Kernel("rbf", 0.05),
    Kernel("rbf", 30.0),
    Kernel("exponential", 0.3),
    Kernel("poly", 0.05, 5, 1.0),
    Kernel("poly", 0.05, 0, 1.0),
    Kernel("sigmoid", 0.05, 3, -0.5),
]


def mixed_rows(random, count, width):
    """Dense, common and rare features side by side."""
    return random.normal(size=(count, width)) * (random.random((count, width)) < 3 / (1 + np.arange(width)))


def machine_of(kernel, vectors, coef, counts=None, rounding=0.0):
    classes = 2 if len(coef) == 1 else len(coef) + (counts is not None)
    outputs = len(coef) if counts is None else classes * (classes - 1) // 2
    support = np.arange(vectors.shape[0])
    return Machine(
        "c_svc", kernel, vectors.shape[1], classes, support, vectors, coef, np.zeros(outputs), counts, None, rounding
    )


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    kernel=st.sampled_from(KERNELS),
    shape=st.tuples(st.integers(1, 70), st.sampled_from([1, 63, 65, 300, 700]), st.sampled_from([1, 3, 40, 400])),
    classes=st.sampled_from([2, 3, 19]),
    pairwise=st.booleans(),
    stored_sparse=st.booleans(),
    rounding=st.sampled_from([0.0, 1e-3]),
)
def test_the_product_matches_the_naive_one(kernel, shape, classes, pairwise, stored_sparse, rounding):
    random, (count, vectors, width) = np.random.default_rng(shape), shape
    support, rows = mixed_rows(random, vectors, width), mixed_rows(random, count, width)
    rows[0] = support[0]
    counts = random.multinomial(vectors, np.full(classes, 1 / classes)) if pairwise and classes > 2 else None
    coef = random.normal(size=(classes - (classes == 2 or counts is not None), vectors))
    store = sparse.csr_array if stored_sparse else np.asarray
    machine = machine_of(kernel, store(support), coef, counts, rounding)
    values = kernel_matrix(kernel, rows, support)
    np.testing.assert_allclose(machine.kernel_values(store(rows)), values, atol=1e-9)
    np.testing.assert_allclose(machine.decision(store(rows)), values @ machine.dense_coef().T, atol=rounding + 1e-8)


@pytest.mark.parametrize("classes", [2, 5])
def test_a_row_scores_the_same_alone_and_in_any_batch(classes):
    random = np.random.default_rng(0)
    rows = mixed_rows(random, 3000, 200)
    machine = machine_of(
        KERNELS[0], rows[:900], random.normal(size=(1 if classes == 2 else classes, 900)), rounding=1e-3
    )
    together = machine.decision(rows)
    assert np.array_equal(
        together[[0, 1234, 2999]], np.vstack([machine.decision(rows[[at]]) for at in (0, 1234, 2999)])
    )
    assert np.array_equal(together, machine.decision(sparse.csr_array(rows)))


@pytest.mark.parametrize("kernel", KERNELS[::2] + KERNELS[3::2])
def test_sensitivity_is_the_slope(kernel):
    random = np.random.default_rng(1)
    rows, counts = random.normal(size=(20, 3)), np.array([10, 15, 5])
    machine = machine_of(kernel, random.normal(size=(30, 3)), random.normal(size=(2, 30)), counts)
    slopes = [(machine.decision(rows + step) - machine.decision(rows - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(machine.sensitivity(rows), np.sqrt(np.mean(np.square(slopes), axis=(1, 2))), atol=1e-6)
