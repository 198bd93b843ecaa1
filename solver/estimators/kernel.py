"""What the kernel estimators share: their parameters, callable kernels, and LIBSVM's fitted attributes."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _num_samples, check_consistent_length, check_is_fitted, column_or_1d

from solver.arrays import Floats, Matrix, as_dense
from solver.estimators.base import COUNT, NOT_NEGATIVE, POSITIVE, Estimator
from solver.spec import KERNELS, Spec

NU = [Interval(Real, 0, 1, closed="right")]
_IN_SPEC = ("C", "nu", "epsilon", "gamma", "degree", "coef0", "tol")


class KernelEstimator(Estimator):
    """`shrinking` and `verbose` are accepted and change nothing. `cache_size` is the memory budget in MB."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "kernel": [StrOptions(set(KERNELS)), callable],
        "degree": COUNT,
        "gamma": [StrOptions({"scale", "auto"}), *NOT_NEGATIVE],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "tol": POSITIVE,
        "shrinking": ["boolean"],
        "cache_size": POSITIVE,
        "verbose": ["verbose"],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
    }
    _type: ClassVar[str]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _IN_SPEC if hasattr(self, name)}

    def _spec(self) -> Spec:
        kernel = "precomputed" if callable(self.kernel) else self.kernel
        steps = None if self.max_iter < 0 else max(self.max_iter, 1)
        return Spec(self._type, kernel, max_steps=steps, memory_mb=self.cache_size, **self._options())

    def _training_data(self, X: Any, y: Any) -> tuple[Matrix, Any]:
        if not callable(self.kernel):
            return super()._training_data(X, y)
        check_consistent_length(X, y)  # the rows may be anything that the kernel takes
        return X, None if y is None else column_or_1d(y, warn=True)

    def _fit(self, X: Any, y: Any, weight: Floats | None) -> None:
        self.shape_fit_ = X.shape if hasattr(X, "shape") else (_num_samples(X),)
        if callable(self.kernel):
            self._training_rows = X
            X = self._similarities(X)
        elif self.kernel == "precomputed" and sparse.issparse(X):
            raise TypeError(
                "Sparse precomputed kernels are refused, as the solver needs every entry. Pass X.toarray()."
            )
        super()._fit(X, y, weight)
        self.fit_status_ = int(not self.machine_.report["converged"])

    def _rows(self, X: Any) -> Matrix:
        if not callable(self.kernel):
            rows = super()._rows(X)
            if sparse.issparse(rows) and not sparse.issparse(self.machine_.vectors):  # as in scikit-learn
                raise ValueError(f"cannot use sparse input in {type(self).__name__!r} trained on dense data")
            return rows
        check_is_fitted(self)
        return self._similarities(X)

    def _similarities(self, X: Any) -> Floats:
        values = self.kernel(X, self._training_rows)
        values = as_dense(values) if sparse.issparse(values) else np.asarray(values, np.float64)
        if values.shape != (wanted := (_num_samples(X), _num_samples(self._training_rows))):
            raise ValueError(f"The kernel must return a matrix of shape {wanted}, not {values.shape}.")
        return values

    def _order(self) -> Any:
        """Of the machine's support vectors, as LIBSVM lists them."""
        return slice(None)

    def _like_input(self, values: Floats) -> Matrix:
        vectors = self.machine_.vectors
        return type(vectors)(values) if sparse.issparse(vectors) else values

    @property
    def _gamma(self) -> float:
        return self.machine_.kernel.gamma

    @property
    def support_(self) -> NDArray[np.int32]:
        return np.asarray(self.machine_.support[self._order()], np.int32)

    @property
    def support_vectors_(self) -> Matrix:
        return np.empty((0, 0)) if self.machine_.kernel.name == "precomputed" else self.machine_.vectors[self._order()]

    @property
    def dual_coef_(self) -> Matrix:
        return self._like_input(self.machine_.coef[:, self._order()])

    @property
    def intercept_(self) -> Floats:
        return self.machine_.intercept

    @property
    def n_support_(self) -> NDArray[np.int32]:
        check_is_fitted(self)
        return np.array([len(self.machine_.support)], np.int32)

    @property
    def n_iter_(self) -> Any:
        return self.machine_.report["steps"]

    @property
    def coef_(self) -> Matrix:
        if self.machine_.weights is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = self._like_input(self.machine_.weights.view())
        (coef.data if sparse.issparse(coef) else coef).setflags(write=False)
        return coef
