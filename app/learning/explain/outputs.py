"""The one number of a row that is explained, and how it follows from a machine's decision values."""

from typing import Literal

import numpy as np
from scipy import sparse

from app.learning.model import Model, chunks
from solver.arrays import Floats, Ints, Matrix

Output = Literal["decision_value", "class_margin", "prediction", "score"]


class Outputs:
    """With more than two classes there is an output for each; every other model has just one."""

    def __init__(self, model: Model) -> None:
        self._model = model
        machine, task = model.machine, model.card.task
        self.name: Output = "prediction" if task == "regression" else "score" if task == "anomaly" else "decision_value"
        if machine.n_classes > 2:
            self.name = "class_margin"
        # (outputs, decision values)
        if machine.class_counts is None:
            unit = {"prediction": model.target_scale.spread, "score": -1.0}.get(self.name, 1.0)
            self.mixing = unit * sparse.eye_array(len(machine.intercept), format="csr")
        else:
            self.mixing = mean_of_contests(machine.n_classes)

    def of(self, features: Matrix) -> Floats:
        """(rows, outputs)."""
        machine = self._model.machine
        if self.name == "score":
            return np.asarray(machine.strangeness(features)[:, None])
        parts = [(self.mixing @ machine.decision(rows).T).T for rows in chunks(features, machine)]
        return np.asarray(np.concatenate(parts) + self._model.target_scale.centre)

    def coefficients(self, output: int) -> Floats:
        """What each support vector's kernel value is multiplied by, on the way to this output."""
        machine = self._model.machine
        if machine.class_counts is None:
            return np.asarray(self.mixing[output, output] * machine.coef[output])
        # A vector has a coefficient for each rival class, positive where its own class is the pair's first.
        owner: Ints = np.repeat(np.arange(machine.n_classes), machine.class_counts)
        own = owner == output
        against = machine.coef[np.where(own, 0, output - (output > owner)), np.arange(len(owner))]
        result = np.where(output < owner, against, -against)
        result[own] = machine.coef[output:, own].sum(axis=0) - machine.coef[:output, own].sum(axis=0)
        return np.asarray(result / (machine.n_classes - 1))


def mean_of_contests(classes: int) -> sparse.csr_array:
    """(classes, pairs): each class's mean margin over its rivals. Unlike a count of votes, it is linear."""
    first, second = np.triu_indices(classes, 1)
    signs = np.repeat([1.0, -1.0], len(first)) / (classes - 1)
    return sparse.csr_array((signs, (np.concatenate([first, second]), np.tile(np.arange(len(first)), 2))))
