"""Decision values to class probabilities.

Each class gets a few numbers of evidence from a row's decision values. Its logit is a weighted sum of them plus a bias,
and the probabilities are the softmax of the logits. The slopes are shared by all classes and kept positive, so the fit
needs few rows, and a higher decision value never means a lower probability.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from solver.arrays import Floats, Ints
from solver.machine import Machine

TERMS = 3
LEAST_SLOPE = 1e-3  # on evidence of unit spread, as are the three priors below
SLOPE_PRIOR = 0.05
BEND_PRIOR = 1.0
BIAS_PRIOR = 0.2
NEWTON_STEPS = 40


@dataclass(frozen=True)
class Calibration:
    slopes: Floats
    biases: Floats

    def probabilities(self, machine: Machine, decision: Floats) -> Floats:
        return self.from_evidence(evidence(machine, decision))

    def from_evidence(self, terms: Floats) -> Floats:
        logits = terms @ self.slopes + self.biases
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def suits(self, machine: Machine) -> bool:
        return self.slopes.shape == (TERMS,) and self.biases.shape == (machine.n_classes,)


def evidence(machine: Machine, decision: Floats) -> Floats:
    """(rows, classes, TERMS)."""
    terms = np.zeros((len(decision), machine.n_classes, TERMS))
    if machine.n_classes == 2:
        # Hinge scores bunch at the margins, so the slope may differ below, between and above them.
        terms[:, 1] = np.minimum(np.maximum(decision, _PIECE_STARTS), _PIECE_ENDS) - _PIECE_ORIGINS
    elif machine.class_counts is None:
        runner_up, best = np.partition(decision, -2, axis=1)[:, -2:].T[:, :, None]
        terms[..., 0] = (decision - np.where(decision == best, runner_up, best)) / 2
        terms[..., 1] = decision
        terms[..., 2] = np.clip(decision, -1, 1)
    else:
        outputs, signs = contests(machine.n_classes)
        margins = decision[:, outputs] * signs
        terms[..., 0] = margins.min(axis=2)
        terms[..., 1] = margins.mean(axis=2)
        terms[..., 2] = np.clip(margins, -1, 1, out=margins).mean(axis=2)
    return terms


_PIECE_STARTS = np.array([-np.inf, -1.0, 1.0])
_PIECE_ENDS = np.array([-1.0, 1.0, np.inf])
_PIECE_ORIGINS = np.array([-1.0, 0.0, 1.0])


@lru_cache(maxsize=16)
def contests(classes: int) -> tuple[Ints, Floats]:
    """For each class, the one-vs-one outputs that it takes part in, and the sign that favours it."""
    first, second = np.triu_indices(classes, 1)
    outputs = np.zeros((classes, classes), dtype=np.int64)
    outputs[first, second] = outputs[second, first] = np.arange(len(first))
    signs = np.where(np.tri(classes, dtype=bool), -1.0, 1.0)
    rivals = ~np.eye(classes, dtype=bool)
    return outputs[rivals].reshape(classes, -1), signs[rivals].reshape(classes, -1)


def calibrate(terms: Floats, y: Ints, weight: Floats) -> Calibration:
    """Minimise the weighted log loss, plus weak priors that keep a few separable rows from giving certainty."""
    classes = terms.shape[1]
    centre = terms.mean(axis=0)
    centred = terms - centre
    unit = max(float(centred.sum(axis=2).std() * np.sqrt(2)), 1e-9)
    likelihood = _Likelihood(centred / unit, y, weight / weight.mean())

    prior_mean = np.concatenate([np.ones(TERMS), np.log(np.bincount(y, likelihood.weight, classes) + 0.5)])
    prior = np.diag([SLOPE_PRIOR] * TERMS + [BIAS_PRIOR] * classes)
    if classes == 2:
        bends = np.diff(np.eye(TERMS), axis=0)
        prior[:TERMS, :TERMS] += BEND_PRIOR * bends.T @ bends
    floor = np.array([LEAST_SLOPE] * TERMS + [-np.inf] * classes)

    def objective(point: Floats) -> tuple[float, Floats]:
        loss, probabilities = likelihood.at(point)
        return loss + float((point - prior_mean) @ prior @ (point - prior_mean)) / 2, probabilities

    point = prior_mean
    value, probabilities = objective(point)
    for _ in range(NEWTON_STEPS):
        gradient, hessian = likelihood.derivatives(probabilities)
        step = _bounded_step(gradient + prior @ (point - prior_mean), hessian + prior, floor - point)
        while (reached := objective(point + step))[0] > value and np.abs(step).max() > 1e-6:
            step /= 2
        gain = value - reached[0]
        point, (value, probabilities) = point + step, reached
        if gain < 1e-4 * value:
            break
    slopes = point[:TERMS] / unit
    return Calibration(slopes, point[TERMS:] - centre @ slopes)


def _bounded_step(gradient: Floats, hessian: Floats, least: Floats) -> Floats:
    """Newton's step, solved again with each variable that would pass its bound held there."""
    step = np.linalg.solve(hessian, -gradient)
    held = np.zeros(len(step), dtype=bool)
    while (step < least).any():
        held[np.argmin(step - least)] = True
        step[held], free = least[held], ~held
        step[free] = np.linalg.solve(hessian[free][:, free], -gradient[free] - hessian[free][:, held] @ step[held])
    return np.asarray(step)


class _Likelihood:
    """The softmax log loss in (slopes, biases). Arrays are (classes, rows): NumPy sums a short last axis slowly."""

    def __init__(self, terms: Floats, y: Ints, weight: Floats) -> None:
        self.terms = np.ascontiguousarray(terms.T)
        self.flat = self.terms.reshape(TERMS, -1)
        self.weight = weight
        own_terms = terms[np.arange(len(y)), y]
        self.observed = np.concatenate([weight @ own_terms, np.bincount(y, weight, terms.shape[1])])

    def at(self, point: Floats) -> tuple[float, Floats]:
        logits = (point[:TERMS] @ self.flat).reshape(self.terms.shape[1:]) + point[TERMS:, None]
        top = logits.max(axis=0)
        odds = np.exp(logits - top)
        total = odds.sum(axis=0)
        return float(self.weight @ (top + np.log(total)) - self.observed @ point), odds / total

    def derivatives(self, probabilities: Floats) -> tuple[Floats, Floats]:
        mass = probabilities * self.weight
        expected = np.einsum("tcr,cr->tr", self.terms, probabilities)
        deviations = self.terms - expected[:, None]
        weighted = deviations * mass
        counts = mass.sum(axis=1)
        hessian = np.empty((len(self.observed),) * 2)
        hessian[:TERMS, :TERMS] = weighted.reshape(TERMS, -1) @ deviations.reshape(TERMS, -1).T
        hessian[:TERMS, TERMS:] = weighted.sum(axis=2)
        hessian[TERMS:, :TERMS] = hessian[:TERMS, TERMS:].T
        hessian[TERMS:, TERMS:] = np.diag(counts) - mass @ probabilities.T
        return np.concatenate([expected @ self.weight, counts]) - self.observed, hessian
