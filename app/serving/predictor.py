"""A loaded version, and where its work runs: small requests on the event loop, large ones in a thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from app import tables
from app.compilation import one_compiler
from app.errors import Notice
from app.exchange import native
from app.learning import features
from app.learning.calibration import Calibration
from app.store.versions import Version
from app.tables import Table
from solver.errors import SolverError
from solver.threads import cpu_count, thread_limit
from solver.warmup import warm_up_prediction

Result = TypeVar("Result")

SMALL_BODY = 32_768  # bytes that are read in about the time that a hand-over to a thread takes
_SMALL_WORK = 4_000_000  # multiplications, likewise
_ROW_WORK = 2_000  # what a row costs beside the machine, in the same unit
_LOADED_GROWTH = 3  # a loaded model holds its file's arrays, and working copies of the support vectors

# Apart from the threads that talk to the database, so that neither kind of work queues behind the other.
_threads = ThreadPoolExecutor(cpu_count() + 2, thread_name_prefix="svmd-predict")


@dataclass(slots=True)
class Answer:
    """`outputs` are named as in a reply. All but `classes` have an entry for each row."""

    outputs: dict[str, NDArray[Any]]
    warnings: list[Notice]


class Predictor:
    def __init__(self, version: Version, content: bytes) -> None:
        self.name, self.number, self.ref = version.name, version.version, version.ref
        self.size_bytes = _LOADED_GROWTH * len(content)
        self.model = native.loads(content)
        self.schema = self.model.pipeline.schema
        self.classes = _label_array(self.model.card.classes or [])
        machine = self.model.machine
        if machine.weights is None:  # Its first use prepares the support vectors, which is no work for the event loop.
            with suppress(SolverError):
                machine.decision(sparse.csr_array((1, machine.n_features)))
        evaluated = len(machine.support if machine.weights is None else machine.weights)
        self.small_rows = _SMALL_WORK // (_ROW_WORK + evaluated * self._row_length() + machine.n_classes**3)
        # The kernel product gives a row the same bits in any company. BLAS and sums over many classes need not.
        calibration = self.model.calibration
        self.rows_are_independent = machine.weights is None and (
            calibration is None or (isinstance(calibration, Calibration) and machine.n_classes == 2)
        )

    def predict(self, table: Table, decision_values: bool, threshold: float | None) -> Answer:
        result = self.model.predict(table, decision_values=decision_values, threshold=threshold)
        outputs = {"predictions": self.classes[result.values] if len(self.classes) else result.values}
        if result.probabilities is not None:
            outputs["classes"] = self.classes
            outputs["probabilities"] = result.probabilities
        if result.decision_values is not None:
            outputs["decision_values"] = result.decision_values
        return Answer(outputs, result.warnings)

    def score(self, table: Table, decision_values: bool, false_alarm_rate: float | None) -> Answer:
        result = self.model.score(table, decision_values=decision_values, false_alarm_rate=false_alarm_rate)
        outputs: dict[str, NDArray[Any]] = {"scores": result.scores, "is_anomaly": result.is_anomaly}
        if result.p_values is not None:
            outputs["p_values"] = result.p_values
        if result.decision_values is not None:
            outputs["decision_values"] = result.decision_values
        return Answer(outputs, result.warnings)

    def _row_length(self) -> int:
        """The values stored for an average support vector: `size` counts only the nonzeros of a sparse matrix."""
        vectors = self.model.machine.vectors
        return int(1 + vectors.size // max(1, vectors.shape[0]))


async def run(small: bool, work: Callable[..., Result], *arguments: Any) -> Result:
    if small:
        with thread_limit(1):
            return work(*arguments)
    return await asyncio.get_running_loop().run_in_executor(_threads, work, *arguments)


def warm_up() -> None:
    """Load every compiled function that a request can reach in this process."""
    with one_compiler("prediction"):
        warm_up_prediction()
        tables.warm_up()
        features.warm_up()


def _label_array(labels: list[Any]) -> NDArray[Any]:
    """Of a plain type where one holds every label exactly, and otherwise of the labels themselves."""
    plain = np.array(labels)
    exact = plain.dtype.kind in "biuf" and repr(plain.tolist()) == repr(labels)
    return plain if exact else np.array(labels, dtype=object)
