"""What every estimator does: check its input as scikit-learn does, and turn its parameters into a spec."""

import warnings
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from solver import training
from solver.arrays import Floats, Matrix
from solver.machine import Machine
from solver.spec import Spec

POSITIVE = [Interval(Real, 0, None, closed="neither")]
NOT_NEGATIVE = [Interval(Real, 0, None, closed="left")]
PRICE = [Interval(Real, 0, None, closed="right")]
COUNT = [Interval(Integral, 0, None, closed="left")]
CLASS_WEIGHT = [StrOptions({"balanced"}), dict, None]
ARRAYS: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}


def _is_plain(values: Any, dimensions: int) -> bool:
    return type(values) is np.ndarray and values.ndim == dimensions and values.size > 0 and values.dtype.kind in "biuf"


class Estimator(BaseEstimator):  # type: ignore[misc]
    """After `fit`, `machine_` is the fitted machine, and `machine_.report` says how the fit went."""

    _parameter_constraints: ClassVar[dict[str, Any]]
    machine_: Machine

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        return list(super()._get_param_names())

    def _store(self, parameters: dict[str, Any]) -> None:
        for name, value in parameters.items():
            if name != "self":
                setattr(self, name, value)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "machine_")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._validate_params()
        X, y = self._training_data(X, y)
        weight = None
        if sample_weight is not None:
            weight = np.maximum(_check_sample_weight(sample_weight, X, dtype=np.float64), 0)
            if not weight.any():
                raise ValueError("No row has a weight above zero, so there is nothing to fit.")
        y = self._targets(y, weight)
        self._fit(X, y, weight)
        if not self.machine_.report["converged"]:
            message = "The fit stopped before it converged. Scale the data, or raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _training_data(self, X: Any, y: Any) -> tuple[Matrix, Any]:
        # scikit-learn's checks take as long as a small fit. Plain arrays need none, as the solver refuses NaN itself.
        plain = _is_plain(X, 2) and _is_plain(y, 1) and len(X) == len(y) and np.isfinite(y).all()
        return validate_data(self, X, y, skip_check_array=plain, **ARRAYS)  # type: ignore[no-any-return]

    def _targets(self, y: Any, weight: Floats | None) -> Any:
        return y

    def _fit(self, X: Matrix, y: Any, weight: Floats | None) -> None:
        self.machine_ = training.fit(self._spec(), X, y, weight)

    def _spec(self) -> Spec:
        raise NotImplementedError

    def _rows(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **ARRAYS)

    def _decision(self, X: Any) -> Floats:
        rows = self._rows(X)
        return self.machine_.decision(rows)


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    def predict(self, X: Any) -> Floats:
        return self._decision(X)[:, 0]


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    class_weight: Any

    def _targets(self, y: Any, weight: Floats | None) -> Any:
        """A class whose rows all have weight 0 is as if absent."""
        if y.dtype.kind not in "biuU":
            check_classification_targets(y)
        self.classes_, indices = np.unique(y, return_inverse=True)
        self.class_weight_ = np.ones(len(self.classes_))
        if self.class_weight is not None:
            with np.errstate(divide="ignore"):
                factors = compute_class_weight(self.class_weight, classes=self.classes_, y=y, sample_weight=weight)
            self.class_weight_ = np.where(np.isfinite(factors), factors, 0.0)
        present = np.bincount(indices, weight) * self.class_weight_ > 0
        if np.count_nonzero(present) < 2:
            raise ValueError("A classifier needs two or more classes with a weight above zero; y has only 1 class.")
        self._present = present.nonzero()[0]
        return indices if present.all() else np.where(present, np.cumsum(present) - 1, -1)[indices]

    def _fit(self, X: Matrix, y: Any, weight: Floats | None) -> None:
        if len(self._present) < len(self.classes_):
            weight, y = np.where(y < 0, 0.0, 1.0 if weight is None else weight), np.maximum(y, 0)
            self.classes_, self.class_weight_ = self.classes_[self._present], self.class_weight_[self._present]
        del self._present
        super()._fit(X, y, weight)

    def _class_factors(self) -> tuple[float, ...] | None:
        return None if self.class_weight is None else tuple(self.class_weight_)

    def decision_function(self, X: Any) -> Floats:
        decision = self._decision(X)
        return self.machine_.class_scores(decision)

    def predict(self, X: Any) -> NDArray[Any]:
        decision = self._decision(X)
        return np.asarray(self.classes_[self.machine_.vote(decision)])
