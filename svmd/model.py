"""One version of a model, and what can be asked of it."""

from collections.abc import Mapping
from typing import Any

from svmd import answers, files, jobs
from svmd.answers import Array, Predictions, Scores
from svmd.connection import route
from svmd.errors import SvmdError, warn
from svmd.jobs import Job
from svmd.payloads import Data
from svmd.records import Evaluation, Explanation, Handle, Notices, Record, Task
from svmd.uploads import Uploads, split_labels

Read = Mapping[str, Any] | None
"""How to read a file, where its content leaves a doubt: `{"header": False}`."""


class Model(Handle):
    """It stays this version, wherever aliases move."""

    name: str
    version: int
    ref: str
    task: Task
    target: str | None
    inputs: list[dict[str, Any]]
    classes: list[Any] | None
    probability: bool
    svm: dict[str, Any]
    fit: dict[str, Any]
    validation: dict[str, Any] | None
    warnings: Notices
    created_at: str

    def __repr__(self) -> str:
        return f"<Model {self.ref}: {self.task}, {self.svm['kernel']} kernel>"

    def predict(self, data: Data, *, threshold: float | None = None, read: Read = None) -> Array:
        """A label or a number for each row."""
        return self.answer(data, threshold=threshold, read=read).predictions

    def predict_proba(self, data: Data, *, read: Read = None) -> Array:
        """For each row, a probability for each of `classes`."""
        if not self.probability:
            raise SvmdError("no_probabilities", f"{self.ref} has no probabilities. Only a validated classifier has.")
        return self.answer(data, read=read).probabilities

    def decision_function(self, data: Data, *, read: Read = None) -> Array:
        """The SVM's raw decision values."""
        ask = self.score if self.task == "anomaly" else self.answer
        return ask(data, decision_values=True, read=read).decision_values

    def answer(
        self, data: Data, *, decision_values: bool = False, threshold: float | None = None, read: Read = None
    ) -> Predictions:
        """Predictions, probabilities and warnings from one request."""
        return Predictions(self._ask("predict", data, read, decision_values=decision_values, threshold=threshold))

    def score(
        self, data: Data, *, decision_values: bool = False, false_alarm_rate: float | None = None, read: Read = None
    ) -> Scores:
        """How strange each row is to an anomaly model, and whether it is flagged."""
        return Scores(
            self._ask("score", data, read, decision_values=decision_values, false_alarm_rate=false_alarm_rate)
        )

    def explain(self, data: Data, *, read: Read = None, **options: Any) -> Explanation:
        """Each input's share in each row's answer."""
        return Explanation(self._ask("explain", data, read, **options))

    def evaluate(self, data: Data, target: Any = None, *, read: Read = None, progress: bool = True) -> Evaluation:
        """The metrics on labelled rows. `target` is a column's name or its values; by default, the training target."""
        request = {"target": target}
        with Uploads(self._connection, read) as uploads:
            request["dataset"] = uploads.id_of(data, **split_labels(request))
            job = jobs.start(self._connection, self._route("evaluate"), request, True, progress)
        evaluation = Evaluation(job["result"])
        warn(evaluation.get("warnings", []))
        return evaluation

    def batch(
        self, data: Data, *, keep: list[str] | None = None, read: Read = None, wait: bool = True, progress: bool = True
    ) -> Job:
        """Score data of any size on the server. The job's `download` saves the `keep` columns and the answers."""
        with Uploads(self._connection, read) as uploads:
            request = {"dataset": uploads.id_of(data), "keep": keep or []}
            job = jobs.start(self._connection, self._route("batch"), request, wait, progress)
            if not wait:
                uploads.keep()
        warn((job.result or {}).get("warnings", []))
        return job

    def importance(self) -> dict[str, float]:
        """How much the model relies on each input, as shares of 1, the largest first."""
        return dict(self._connection.get(self._route("importance"))["importance"])

    def support_vectors(self, **options: Any) -> Record:
        """Training row numbers, coefficients and intercepts; for a linear model, the weights too."""
        return Record(self._connection.get(self._route("support-vectors"), **options))

    def plots(self) -> list[str]:
        """The kinds of plot that this version has."""
        return list(self._connection.get(self._route("plots"))["kinds"])

    def plot(
        self, kind: str, path: files.Destination | None = None, format: str | None = None, **options: Any
    ) -> bytes:
        """A PNG or SVG picture, also saved if there is a `path`, whose suffix then gives the format."""
        format = format or files.format_of(path, files.PLOT_SUFFIXES)
        return self._fetch(self._route("plots", kind), path, format=format, **options)

    def export(self, path: files.Destination | None = None, format: str | None = None) -> bytes:
        """The model as `svmd`, `libsvm`, `libsvm-range` or `onnx`. It is saved as a plot is."""
        return self._fetch(self._route("export"), path, format=format or files.format_of(path, files.EXPORT_SUFFIXES))

    def delete(self) -> None:
        self._connection.call("DELETE", self._route())

    def _route(self, *parts: str) -> str:
        return route("models", self.ref, *parts)

    def _ask(self, action: str, data: Data, read: Read, **options: Any) -> dict[str, Any]:
        return answers.ask(self._connection, self.ref, action, data, {**(read or {}), **options})

    def _fetch(self, address: str, path: files.Destination | None, **query: Any) -> bytes:
        content = self._connection.send("GET", address, query=query).content
        if path is not None:
            files.save([content], path)
        return content
