"""A fitted machine: plain arrays, and what can be computed from them."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from solver.arrays import Floats, Ints, Matrix, as_dense, as_matrix
from solver.engine.votes import tally
from solver.errors import SolverError
from solver.evaluator import Evaluator, pair_outputs
from solver.kernels import self_similarity
from solver.sensitivity import rms_gradient
from solver.spec import CLASSIFIERS, KERNELS, TYPES, Kernel

_SMALLEST_TRUSTED_SUM = 1e-10  # as a share of the coefficients' sum
_MOST_DEGREE = 1_000


@dataclass(frozen=True, eq=False)
class Machine:
    """decision = K(rows, vectors) @ dense_coef().T + intercept.

    Two classes have one output, which is positive for class 1. One-vs-rest has one for each class. One-vs-one has one
    for each pair, positive for its first class; its vectors are grouped by class, `class_counts` has the size of each
    group, and `coef` has LIBSVM's classes − 1 rows.
    """

    type: str
    kernel: Kernel
    n_features: int
    n_classes: int
    support: Ints
    vectors: Matrix
    coef: Floats
    intercept: Floats
    class_counts: Ints | None = None
    weights: Floats | None = None  # (outputs, features), for a linear kernel
    rounding: float = 2e-5  # how far float32 may move a decision value
    report: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if fault := self._fault():
            raise SolverError("bad_model", f"The machine is malformed: its {fault} cannot be right.")
        if self.kernel.name == "linear" and self.weights is None:
            object.__setattr__(self, "weights", np.ascontiguousarray(self.dense_coef() @ self.vectors))

    def _fault(self) -> str | None:
        kernel, classes, counts, vectors = self.kernel, self.n_classes, self.class_counts, len(self.support)
        if self.type not in TYPES or not (classes >= 2 if self.type in CLASSIFIERS else classes == 0):
            return "type or number of classes"
        if not (kernel.name in KERNELS and 0 <= kernel.gamma < math.inf and math.isfinite(kernel.coef0)):
            return "kernel"
        if not 0 <= kernel.degree <= _MOST_DEGREE:
            return "degree"
        outputs = 1 if classes <= 2 else classes if counts is None else classes * (classes - 1) // 2
        precomputed = kernel.name == "precomputed"
        if self.n_features < 1 or self.vectors.shape != (vectors, 0 if precomputed else self.n_features):
            return "support vectors"
        if self.coef.shape != (outputs if counts is None else classes - 1, vectors):
            return "coefficients"
        if self.support.ndim != 1 or self.intercept.shape != (outputs,):
            return "intercepts"
        if counts is not None and (counts.shape != (classes,) or classes < 3 or counts.min() < 0):
            return "class counts"
        if counts is not None and sum(counts.tolist()) != vectors:
            return "class counts"
        if precomputed and vectors and not 0 <= self.support.min() <= self.support.max() < self.n_features:
            return "support rows"
        if self.weights is not None and (kernel.name != "linear" or self.weights.shape != (outputs, self.n_features)):
            return "weights"
        return None

    def __getstate__(self) -> dict[str, Any]:
        """What was prepared for one CPU does not suit another."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(
            self.kernel, as_matrix(self.vectors), self.support, self.coef, self.class_counts, self.rounding
        )

    def decision(self, matrix: Matrix) -> Floats:
        """(rows, outputs)."""
        matrix = self._checked(matrix)
        decision = self._sums(matrix)
        decision += self.intercept
        if self.type == "svdd" and not self.kernel.by_distance and self.kernel.name != "precomputed":
            with np.errstate(invalid="ignore", over="ignore"):
                decision -= self_similarity(self.kernel, matrix)[:, None]
        return finite_scores(decision)

    def _sums(self, matrix: Matrix) -> Floats:
        if self.weights is not None:
            with np.errstate(invalid="ignore", over="ignore"):
                return np.array(matrix @ self.weights.T, order="C", copy=None)
        if not len(self.support):
            return np.zeros((matrix.shape[0], len(self.intercept)))
        return self._evaluator.sums(matrix)

    def _checked(self, matrix: Matrix) -> Matrix:
        matrix = as_matrix(matrix)
        if matrix.ndim != 2 or matrix.shape[1] != self.n_features:
            raise SolverError("wrong_width", f"Rows must have {self.n_features} features, not {matrix.shape[-1]}.")
        return matrix

    def class_scores(self, decision: Floats) -> Floats:
        """A number for each class, or one for two. One-vs-one gives votes, with the summed values to break ties."""
        if self.class_counts is None:
            return decision[:, 0] if self.n_classes == 2 else decision
        votes, strength = tally(np.ascontiguousarray(decision), self.n_classes, True)
        return np.asarray(votes + strength / (3 * (np.abs(strength) + 1)))

    def vote(self, decision: Floats, libsvm_ties: bool = False) -> Ints:
        """Each row's class. A tie goes to the higher score, or by LIBSVM's rule to the class that comes first."""
        if self.n_classes == 2:
            return (decision[:, 0] >= 0 if libsvm_ties else decision[:, 0] > 0).astype(np.int64)
        if libsvm_ties and self.class_counts is not None:
            return np.asarray(tally(np.ascontiguousarray(decision), self.n_classes, False)[0].argmax(axis=1))
        return np.asarray(self.class_scores(decision).argmax(axis=1))

    def strangeness(self, matrix: Matrix) -> Floats:
        """Above 0 outside the boundary. By distance it is a log ratio, so far rows still rank by how far."""
        level = -float(self.intercept[0])
        if not (self.kernel.by_distance and level > 0 and self._mass > 0):
            return -self.decision(matrix)[:, 0]
        matrix = self._checked(matrix)
        sums = self._sums(matrix)[:, 0]
        floor = _SMALLEST_TRUSTED_SUM * self._mass
        logs = np.log(np.maximum(sums, floor))
        if len(far := (sums < floor).nonzero()[0]):
            logs[far] = self._evaluator.log_sums(matrix[far])
        return finite_scores(math.log(level) - logs)

    @cached_property
    def _mass(self) -> float:
        return float(self.coef.sum()) if len(self.support) and self.coef.min() >= 0 else 0.0

    def kernel_values(self, matrix: Matrix) -> Floats:
        """(rows, vectors), in float64."""
        matrix = self._checked(matrix)
        return self._evaluator.values(matrix) if len(self.support) else np.empty((matrix.shape[0], 0))

    def sensitivity(self, matrix: Matrix) -> Floats:
        """For each feature, the root mean square of the outputs' slopes along it at these rows."""
        if self.weights is not None:
            return np.asarray(np.sqrt(np.mean(self.weights**2, axis=0)))
        terms = (self.terms(output) for output in range(len(self.intercept)))
        return rms_gradient(self.kernel, as_dense(matrix), self.vectors, self.kernel_values(matrix), terms)

    def terms(self, output: int) -> tuple[Ints, Floats]:
        """Which vectors an output uses, and their coefficients."""
        if self.class_counts is None:
            positions, coef = np.arange(len(self.support)), self.coef[output]
        else:
            ends, (groups, slots) = np.cumsum(self.class_counts), self._feeders[:, output]
            spans = [np.arange(ends[group] - self.class_counts[group], ends[group]) for group in groups]
            positions = np.concatenate(spans)
            coef = self.coef[np.repeat(slots, self.class_counts[groups]), positions]
        return positions[coef != 0], coef[coef != 0]

    @cached_property
    def _feeders(self) -> Ints:
        """[class or slot, output, which of the pair]."""
        order = np.argsort(pair_outputs(self.n_classes), axis=None, kind="stable").reshape(-1, 2)
        return np.array(np.divmod(order, self.n_classes - 1))

    def coef_at(self, output: int, rows: Ints) -> Floats:
        """An output's coefficient for each of these training rows."""
        positions, coef = self.terms(output)
        by_row = np.zeros(1 + max(rows.max(), self.support.max(initial=0)))
        by_row[self.support[positions]] = coef
        return by_row[rows]

    def dense_coef(self) -> Floats:
        """(outputs, vectors)."""
        if self.class_counts is None:
            return self.coef
        coef = np.zeros((len(self.intercept), len(self.support)))
        outputs = np.repeat(pair_outputs(self.n_classes), self.class_counts, axis=0)
        coef[outputs.T, np.arange(len(self.support))] = self.coef
        return coef

    def to_state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        meta = {name: getattr(self, name) for name in ("type", "n_features", "n_classes", "rounding")}
        report = {name: value for name, value in self.report.items() if name != "steps_by_output"}
        arrays = {name: getattr(self, name) for name in ("support", "coef", "intercept", "class_counts", "weights")}
        if isinstance(self.vectors, np.ndarray):
            arrays["vectors"] = self.vectors
        else:
            arrays |= {f"vectors.{part}": getattr(self.vectors, part) for part in ("data", "indices", "indptr")}
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items() if array is not None}
        return meta | {"kernel": asdict(self.kernel), "report": report}, arrays

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> "Machine":
        """The state may come from anyone. Whatever is wrong with it is a ValueError."""

        def numbers(name: str) -> Floats:
            return np.asarray_chkfinite(arrays[name].astype(np.float64, casting="safe"))

        def whole(name: str) -> Ints:
            return arrays[name].astype(np.int64, casting="safe")

        try:
            kernel, width, support = meta["kernel"], int(meta["n_features"]), whole("support")
            if "vectors" in arrays:
                vectors = numbers("vectors")
            else:
                parts = numbers("vectors.data"), whole("vectors.indices"), whole("vectors.indptr")
                vectors = sparse.csr_array(parts, shape=(len(support), width))
                vectors.check_format(full_check=True)
                if np.any(np.diff(vectors.indptr) < 0):
                    raise ValueError("The support vectors' row starts must not fall.")
            return cls(
                type=str(meta["type"]),
                kernel=Kernel(
                    str(kernel["name"]), float(kernel["gamma"]), int(kernel["degree"]), float(kernel["coef0"])
                ),
                n_features=width,
                n_classes=int(meta["n_classes"]),
                support=support,
                vectors=vectors,
                coef=numbers("coef"),
                intercept=numbers("intercept"),
                class_counts=whole("class_counts") if "class_counts" in arrays else None,
                weights=numbers("weights") if kernel["name"] == "linear" else None,
                rounding=float(meta["rounding"]),
                report=dict(meta["report"]),
            )
        except (KeyError, TypeError, OverflowError) as error:
            raise SolverError("bad_model", "The machine has a missing or malformed part.") from error


def finite_scores(scores: Floats) -> Floats:
    if not np.isfinite(scores).all():
        raise SolverError(
            "not_finite",
            "A row has NaN, or values so large that its score overflows. Look for one far outside the training data.",
        )
    return scores
