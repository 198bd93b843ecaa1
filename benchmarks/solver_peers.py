"""The speed cases, and timing an estimator beside its peers, each at its best settings."""

import importlib.util
import multiprocessing
import time
import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from sklearn import svm

import solver
from benchmarks.harness import best_time, data_folder

PREDICTED_ROWS = 10_000


@cache
def speed_cases():
    found = importlib.util.spec_from_file_location("speed_cases", data_folder() / "speed_cases.py")
    module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


@cache
def load(name):
    X, y, X_test, y_test = speed_cases().load(name)
    if sparse.issparse(X):  # the peers take only 32-bit indices
        X, X_test = (
            sparse.csr_matrix((M.data, M.indices.astype("i4"), M.indptr.astype("i4")), M.shape) for M in (X, X_test)
        )
    return X, y, X_test[:PREDICTED_ROWS], y_test[:PREDICTED_ROWS]


@dataclass
class Timing:
    label: str
    fit: float
    predict: float
    score: float
    model: object = None


def measure(label, model, X, y, X_test, y_test, repeats=3):
    """The score is accuracy, R², or the share of rows that a detector flags."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit, _ = best_time(lambda: model.fit(X, y), repeats)
        predict, answers = best_time(lambda: model.predict(X_test), repeats, patience=1.0)
    if hasattr(model, "classes_"):
        return Timing(label, fit, predict, float(np.mean(answers == y_test)), model)
    score = 1 - np.mean((answers - y_test) ** 2) / y_test.var() if hasattr(model, "score") else np.mean(answers == -1)
    return Timing(label, fit, predict, float(score), model)


def ours(kind, options, *data, repeats=3):
    return measure("svmd", getattr(solver, kind)(**options), *data, repeats)


def peers(kind, options, X, y, X_test, y_test, wrap=lambda model: model, repeats=3):
    """Timings of every peer that finishes. One that takes longer than the best so far is stopped."""
    layouts = [(X, X_test)]
    if sparse.issparse(X) and X.shape[1] < 1000:
        layouts.insert(0, (X.toarray(), X_test.toarray()))
    found = []
    if kind != "OneClassSVM" and importlib.util.find_spec("sklearnex"):
        from sklearnex import svm as intel

        for train, test in layouts:
            for megabytes in (200, 2000):
                model = wrap(getattr(intel, kind)(cache_size=megabytes, **options))
                data = train.astype(np.float32), y, test.astype(np.float32), y_test
                found.append(_within(_patience(found), "intelex", model, *data, repeats))
    model = wrap(getattr(svm, kind)(cache_size=2000, **options))
    found.append(_within(_patience(found), "scikit-learn", model, layouts[0][0], y, layouts[0][1], y_test, repeats))
    return [timing for timing in found if timing]


def _patience(found):
    return min((1.2 * timing.fit + 0.2 for timing in found if timing), default=None)


def _within(seconds, label, model, X, y, X_test, y_test, repeats):
    """scikit-learn cannot be interrupted, so its first fit is tried in a process that can be ended."""
    if seconds is not None and label == "scikit-learn":
        trial = multiprocessing.get_context("fork").Process(target=model.fit, args=(X, y))
        trial.start()
        trial.join(seconds)
        if trial.is_alive():
            trial.kill()
            trial.join()
            return None
    timing = measure(label, model, X, y, X_test, y_test, repeats)
    time.sleep(0.1)  # its threads spin for a while after their work
    return timing


def fastest(timings, what):
    return min(timings, key=lambda timing: getattr(timing, what))
