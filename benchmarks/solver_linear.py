"""Linear fits beside LIBLINEAR: python -m benchmarks.solver_linear [data set ...]

Both are scored on the primal with C = 1 and an intercept that costs nothing. The peer gets whichever of its two
solvers is faster. LinearSVR is fitted to the labels as numbers.
"""

import sys
import warnings

import numpy as np
from scipy import sparse
from sklearn import svm

import solver
from benchmarks.harness import Report, best_time
from benchmarks.solver_peers import load

LOSSES = {
    "hinge": lambda y, f: np.maximum(1 - y * f, 0),
    "squared_hinge": lambda y, f: np.maximum(1 - y * f, 0) ** 2,
    "epsilon_insensitive": lambda y, f: np.maximum(np.abs(y - f) - 0.1, 0),
}


def generated(rows=500_000, width=50_000, each=30):
    """Like text: a few features are common and most are rare."""
    random = np.random.default_rng(0)
    features = (width * random.random(rows * each) ** 3).astype(np.int32)
    starts = np.arange(0, rows * each + 1, each, dtype=np.int32)
    X = sparse.csr_matrix((random.random(rows * each) * (3 / each) ** 0.5, features, starts), (rows, width))
    X.sum_duplicates()
    signal = X @ random.normal(size=width) + random.normal(size=rows) / 3
    return X, np.where(signal > np.median(signal), 1.0, -1.0)


def timed(model, loss, X, y):
    seconds, _ = best_time(lambda: model.fit(X, y))
    weights = np.ravel(model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_)
    return seconds, float(weights @ weights / 2 + LOSSES[loss](y, X @ weights + model.intercept_).sum())


def main():
    warnings.simplefilter("ignore")
    report = Report("Data", "Estimator", "Fit, s", "Peer's fit, s", "Ratio", "Objective over the peer's")
    for name in sys.argv[1:] or ("adult", "ijcnn1", "reuters", "generated"):
        X, y = generated() if name == "generated" else load(name)[:2]
        for loss in LOSSES:
            kind, options = ("LinearSVC", {}) if "hinge" in loss else ("LinearSVR", {"epsilon": 0.1})
            duals = (True, False) if loss == "squared_hinge" else (True,)
            peer = min(timed(getattr(svm, kind)(loss=loss, dual=dual, **options), loss, X, y) for dual in duals)
            models = {f"{kind}, {loss}": getattr(solver, kind)(loss=loss, **options)}
            if loss == "hinge":
                models["SVC, linear kernel"] = solver.SVC(kernel="linear")
            for label, model in models.items():
                seconds, objective = timed(model, loss, X, y)
                report.row(name, label, seconds, peer[0], peer[0] / seconds, f"{objective / peer[1]:.6f}")


if __name__ == "__main__":
    main()
