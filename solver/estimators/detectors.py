"""Anomaly detectors."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils.validation import validate_data

from solver.arrays import Floats, Ints, Matrix
from solver.estimators.base import ARRAYS
from solver.estimators.kernel import NU, KernelEstimator


class Detector(OutlierMixin, KernelEstimator):  # type: ignore[misc]
    """At most about the share `nu` of the training rows lie outside. A row on the boundary is inside."""

    _parameter_constraints: ClassVar[dict[str, Any]] = KernelEstimator._parameter_constraints | {"nu": NU}

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self._store(locals())

    def _training_data(self, X: Any, y: Any) -> tuple[Matrix, Any]:
        return X if callable(self.kernel) else validate_data(self, X, **ARRAYS), None

    def decision_function(self, X: Any) -> Floats:
        return self._decision(X)[:, 0]

    def score_samples(self, X: Any) -> Floats:
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Ints:
        return np.where(self.decision_function(X) >= 0, 1, -1)

    @property
    def offset_(self) -> Floats:
        return -self.intercept_


class OneClassSVM(Detector):
    """The plane that best parts the rows from the origin."""

    _type = "one_class"


class SVDD(Detector):
    """The smallest sphere around the rows. The decision value is its squared radius less a row's squared distance."""

    _type = "svdd"

    @property
    def radius_(self) -> float:
        return float(self.machine_.report["radius"])
