"""Kernel classifiers."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from solver.arrays import Floats
from solver.estimators.base import CLASS_WEIGHT, PRICE, Classifier
from solver.estimators.kernel import NU, KernelEstimator

_CALIBRATION_FOLDS = 5
_VALUES_AT_ONCE = 2_000_000


class KernelClassifier(KernelEstimator, Classifier):
    """Tied votes go to the higher score, so class names do not matter; `break_ties=False` gives LIBSVM's rule."""

    _parameter_constraints: ClassVar[dict[str, Any]] = KernelEstimator._parameter_constraints | {
        "class_weight": CLASS_WEIGHT,
        "probability": ["boolean", StrOptions({"deprecated"})],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
        "multiclass": [StrOptions({"ovr", "ovo"})],
        "random_state": ["random_state"],
    }

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"class_weight": self._class_factors(), "multiclass": self.multiclass}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # type: ignore[override]
        super().fit(X, y, sample_weight)
        if self._has_probabilities():
            from sklearn.calibration import CalibratedClassifierCV

            plain = clone(self).set_params(probability=False, decision_function_shape="ovr")
            folds: Any = min(np.unique(y, return_counts=True)[1].min(), _CALIBRATION_FOLDS)
            if folds == 1:  # a class with one row cannot be held out
                folds = [(np.arange(len(y)),) * 2]
            self._calibrated = CalibratedClassifierCV(plain, cv=folds, ensemble=False).fit(X, y, sample_weight)
        return self

    def decision_function(self, X: Any) -> Floats:
        check_is_fitted(self)
        if self.decision_function_shape == "ovo" and len(self.classes_) > 2:
            return self._decision(X)
        return self._by_runs(X, lambda decision: self.machine_.class_scores(decision))

    def predict(self, X: Any) -> NDArray[Any]:
        indices = self._by_runs(X, lambda decision: self.machine_.vote(decision, not self.break_ties))
        return np.asarray(self.classes_[indices])

    def _by_runs(self, X: Any, fold: Any) -> NDArray[Any]:
        """A value for every pair of classes and every row at once could fill the memory."""
        rows = self._rows(X)
        size = max(1, _VALUES_AT_ONCE // len(self.machine_.intercept))
        if rows.shape[0] <= size:
            return fold(self.machine_.decision(rows))  # type: ignore[no-any-return]
        return np.concatenate(
            [fold(self.machine_.decision(rows[at : at + size])) for at in range(0, rows.shape[0], size)]
        )

    def _has_probabilities(self) -> bool:
        return self.probability != "deprecated" and bool(self.probability)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        if not hasattr(self, "_calibrated"):
            raise NotFittedError("There are no probabilities until the estimator is fitted with probability=True.")
        return np.asarray(self._calibrated.predict_proba(X))

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Floats:
        return np.asarray(np.log(self.predict_proba(X)))

    def _own_classes(self) -> NDArray[Any]:
        """Of the support vectors, each of which counts towards its own class alone."""
        machine = self.machine_
        if machine.class_counts is not None:
            return np.repeat(np.arange(machine.n_classes), machine.class_counts)
        return np.asarray(machine.coef.argmax(axis=0) if machine.n_classes > 2 else machine.coef[0] > 0, np.int64)

    def _order(self) -> Any:
        return np.argsort(self._own_classes(), kind="stable")

    @property
    def n_support_(self) -> NDArray[np.int32]:
        check_is_fitted(self)
        return np.bincount(self._own_classes(), minlength=len(self.classes_)).astype(np.int32)

    @property
    def n_iter_(self) -> NDArray[np.int32]:
        report = self.machine_.report
        return np.array(report.get("steps_by_output", [report["steps"]]), np.int32)


class SVC(KernelClassifier):
    """C-support vector classification. `C=numpy.inf` gives the hard margin."""

    _type = "c_svc"
    _parameter_constraints: ClassVar[dict[str, Any]] = KernelClassifier._parameter_constraints | {"C": PRICE}

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        class_weight: Any = None,
        probability: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        multiclass: str = "ovo",
        random_state: Any = None,
    ) -> None:
        self._store(locals())


class NuSVC(KernelClassifier):
    """Nu-support vector classification: at most the share `nu` of the rows lie inside the margin."""

    _type = "nu_svc"
    _parameter_constraints: ClassVar[dict[str, Any]] = KernelClassifier._parameter_constraints | {"nu": NU}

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
        class_weight: Any = None,
        probability: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        multiclass: str = "ovo",
        random_state: Any = None,
    ) -> None:
        self._store(locals())
