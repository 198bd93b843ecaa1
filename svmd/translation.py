"""A fitted scikit-learn SVM as a LIBSVM model file, and its scalers as an svm-scale range file."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from svmd.errors import SvmdError

Floats = NDArray[np.float64]

_KERNEL_TYPES = {"SVC": "c_svc", "NuSVC": "nu_svc", "SVR": "epsilon_svr", "NuSVR": "nu_svr", "OneClassSVM": "one_class"}
_LINEAR_TYPES = {"LinearSVC": "c_svc", "LinearSVR": "epsilon_svr"}
_KERNELS = {"linear": "linear", "poly": "polynomial", "rbf": "rbf", "sigmoid": "sigmoid"}
_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")


@dataclass(frozen=True)
class Translation:
    """The SVM sees (x − centre) / spread. A classifier's labels in the file are the places in its `classes_`."""

    svm: Any
    header: dict[str, Any]
    coef: Floats  # in LIBSVM's layout: (classes − 1, vectors)
    vectors: Any
    centre: Floats
    spread: Floats

    def model_file(self) -> bytes:
        lines = [f"{key} {' '.join(map(str, np.ravel(value).tolist()))}" for key, value in self.header.items()]
        lines.append("SV")
        indices, values = (self.vectors.indices + 1).tolist(), self.vectors.data.tolist()
        for coef, (start, end) in zip(self.coef.T.tolist(), pairwise(self.vectors.indptr.tolist()), strict=True):
            lines.append(" ".join([*map(repr, coef), *map("{}:{!r}".format, indices[start:end], values[start:end])]))
        # A zero for the last feature, since the file tells its width in no other way.
        if not (self.vectors.indices == len(self.centre) - 1).any():
            lines[-1] += f" {len(self.centre)}:0"
        return "\n".join([*lines, ""]).encode()

    def range_file(self) -> bytes | None:
        if not self.centre.any() and (self.spread == 1).all():
            return None
        ends = zip((self.centre - self.spread).tolist(), (self.centre + self.spread).tolist(), strict=True)
        return "".join(["x\n-1 1\n", *(f"{i} {low!r} {high!r}\n" for i, (low, high) in enumerate(ends, 1))]).encode()


def translate(estimator: Any) -> Translation:
    *scalers, (place, svm) = _steps(estimator, "The estimator")
    for where, step in scalers:
        if type(step).__name__ not in _SCALERS or getattr(step, "clip", False):
            raise _unsupported(where, step, f"A range file can express only {', '.join(_SCALERS)}, without clipping.")
    kind = type(svm).__name__
    if kind not in _KERNEL_TYPES | _LINEAR_TYPES:
        raise _unsupported(place, svm, f"It must be one of {', '.join(_KERNEL_TYPES | _LINEAR_TYPES)}.")
    if kind in _KERNEL_TYPES and svm.kernel not in _KERNELS:
        raise _unsupported(place, svm, f"Its kernel must be one of {', '.join(_KERNELS)}.")
    for where, step in [*scalers, (place, svm)]:
        if not hasattr(step, "n_features_in_"):
            raise SvmdError("not_fitted", f"{where} is not fitted. Call fit first.")

    header, coef, vectors = _linear(svm) if kind in _LINEAR_TYPES else _kernel(place, svm)
    centre, spread = np.zeros(svm.n_features_in_), np.ones(svm.n_features_in_)
    for _, scaler in scalers:
        own_centre, own_spread = _affine(scaler)
        centre, spread = centre + spread * own_centre, spread * own_spread
    vectors = sparse.csr_array(vectors, dtype=np.float64).sorted_indices()
    return Translation(svm, header, coef, vectors, centre, spread)


def _steps(estimator: Any, place: str) -> list[tuple[str, Any]]:
    if hasattr(estimator, "best_estimator_"):
        return _steps(estimator.best_estimator_, place)
    if type(estimator).__name__ != "Pipeline":
        return [(place, estimator)]
    real = [(name, step) for name, step in estimator.steps if step not in (None, "passthrough")]
    return [found for name, step in real for found in _steps(step, f"The step {name!r}")]


def _affine(scaler: Any) -> tuple[Any, Any]:
    """The scaler as (x − centre) / spread."""
    spread = 1.0 if scaler.scale_ is None else np.asarray(scaler.scale_, np.float64)
    match type(scaler).__name__:
        case "MinMaxScaler":
            return -scaler.min_ / spread, 1 / spread
        case "StandardScaler" if scaler.with_mean:
            return scaler.mean_, spread
        case "RobustScaler" if scaler.with_centering:
            return scaler.center_, spread
    return 0.0, spread


def _kernel(place: str, svm: Any) -> tuple[dict[str, Any], Floats, Any]:
    classes = len(getattr(svm, "classes_", ()))
    if classes > 2 and getattr(svm, "break_ties", False):
        raise _unsupported(place, svm, "LIBSVM has no break_ties. Set it to False.")
    # For two classes scikit-learn flips LIBSVM's signs, so that a positive value means the second class.
    sign = -1.0 if classes == 2 else 1.0
    coef = sign * _dense(svm.dual_coef_)
    header: dict[str, Any] = {"svm_type": _KERNEL_TYPES[type(svm).__name__], "kernel_type": _KERNELS[svm.kernel]}
    if svm.kernel == "poly":
        header["degree"] = svm.degree
    if svm.kernel != "linear":
        header["gamma"] = float(svm._gamma)
    if svm.kernel in ("poly", "sigmoid"):
        header["coef0"] = float(svm.coef0)
    header |= {"nr_class": classes or 2, "total_sv": coef.shape[1], "rho": -sign * svm.intercept_}
    if classes:
        header["label"] = range(classes)
        if len(getattr(svm, "_probA", ())):
            header |= {"probA": svm._probA, "probB": svm._probB}
        elif hasattr(svm, "predict_proba"):
            raise _unsupported(place, svm, "Its probabilities are not of LIBSVM's kind. Set probability to False.")
        header["nr_sv"] = svm.n_support_
    return header, coef, svm.support_vectors_


def _linear(svm: Any) -> tuple[dict[str, Any], Floats, Any]:
    """Each weight vector becomes a support vector of a linear kernel."""
    weights = np.atleast_2d(_dense(svm.coef_))
    intercepts = np.broadcast_to(svm.intercept_, len(weights))
    header: dict[str, Any] = {"svm_type": _LINEAR_TYPES[type(svm).__name__], "kernel_type": "linear"}
    if not hasattr(svm, "classes_"):
        return header | {"nr_class": 2, "total_sv": 1, "rho": -intercepts}, np.ones((1, 1)), weights
    classes = len(svm.classes_)
    if classes == 2:
        weights, intercepts = np.vstack([np.zeros_like(weights), weights]), np.append(0, intercepts)
    # Each pair votes by the difference of its two scores, so the class with the top score wins every vote.
    first, second = np.triu_indices(classes, 1)
    coef = np.where(np.arange(classes - 1)[:, None] >= np.arange(classes), 1.0, -1.0)
    header |= {"nr_class": classes, "total_sv": classes, "rho": intercepts[second] - intercepts[first]}
    return header | {"label": range(classes), "nr_sv": [1] * classes}, coef, weights


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, np.float64)


def _unsupported(place: str, step: Any, reason: str) -> SvmdError:
    return SvmdError("unsupported_step", f"{place}, a {type(step).__name__}, cannot be published. {reason}")
