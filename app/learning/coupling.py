"""The probabilities of an imported LIBSVM model: a sigmoid for each pair of classes, coupled into one distribution."""

from dataclasses import dataclass

import numpy as np

from solver.arrays import Floats
from solver.machine import Machine

LEAST_PROBABILITY = 1e-7


@dataclass(frozen=True)
class PairwisePlatt:
    """1 / (1 + exp(slope × decision + bias)) is the probability of the class that an output is positive for."""

    slopes: Floats
    biases: Floats

    def probabilities(self, machine: Machine, decision: Floats) -> Floats:
        wins = (1 - np.tanh((decision * self.slopes + self.biases) / 2)) / 2
        wins = np.clip(wins, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        return np.hstack([1 - wins, wins]) if machine.n_classes == 2 else _couple(wins, machine.n_classes)

    def suits(self, machine: Machine) -> bool:
        pairwise = machine.n_classes == 2 or machine.class_counts is not None
        return pairwise and self.slopes.shape == self.biases.shape == machine.intercept.shape


def _couple(wins: Floats, classes: int) -> Floats:
    """Wu, Lin and Weng's second method: minimise Σ (r_ji p_i − r_ij p_j)² over distributions p.

    It stops each row where LIBSVM does, short of the exact minimum, so that the two agree.
    """
    first, second = np.triu_indices(classes, 1)
    beats = np.zeros((len(wins), classes, classes))
    beats[:, first, second], beats[:, second, first] = wins, 1 - wins
    form = -beats * beats.transpose(0, 2, 1)
    form[:, range(classes), range(classes)] = (beats**2).sum(axis=1)

    def residuals(forms: Floats, p: Floats) -> Floats:
        pulls = np.einsum("rij,rj->ri", forms, p)
        return np.asarray(pulls - (pulls * p).sum(axis=1, keepdims=True))

    result = np.full((len(wins), classes), 1 / classes)
    for _ in range(max(100, classes)):
        unsettled = np.abs(residuals(form, result)).max(axis=1) >= 0.005 / classes
        if not unsettled.any():
            break
        forms, p = form[unsettled], result[unsettled]
        for own in range(classes):
            p[:, own] -= residuals(forms, p)[:, own] / forms[:, own, own]
            p /= p.sum(axis=1, keepdims=True)
        result[unsettled] = p
    return result
