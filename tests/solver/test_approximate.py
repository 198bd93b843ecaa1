from dataclasses import replace

import numpy as np
import pytest

from solver.spec import Spec
from solver.training import fit

X = np.random.default_rng(0).normal(size=(6000, 3))
SIGNAL = X[:, 0] * X[:, 1] + np.random.default_rng(1).normal(size=6000) / 4


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifier_on_landmarks_nearly_reaches_the_exact_objective(classes, loss):
    y, spec = SIGNAL.argsort().argsort() * classes // len(X), Spec(multiclass="ovr", loss=loss)
    exact, small = fit(spec, X, y), fit(replace(spec, landmarks=150), X, y)
    assert len(small.support) <= 150 < len(exact.support)
    assert small.report["converged"]
    assert 0.999 < small.report["primal_objective"] / exact.report["primal_objective"] < 1.03
    assert np.mean(small.vote(small.decision(X)) == exact.vote(exact.decision(X))) > 0.98


def test_a_regressor_on_landmarks_follows_the_exact_one():
    exact, small = (fit(Spec("epsilon_svr", landmarks=most), X, SIGNAL) for most in (None, 200))
    assert len(small.support) <= 200
    assert np.median(np.abs(small.decision(X) - exact.decision(X))) < 0.02


@pytest.mark.parametrize("kind", ["one_class", "svdd"])
def test_a_capped_detector_keeps_its_rate(kind):
    machine = fit(Spec(kind, nu=0.1, landmarks=200), X)
    assert len(machine.support) <= 200
    assert np.array_equal(machine.vectors, X[machine.support])
    assert np.mean(machine.strangeness(X) > 0) == pytest.approx(0.1, abs=0.025)
