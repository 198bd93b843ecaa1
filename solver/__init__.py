"""Support vector machines: arrays in, fitted machine out. The names here are scikit-learn estimators."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from solver.estimators import SVC, SVDD, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, Perceptron

__all__ = ["SVC", "SVDD", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM", "Perceptron"]


def __getattr__(name: str) -> Any:
    """scikit-learn is slow to import, and serving does not need it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from solver import estimators

    return getattr(estimators, name)
