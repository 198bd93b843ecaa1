"""Models on 1,000 landmarks, beside the exact fit and Nystroem: python -m benchmarks.solver_approximate"""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import SGDClassifier
from sklearn.svm import LinearSVC

from benchmarks.harness import Report, best_time
from benchmarks.solver_peers import load, speed_cases
from solver.spec import Spec
from solver.training import fit
from solver.warmup import warm_up_training

LANDMARKS = 1_000


def timed(spec, X, y, X_test, y_test):
    seconds, machine = best_time(lambda: fit(spec, X, y))
    values = machine.decision(X_test)[:, 0]
    score = np.mean((values > 0) == y_test) if machine.n_classes else 1 - np.mean((values - y_test) ** 2) / y_test.var()
    return seconds, f"{score:.4f}"


def beside_exact():
    report = Report("Case", "Exact fit, s", "Exact score", "On landmarks, s", "Score on landmarks")
    for name in ("adult", "ijcnn1", "housing"):
        (kind, options), (X, y, X_test, y_test) = speed_cases().CASES[name], load(name)
        spec = Spec("c_svc" if kind == "SVC" else "epsilon_svr", **options)
        data = (X, y > 0, X_test, y_test > 0) if kind == "SVC" else (X, y, X_test, y_test)
        report.row(name, *timed(spec, *data), *timed(replace(spec, landmarks=LANDMARKS), *data))


def beside_nystroem(rows=1_000_000, gamma=0.03):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows + 50_000, 20))
    y = (
        X[:, 0] * X[:, 1] + np.sin(1.5 * X[:, 2]) + (X[:, 3:8] ** 2).sum(axis=1) / 4 - 1.2
        > random.normal(size=len(X)) / 4
    )
    report = Report(f"{rows:,} rows by 20", "Fit, s", "Accuracy", "Ratio")
    own, score = timed(Spec(gamma=gamma, landmarks=LANDMARKS), X[:rows], y[:rows], X[rows:], y[rows:])
    report.row("svmd", own, score, "")
    mapping, X = Nystroem(gamma=gamma, n_components=LANDMARKS, random_state=0), X.astype(np.float32)
    mapped_in, mapped = best_time(lambda: mapping.fit_transform(X[:rows]), 1)
    # LIBLINEAR would copy these rows at 16 bytes a value, so it gets a quarter of them.
    for model, used in ((SGDClassifier(alpha=1 / rows, random_state=0), rows), (LinearSVC(dual=False), rows // 4)):
        seconds = (
            best_time(lambda model=model, used=used: model.fit(mapped[:used], y[:used]), 1)[0] + mapped_in * used / rows
        )
        score = f"{model.score(mapping.transform(X[rows:]), y[rows:]):.4f}"
        report.row(f"Nystroem and {type(model).__name__} on {used:,} rows", seconds, score, seconds / own)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    warm_up_training()
    beside_exact()
    beside_nystroem()
