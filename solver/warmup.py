"""Reach every compiled function once, so that no user waits for it to be compiled or loaded."""

from dataclasses import replace

import numpy as np

from solver.machine import Machine
from solver.spec import Kernel, Spec


def warm_up_prediction() -> None:
    rows = np.random.default_rng(0).normal(size=(300, 2))
    coef, support = np.full((2, len(rows)), 1e-3), np.arange(len(rows))
    detector = Machine("one_class", Kernel("rbf"), 2, 0, support, rows, coef[:1], np.array([-0.01]))
    classifier = Machine("c_svc", Kernel("rbf"), 2, 3, support, rows, coef, np.zeros(3), np.full(3, 100))
    for rounding in (1.0, -1.0):  # float32, then float64
        replace(detector, rounding=rounding).strangeness(100 * rows[:2])
        classifier.vote(replace(classifier, rounding=rounding).decision(rows[:2]))


def warm_up_training() -> None:
    from solver import dual
    from solver.training import fit

    rows = np.random.default_rng(0).normal(size=(300, 500))
    y = (rows[:, 0] > 0).astype(np.int64)
    for spec, size, width in (
        (Spec(), 300, 2),
        (Spec(), 20, 2),
        (Spec(kernel="linear", intercept_scaling=1.0), 20, 2),
        (Spec(kernel="linear", intercept_scaling=1.0), 20, 500),
        (Spec(type="perceptron", kernel="linear"), 20, 2),
    ):
        fit(spec, rows[:size, :width], y[:size])
    dual.warm_up_team()
