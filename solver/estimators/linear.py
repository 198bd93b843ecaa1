"""Linear estimators. Like scikit-learn's, they regularise the intercept; `SVC(kernel="linear")` does not."""

from numbers import Integral, Real
from typing import Any, ClassVar

from sklearn.linear_model._base import SparseCoefMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, Options, StrOptions

from solver.arrays import Floats, Matrix, as_dense
from solver.estimators.base import CLASS_WEIGHT, COUNT, NOT_NEGATIVE, POSITIVE, Classifier, Estimator, Regressor
from solver.machine import finite_scores
from solver.spec import Spec


class LinearEstimator(Estimator):
    """`coef_` and `intercept_` are the machine's own arrays. `dual` and `verbose` are accepted and change nothing."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "C": POSITIVE,
        "tol": POSITIVE,
        "dual": ["boolean", StrOptions({"auto"})],
        "fit_intercept": ["boolean"],
        "intercept_scaling": POSITIVE,
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "max_iter": COUNT,
    }

    def _linear_spec(self, svm_type: str, **options: Any) -> Spec:
        scaling = float(getattr(self, "intercept_scaling", 1)) if self.fit_intercept else 0.0
        seed = 0 if self.random_state is None else int(check_random_state(self.random_state).randint(2**31 - 1))
        shared = {"multiclass": "ovr", "intercept_scaling": scaling, "max_steps": max(self.max_iter, 1), "seed": seed}
        return Spec(svm_type, "linear", **shared | options)

    def _fit(self, X: Matrix, y: Any, weight: Floats | None) -> None:
        super()._fit(X, y, weight)
        machine = self.machine_
        assert machine.weights is not None
        self.coef_ = machine.weights if machine.n_classes else machine.weights[0]
        self.intercept_ = machine.intercept if self.fit_intercept or machine.type == "perceptron" else 0.0
        self.n_iter_ = max(machine.report.get("steps_by_output", [machine.report["steps"]]))

    def _decision(self, X: Any) -> Floats:
        """From the attributes, which users of linear models are known to prune and replace."""
        rows = self._rows(X)
        return finite_scores(as_dense(rows @ self.coef_.reshape(-1, rows.shape[1]).T) + self.intercept_)


class LinearSVC(SparseCoefMixin, LinearEstimator, Classifier):  # type: ignore[misc]
    """One-vs-rest linear classification with the L2 penalty."""

    _parameter_constraints: ClassVar[dict[str, Any]] = LinearEstimator._parameter_constraints | {
        "penalty": [StrOptions({"l2"})],
        "loss": [StrOptions({"hinge", "squared_hinge"})],
        "multi_class": [StrOptions({"ovr"})],
        "class_weight": CLASS_WEIGHT,
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        C: float = 1.0,
        tol: float = 1e-4,
        dual: bool | str = "auto",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        multi_class: str = "ovr",
        class_weight: Any = None,
    ) -> None:
        self._store(locals())

    def _spec(self) -> Spec:
        return self._linear_spec("c_svc", C=self.C, tol=self.tol, loss=self.loss, class_weight=self._class_factors())


class LinearSVR(LinearEstimator, Regressor):
    """Linear regression in which errors up to `epsilon` cost nothing."""

    _parameter_constraints: ClassVar[dict[str, Any]] = LinearEstimator._parameter_constraints | {
        "epsilon": NOT_NEGATIVE,
        "loss": [StrOptions({"epsilon_insensitive", "squared_epsilon_insensitive"})],
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        loss: str = "epsilon_insensitive",
        C: float = 1.0,
        tol: float = 1e-4,
        dual: bool | str = "auto",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self._store(locals())

    def _spec(self) -> Spec:
        loss = "squared_hinge" if self.loss.startswith("squared") else "hinge"
        return self._linear_spec("epsilon_svr", C=self.C, tol=self.tol, loss=loss, epsilon=self.epsilon)


class Perceptron(SparseCoefMixin, LinearEstimator, Classifier):  # type: ignore[misc]
    """The plain perceptron: it has no penalty, no early stopping and no warm start."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "penalty": [None],
        "early_stopping": [Options(bool, {False})],
        "warm_start": [Options(bool, {False})],
        "fit_intercept": ["boolean"],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left"), None],
        "shuffle": ["boolean"],
        "eta0": POSITIVE,
        "random_state": ["random_state"],
        "n_iter_no_change": [Interval(Integral, 1, None, closed="left")],
        "class_weight": CLASS_WEIGHT,
    }

    def __init__(
        self,
        *,
        penalty: None = None,
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def _spec(self) -> Spec:
        stopping = (
            {"patience": self.max_iter} if self.tol is None else {"patience": self.n_iter_no_change, "tol": self.tol}
        )
        order = {} if self.shuffle else {"seed": -1}
        return self._linear_spec("perceptron", C=self.eta0, class_weight=self._class_factors(), **stopping, **order)
