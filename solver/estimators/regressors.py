"""Kernel regressors."""

from typing import Any, ClassVar

from solver.estimators.base import NOT_NEGATIVE, POSITIVE, PRICE, Regressor
from solver.estimators.kernel import NU, KernelEstimator


class SVR(KernelEstimator, Regressor):
    """Epsilon-support vector regression: errors up to `epsilon` cost nothing."""

    _type = "epsilon_svr"
    _parameter_constraints: ClassVar[dict[str, Any]] = KernelEstimator._parameter_constraints | {
        "C": PRICE,
        "epsilon": NOT_NEGATIVE,
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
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


class NuSVR(KernelEstimator, Regressor):
    """Nu-support vector regression: the tube is as wide as leaves at most the share `nu` of the rows outside."""

    _type = "nu_svr"
    _parameter_constraints: ClassVar[dict[str, Any]] = KernelEstimator._parameter_constraints | {
        "C": POSITIVE,
        "nu": NU,
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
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
