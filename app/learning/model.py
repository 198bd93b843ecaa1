"""A trained model, and the prediction path. It is plain data, and checks that its parts fit together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.errors import Invalid, Notice
from app.learning.alarms import Reference
from app.learning.calibration import Calibration
from app.learning.card import Card, Label
from app.learning.coupling import PairwisePlatt
from app.learning.features import Classes, Pipeline, TargetScale
from app.learning.samples import HeldOut, Sample
from app.tables import Table, table_from_state, table_to_state
from solver.arrays import Floats, Ints, Matrix
from solver.errors import SolverError
from solver.machine import Machine

CHUNK_VALUES = 2_000_000
TASKS = {"epsilon_svr": "regression", "nu_svr": "regression", "one_class": "anomaly", "svdd": "anomaly"}


@dataclass(slots=True)
class Prediction:
    """`values` are class indices or numbers; `predictions` has the labels as uploaded in place of the indices."""

    values: NDArray[Any]
    predictions: list[Label] | Floats
    probabilities: Floats | None
    decision_values: Floats | None
    warnings: list[Notice]


@dataclass(slots=True)
class Scores:
    scores: Floats
    is_anomaly: NDArray[np.bool_]
    p_values: Floats | None
    decision_values: Floats | None
    warnings: list[Notice]


@dataclass(frozen=True)
class Model:
    card: Card
    pipeline: Pipeline
    machine: Machine  # its `support` holds row numbers of the uploaded table
    target_scale: TargetScale = field(default_factory=lambda: TargetScale(0.0, 1.0))
    calibration: Calibration | PairwisePlatt | None = None
    class_weight: Floats | None = None  # multiplies the probabilities when the label is chosen
    libsvm_ties: bool = False
    reference: Reference | None = None
    sample: Sample | None = None
    held_out: HeldOut | None = None

    def __post_init__(self) -> None:
        card, machine, classes = self.card, self.machine, len(self.card.classes or ())
        checks = {
            "task": card.task == task_of(machine.type),
            "features": self.pipeline.n_features == machine.n_features,
            "inputs": [given.name for given in card.inputs] == self.pipeline.schema.names,
            "classes": len(set(card.classes or ())) == classes == machine.n_classes,
            "target scale": self.target_scale.spread > 0,
            "calibration": card.probability == (self.calibration is not None)
            and (self.calibration is None or (classes > 0 and self.calibration.suits(machine))),
            "class weights": self.class_weight is None or self.class_weight.shape == (classes,),
            "held-out scores": self.reference is None or self.reference.is_sound(),
            "sample rows": self.sample is None or self.sample.suits(card),
            "held-out results": self.held_out is None or self.held_out.suits(card),
        }
        if broken := [part for part, sound in checks.items() if not sound]:
            raise Invalid("bad_model", f"The model does not agree with itself about its {broken[0]}. Export it again.")

    @cached_property
    def classes(self) -> Classes:
        return Classes(tuple(self.card.classes or ()))

    def predict(self, table: Table, *, decision_values: bool = False, threshold: float | None = None) -> Prediction:
        """`threshold` is the probability from which a two-class model answers `classes[1]`."""
        if self.card.task == "anomaly":
            raise Invalid("wrong_task", "This is an anomaly model, which scores rows. Use score in place of predict.")
        if threshold is not None and (self.machine.n_classes != 2 or self.calibration is None):
            raise Invalid("no_effect", "threshold needs a two-class model with probabilities. Leave it out.")
        matrix, warnings = self._features(table)
        try:
            if self.card.task == "regression":
                numbers = self.target_scale.decode(self.machine.decision(matrix)[:, 0])
                return Prediction(numbers, numbers, None, numbers if decision_values else None, warnings)
            parts = [self._classify(rows, decision_values, threshold) for rows in chunks(matrix, self.machine)]
        except SolverError as error:
            raise Invalid(error.code, error.detail) from error
        indices, probabilities, scores = parts[0] if len(parts) == 1 else map(_join, zip(*parts, strict=True))
        return Prediction(indices, self.classes.decode(indices), probabilities, scores, warnings)

    def _features(self, table: Table) -> tuple[Matrix, list[Notice]]:
        matrix, warnings = self.pipeline.transform(table)
        if warnings and self.card.svm.kernel == "precomputed":  # LIBSVM's rows of kernel values all have an index 0
            warnings = [warning for warning in warnings if warning.code != "unseen_index"]
        return matrix, warnings

    def _classify(self, matrix: Matrix, with_scores: bool, threshold: float | None) -> tuple[Any, Any, Any]:
        decision = self.machine.decision(matrix)
        scores = self.machine.class_scores(decision) if with_scores else None
        if self.calibration is None:
            return self.machine.vote(decision, self.libsvm_ties), None, scores
        probabilities = self.calibration.probabilities(self.machine, decision)
        if threshold is None:
            return likeliest(probabilities, self.class_weight), probabilities, scores
        return (probabilities[:, 1] >= threshold).astype(np.int64), probabilities, scores

    def score(self, table: Table, *, decision_values: bool = False, false_alarm_rate: float | None = None) -> Scores:
        if self.card.task != "anomaly":
            raise Invalid("wrong_task", f"This is a {self.card.task} model. Use predict in place of score.")
        threshold = self.threshold(false_alarm_rate)
        matrix, warnings = self._features(table)
        try:
            scores = self.machine.strangeness(matrix)
            decision = self.machine.decision(matrix)[:, 0] if decision_values else None
        except SolverError as error:
            raise Invalid(error.code, error.detail) from error
        p_values = None if self.reference is None else self.reference.p_values(scores)
        return Scores(scores, scores > threshold, p_values, decision, warnings)

    def threshold(self, false_alarm_rate: float | None = None) -> float:
        """The anomaly score above which a row is flagged. Without validation it is 0, the SVM's own boundary."""
        if false_alarm_rate is None:
            return self.card.threshold or 0.0
        if self.reference is None:
            raise Invalid(
                "no_effect",
                "false_alarm_rate needs held-out scores, and this model was not validated. "
                "Leave it out, or train the model with validation.",
            )
        return self.reference.threshold(false_alarm_rate)

    def to_state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        meta: dict[str, Any] = {
            "card": self.card.model_dump(mode="json"),
            "target_scale": [self.target_scale.centre, self.target_scale.spread],
            "libsvm_ties": self.libsvm_ties,
        }
        groups: dict[str, Mapping[str, Any]] = {"labels": {"class_weight": self.class_weight}}
        meta["pipeline"], groups["pipeline"] = self.pipeline.to_state()
        meta["machine"], groups["machine"] = self.machine.to_state()
        if self.sample is not None:
            meta["sample"], groups["sample_table"] = table_to_state(self.sample.table)
            groups["sample"] = {"rows": self.sample.rows, "y": self.sample.y}
        for part in (self.calibration, self.reference, self.held_out):
            if part is not None:
                groups[_GROUPS[type(part)]] = {own.name: getattr(part, own.name) for own in fields(part)}
        arrays = {f"{group}/{name}": array for group, held in groups.items() for name, array in held.items()}
        return meta, {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> "Model":
        """The state may come from anyone."""
        groups: defaultdict[str, dict[str, NDArray[Any]]] = defaultdict(dict)
        for path, array in arrays.items():
            group, _, name = path.partition("/")
            groups[group][name] = array
        try:
            centre, spread = np.asarray_chkfinite(meta["target_scale"], float).tolist()
            parts = {kind: kind(**_numbers(groups[group])) for kind, group in _GROUPS.items() if group in groups}
            rows = table_from_state(meta["sample"], groups["sample_table"]) if "sample" in meta else None
            return cls(
                Card.model_validate(meta["card"]),
                Pipeline.from_state(meta["pipeline"], groups["pipeline"]),
                Machine.from_state(meta["machine"], groups["machine"]),
                TargetScale(float(centre), float(spread)),
                parts.get(Calibration) or parts.get(PairwisePlatt),
                _numbers(groups["labels"]).get("class_weight"),
                bool(meta["libsvm_ties"]),
                parts.get(Reference),
                None if rows is None else Sample(rows, **_numbers(groups["sample"])),
                parts.get(HeldOut),
            )
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise Invalid("bad_model", "The model has a missing or malformed part. Export it again.") from error


_GROUPS: dict[type[Any], str] = {
    Calibration: "calibration",
    PairwisePlatt: "pairwise_platt",
    Reference: "reference",
    HeldOut: "held_out",
}


def _numbers(arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Finite arrays, each of int64 or float64."""
    return {
        name: np.asarray_chkfinite(array, np.int64 if array.dtype.kind == "i" else np.float64)
        for name, array in arrays.items()
    }


def task_of(svm_type: str) -> str:
    return TASKS.get(svm_type, "classification")


def likeliest(probabilities: Floats, class_weight: Floats | None) -> Ints:
    return np.asarray((probabilities if class_weight is None else probabilities * class_weight).argmax(axis=1))


def chunks(matrix: Matrix, machine: Machine) -> Iterator[Matrix]:
    """Runs of rows short enough that a value for every pair of classes takes little memory."""
    size = max(1, CHUNK_VALUES // max(1, machine.n_classes) ** 2)
    if matrix.shape[0] <= size:
        yield matrix
    else:
        yield from (matrix[start : start + size] for start in range(0, matrix.shape[0], size))


def _join(parts: tuple[Any, ...]) -> Any:
    return None if parts[0] is None else np.concatenate(parts)
