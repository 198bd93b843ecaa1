"""What to fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

CLASSIFIERS = ("c_svc", "nu_svc", "hard_margin", "perceptron")
REGRESSORS = ("epsilon_svr", "nu_svr")
DETECTORS = ("one_class", "svdd")
TYPES = CLASSIFIERS + REGRESSORS + DETECTORS
KERNELS = ("linear", "poly", "rbf", "sigmoid", "exponential", "precomputed")


@dataclass(frozen=True)
class Kernel:
    """A kernel with its gamma resolved."""

    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def by_distance(self) -> bool:
        """Whether it depends on the distance between two rows alone."""
        return self.name in ("rbf", "exponential")


@dataclass(frozen=True)
class Spec:
    """Names and defaults are scikit-learn's, where it has them."""

    type: str = "c_svc"
    kernel: str = "rbf"
    C: float = 1.0
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    nu: float = 0.5
    epsilon: float = 0.1
    tol: float = 1e-3
    class_weight: str | tuple[float, ...] | None = None  # "balanced", or a factor for each class
    loss: str = "hinge"  # or "squared_hinge", which for a regressor squares its own loss
    multiclass: str = "ovo"
    intercept_scaling: float | None = (
        None  # linear only: the intercept is the weight of a constant feature of this size
    )
    max_steps: int | None = None
    landmarks: int | None = None  # fit a low-rank model with at most this many support vectors
    memory_mb: float = 200.0  # for cached kernel values
    patience: int | None = None  # passes without progress that end a perceptron; without it only separation does
    seed: int = 0  # a negative one keeps a perceptron from shuffling


Watch = Callable[[float], Any]
"""Told the share of the work that is done, between blocks and from any thread. It stops the fit by raising."""


def rounding_allowance(tol: float) -> float:
    """How far float32 may move a decision value: well inside what the fit itself leaves open."""
    return min(tol, 1e-3) / 2
