"""Everything that is settled before the first fit, and the way from some of its rows to a fitted machine."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from app.learning.calibration import evidence
from app.learning.drift import DAMPING
from app.learning.examples import Examples
from app.learning.features import Classes, Pipeline, Recipe, TargetScale
from app.learning.model import chunks
from app.learning.progress import Watch
from app.learning.request import Task, TrainRequest
from app.learning.splits import Splitter
from app.tables import Table
from solver.arrays import Floats, Ints, Matrix
from solver.formulations import largest_nu
from solver.machine import Machine
from solver.spec import Spec
from solver.training import fit


@dataclass(frozen=True)
class Problem:
    request: TrainRequest
    task: Task
    examples: Examples
    classes: Classes
    recipe: Recipe
    grid: list[Spec]  # epsilon is in the target's own units until a fit scales it
    splitter: Splitter
    validated: bool
    cost: float = 1.0  # of one kernel value, where a few dense features cost 1
    landmarks: int | None = None
    damped: tuple[str, ...] = ()  # drifting inputs, which count for less

    @property
    def n_classes(self) -> int:
        return len(self.classes.labels)

    @property
    def precomputed(self) -> bool:
        return self.grid[0].kernel == "precomputed"

    @property
    def probability(self) -> bool:
        return self.task == "classification" and self.validated and self.request.probability is not False

    @cached_property
    def all_rows(self) -> Ints:
        return np.arange(len(self.examples))

    def class_weights(self, spec: Spec) -> Floats | None:
        if spec.class_weight == "balanced":
            totals = np.bincount(self.examples.y, self.examples.weight)
            return np.asarray(totals.mean() / totals)
        return None if spec.class_weight is None else np.array(spec.class_weight)


@dataclass(frozen=True)
class Candidate:
    """One way to make the model."""

    spec: Spec
    reshape: bool = False
    weighting: int = 0  # rounds of learned column weights


@dataclass(frozen=True)
class Outputs:
    """A machine's answers before calibration: votes with their evidence, numbers, or anomaly scores."""

    values: NDArray[Any]
    evidence: Floats

    @classmethod
    def join(cls, parts: list["Outputs"]) -> "Outputs":
        return cls(np.concatenate([part.values for part in parts]), np.concatenate([part.evidence for part in parts]))


@dataclass(frozen=True)
class Training:
    """Some rows as the solver takes them, through a pipeline that has seen no others."""

    task: Task
    pipeline: Pipeline
    matrix: Matrix
    y: NDArray[Any] | None
    weight: Floats | None
    scale: TargetScale
    n_classes: int
    present: Ints  # the classes that these rows hold
    kernel_columns: Ints | None  # the columns of a precomputed kernel that stand for these rows

    @classmethod
    def of(cls, problem: Problem, rows: Ints, reshape: bool) -> "Training":
        examples = problem.examples.take(rows)
        weight = examples.uneven_weight
        pipeline = Pipeline.fit(examples.table, replace(problem.recipe, reshape=reshape), weight)
        if problem.damped:
            factors = np.where(np.isin(pipeline.schema.names, problem.damped), DAMPING, 1.0)
            pipeline = pipeline.with_weights(factors[pipeline.owners])
        y: NDArray[Any] | None = None
        scale, present = TargetScale(0.0, 1.0), np.arange(0)
        if problem.task == "classification":
            present, y = np.unique(examples.y, return_inverse=True)
        elif problem.task == "regression":
            scale = TargetScale.fit(examples.y, weight, problem.request.scale)
            y = scale.encode(examples.y)
        columns = examples.rows if problem.precomputed else None
        matrix = _features(pipeline, examples.table, columns)
        return cls(problem.task, pipeline, matrix, y, weight, scale, problem.n_classes, present, columns)

    def features(self, table: Table) -> Matrix:
        return _features(self.pipeline, table, self.kernel_columns)

    def weighted(self, column_weights: Floats | None) -> "Training":
        if column_weights is None:
            return self
        pipeline = self.pipeline.with_weights(column_weights)
        return replace(self, pipeline=pipeline, matrix=weigh(self.matrix, column_weights))

    def fit(self, spec: Spec, watch: Watch | None = None, start: Machine | None = None) -> Machine:
        if isinstance(spec.class_weight, tuple):
            spec = replace(spec, class_weight=tuple(spec.class_weight[index] for index in self.present))
        if spec.type == "nu_svc":  # a nu that suits all the rows can be just too large for a fold of them
            spec = replace(spec, nu=min(spec.nu, self.largest_nu(spec)))
        spec = replace(spec, epsilon=spec.epsilon / self.scale.spread)
        return fit(spec, self.matrix, self.y, self.weight, start=start, watch=watch)

    def largest_nu(self, spec: Spec) -> float:
        assert self.y is not None
        return feasible_nu(spec, self.y, np.ones(len(self.y)) if self.weight is None else self.weight)

    def outputs(self, machine: Machine, matrix: Matrix) -> Outputs:
        if self.task == "classification":
            return Outputs.join([self._votes(machine, rows) for rows in chunks(matrix, machine)])
        if self.task == "anomaly":
            return Outputs(machine.strangeness(matrix), np.empty(0))
        return Outputs(self.scale.decode(machine.decision(matrix)[:, 0]), np.empty(0))

    def _votes(self, machine: Machine, matrix: Matrix) -> Outputs:
        decision = machine.decision(matrix)
        terms = evidence(machine, decision)
        if len(self.present) < self.n_classes:  # a class that was never seen is as unlikely as the least likely
            seen, terms = terms, np.repeat(terms.min(axis=1, keepdims=True), self.n_classes, axis=1)
            terms[:, self.present] = seen
        return Outputs(self.present[machine.vote(decision)], terms)


def feasible_nu(spec: Spec, y: Ints, weight: Floats) -> float:
    """The largest nu for `nu_svc`, under the spec's class weights and its way with many classes."""
    if spec.class_weight is not None:
        weight = (
            weight * (1 / np.bincount(y, weight) if spec.class_weight == "balanced" else np.array(spec.class_weight))[y]
        )
    if spec.multiclass == "ovr":
        return min(largest_nu((y == own).astype(np.int64), weight) for own in range(y.max() + 1))
    return largest_nu(y, weight)


def weigh(matrix: Matrix, column_weights: Floats | None) -> Matrix:
    if column_weights is None:
        return matrix
    return matrix @ sparse.diags_array(column_weights) if sparse.issparse(matrix) else matrix * column_weights


def variances(matrix: Matrix) -> Floats:
    if sparse.issparse(matrix):
        return np.asarray(np.maximum(matrix.power(2).mean(axis=0) - matrix.mean(axis=0) ** 2, 0))
    return np.asarray(matrix.var(axis=0))


def _features(pipeline: Pipeline, table: Table, columns: Ints | None) -> Matrix:
    matrix, _ = pipeline.transform(table)
    return matrix if columns is None or len(columns) == matrix.shape[1] else matrix[:, columns]
