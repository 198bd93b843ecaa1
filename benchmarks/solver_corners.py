"""Away from the tuned cases: python -m benchmarks.solver_corners [part of a name]"""

import sys

import numpy as np
from sklearn.datasets import load_iris, make_blobs
from sklearn.multiclass import OneVsRestClassifier

from benchmarks.harness import Report
from benchmarks.solver_peers import fastest, load, ours, peers


def first(name, rows):
    X, y, X_test, y_test = load(name)
    return X[:rows], y[:rows], X_test, y_test


def hundred_classes():
    X, y = make_blobs(12_000, 20, centers=100, cluster_std=5, random_state=0)
    return X[:10_000], y[:10_000], X[10_000:], y[10_000:]


CORNERS = {
    "poly, ijcnn1": ("SVC", {"kernel": "poly", "gamma": 1, "coef0": 1}, lambda: first("ijcnn1", 30_000)),
    "sigmoid, adult": ("SVC", {"kernel": "sigmoid", "gamma": 0.01}, lambda: first("adult", 15_000)),
    "nu-SVC, adult": ("NuSVC", {"nu": 0.4, "gamma": 0.05}, lambda: first("adult", 15_000)),
    "nu-SVR, housing": ("NuSVR", {"nu": 0.5, "gamma": 0.2}, lambda: first("housing", 16_000)),
    "one-vs-rest, letter": ("SVC", {"C": 10, "gamma": 0.125}, lambda: first("letter", 16_000)),
    "C = 0.01, adult": ("SVC", {"C": 0.01, "gamma": 0.05}, lambda: first("adult", 15_000)),
    "C = 1,000, ijcnn1": ("SVC", {"C": 1000, "gamma": 2}, lambda: first("ijcnn1", 30_000)),
    "C = 1,000, housing": ("SVR", {"C": 1000, "gamma": 0.2}, lambda: first("housing", 4_000)),
    "gamma = 1e-5, ijcnn1": ("SVC", {"gamma": 1e-5}, lambda: first("ijcnn1", 30_000)),
    "gamma = 1,000, ijcnn1": ("SVC", {"gamma": 1000}, lambda: first("ijcnn1", 15_000)),
    "100 classes, blobs": ("SVC", {}, hundred_classes),
    "2,000 rows, adult": ("SVC", {"gamma": 0.05}, lambda: first("adult", 2_000)),
    "2,000 rows, ijcnn1": ("SVC", {"C": 32, "gamma": 2}, lambda: first("ijcnn1", 2_000)),
    "2,000 rows, letter": ("SVC", {"C": 10, "gamma": 0.125}, lambda: first("letter", 2_000)),
    "2,000 rows, housing": ("SVR", {"C": 10, "gamma": 0.2}, lambda: first("housing", 2_000)),
    "150 rows, iris": ("SVC", {}, lambda: load_iris(return_X_y=True) * 2),
    "150 rows, housing": ("SVR", {}, lambda: first("housing", 150)),
}


def main():
    report = Report("Case", "Fit, s", "Peer", "Peer's fit, s", "Ratio", "Predict ratio", "Score", "Peer's score")
    for name, (kind, options, make) in CORNERS.items():
        if "".join(sys.argv[1:]) not in name:
            continue
        data = make()
        repeats = int(np.clip(30_000 // len(data[1]), 2, 100))
        if "one-vs-rest" in name:
            own = ours(kind, options | {"multiclass": "ovr"}, *data, repeats=repeats)
            others = peers(kind, options, *data, wrap=OneVsRestClassifier, repeats=repeats)
        else:
            own, others = ours(kind, options, *data, repeats=repeats), peers(kind, options, *data, repeats=repeats)
        best, predict = fastest(others, "fit"), fastest(others, "predict").predict / own.predict
        report.row(
            name, own.fit, best.label, best.fit, best.fit / own.fit, predict, f"{own.score:.4f}", f"{best.score:.4f}"
        )


if __name__ == "__main__":
    main()
