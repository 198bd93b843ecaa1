"""Plain NumPy statements of what the solver computes, for tests and benchmarks to check it against."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix, float)


def kernel_matrix(kernel, rows, vectors):
    if kernel.name == "exponential":
        return np.exp(-kernel.gamma * cdist(dense(rows), dense(vectors)))
    if kernel.name == "rbf" and rows.shape[1] < 50:
        return np.exp(-kernel.gamma * cdist(dense(rows), dense(vectors), "sqeuclidean"))
    dots = dense(rows @ vectors.T)
    if kernel.name == "rbf":
        own, theirs = (np.asarray((sparse.csr_array(side) ** 2).sum(axis=1)) for side in (rows, vectors))
        return np.exp(-kernel.gamma * (own[:, None] - 2 * dots + theirs))
    if kernel.name == "linear":
        return dots
    shifted = kernel.gamma * dots + kernel.coef0
    return shifted**kernel.degree if kernel.name == "poly" else np.tanh(shifted)


def kernel_sums(kernel, rows, vectors, coef):
    runs = (rows[first : first + 1000] for first in range(0, rows.shape[0], 1000))
    return np.concatenate([kernel_matrix(kernel, run, vectors) @ coef for run in runs])


def kkt_gap(machine, spec, X, y):
    """LIBSVM's stopping measure for an unweighted fit, from the machine's coefficients alone."""
    gaps = []
    for coef, (rows, target) in zip(machine.dense_coef(), _problems(machine, y, X.shape[0]), strict=True):
        beta = np.zeros(X.shape[0])
        beta[machine.support] = coef
        beta, used = beta[rows], np.flatnonzero(beta)
        sums = kernel_sums(machine.kernel, X[rows], X[used], beta[np.searchsorted(rows, used)])
        gaps.append(_gap(spec, beta, sums, target))
    return max(gaps)


def _problems(machine, y, count):
    everything, classes = np.arange(count), machine.n_classes
    if not classes:
        return [(everything, y)]
    if machine.class_counts is None:
        return [(everything, np.where(y == own, 1.0, -1.0)) for own in range(classes == 2, classes)]
    pairs = [
        (own, np.flatnonzero((y == own) | (y == rival))) for own, rival in np.transpose(np.triu_indices(classes, 1))
    ]
    return [(rows, np.where(y[rows] == own, 1.0, -1.0)) for own, rows in pairs]


def _gap(spec, beta, sums, target):
    def violation(slopes, values, lower, upper):
        slack = 1e-11 * np.abs(values).max()
        return slopes[values > lower + slack].max(initial=-np.inf) - slopes[values < upper - slack].min(initial=np.inf)

    if spec.type == "one_class":
        return violation(sums, beta, 0, 1)
    if spec.type == "c_svc":
        squared = spec.loss == "squared_hinge"
        bound, slopes = (np.inf, sums - target + beta / (2 * spec.C)) if squared else (spec.C, sums - target)
        return violation(slopes, beta, np.where(target > 0, 0, -bound), np.where(target > 0, bound, 0))
    if spec.type == "nu_svc":
        unit = spec.nu * len(beta) / np.abs(beta).sum()
        sides = [(target == side, side * unit) for side in (1, -1)]
        return max(violation(scale * sums[own], scale * beta[own], 0, 1) for own, scale in sides)
    rising, falling, residual = np.maximum(beta, 0), np.minimum(beta, 0), sums - target
    if spec.type == "nu_svr":
        return max(violation(residual, rising, 0, spec.C), violation(residual, falling, -spec.C, 0))
    slopes = np.concatenate([residual + spec.epsilon, residual - spec.epsilon])
    lower = np.repeat([0, -spec.C], len(beta))
    return violation(slopes, np.concatenate([rising, falling]), lower, lower + spec.C)
