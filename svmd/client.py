"""`Client`: the way in to a server's datasets, models, jobs, aliases and keys."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from svmd import answers, jobs, payloads
from svmd.answers import Array, Scores
from svmd.connection import Connection, route, to_json
from svmd.errors import warn
from svmd.jobs import Job, State
from svmd.model import Model, Read
from svmd.payloads import Data, File
from svmd.records import AliasMove, Dataset, Key, ModelSummary, NewKey, Record, Role
from svmd.uploads import Uploads, split_labels, upload


class Client:
    """`url` and `key` default to SVMD_URL and SVMD_API_KEY. A client may be shared between threads.

    `timeout` is the seconds of silence after which a request is given up. What is safe to repeat is tried again for
    `retry_seconds` while the server is busy or restarting.
    """

    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout: float | None = 600, retry_seconds: float = 30
    ) -> None:
        self._connection = Connection(url, key, timeout, retry_seconds)
        self.url = self._connection.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    # Datasets

    def upload(self, data: Data, name: str | None = None, *, read: Read = None) -> Dataset:
        return upload(self._connection, data, {**(read or {}), "name": name})

    def datasets(self) -> Iterator[Dataset]:
        return map(Dataset, self._connection.pages(route("datasets")))

    def dataset(self, id: str) -> Dataset:
        return Dataset(self._connection.get(route("datasets", id)))

    def delete_dataset(self, id: str) -> None:
        self._connection.call("DELETE", route("datasets", id))

    # Training

    def train(self, name: str, data: Data, target: Any = None, *, progress: bool = True, **request: Any) -> Model:
        """Train the model's next version, and wait for it. An interrupt cancels the job.

        `target` is a column's name, or a value for each row. The other keywords are the fields of the training
        request, such as `task="anomaly"` or `svm={"C": [1, 10]}`, and `read`.
        """
        job = self._start_training(name, data, {"target": target, **request}, True, progress)
        model = self.model(job["model"])
        warn(model.warnings)
        return model

    def start_training(self, name: str, data: Data, target: Any = None, **request: Any) -> Job:
        """As `train`, without waiting."""
        return self._start_training(name, data, {"target": target, **request}, False, False)

    def dry_run(self, name: str, data: Data, target: Any = None, **request: Any) -> Record:
        """What `train` would do."""
        with Uploads(self._connection, request.pop("read", None)) as uploads:
            body = _training_request(uploads, data, {"target": target, **request})
            path = route("models", name, "train")
            return Record(self._connection.call("POST", path, body, query={"dry_run": True}, repeatable=True))

    def _start_training(self, name: str, data: Data, request: dict[str, Any], wait: bool, progress: bool) -> Job:
        path = route("models", name, "train")
        with Uploads(self._connection, request.pop("read", None)) as uploads:
            job = jobs.start(self._connection, path, _training_request(uploads, data, request), wait, progress)
            uploads.keep()
        return job

    # Models

    def models(self) -> Iterator[ModelSummary]:
        return map(ModelSummary, self._connection.pages(route("models")))

    def versions(self, name: str) -> Iterator[Model]:
        return (Model(self._connection, item) for item in self._connection.pages(route("models", name, "versions")))

    def model(self, ref: str) -> Model:
        """The version that `churn`, `churn@3`, `churn@latest` or `churn@ALIAS` means now."""
        return Model(self._connection, self._connection.get(route("models", ref)))

    def predict(self, ref: str, data: Data, *, read: Read = None, **options: Any) -> Array:
        """As `Model.predict`, by the version that `ref` means at each call."""
        reply = answers.ask(self._connection, ref, "predict", data, {**(read or {}), **options})
        return answers.Predictions(reply).predictions

    def score(self, ref: str, data: Data, *, read: Read = None, **options: Any) -> Scores:
        """As `Model.score`, by the version that `ref` means at each call."""
        return Scores(answers.ask(self._connection, ref, "score", data, {**(read or {}), **options}))

    def delete_model(self, ref: str, *, all_versions: bool = False) -> None:
        """Delete `churn@3`, or with `all_versions` the whole of `churn`."""
        self._connection.call("DELETE", route("models", ref), query={"all_versions": all_versions})

    def import_model(
        self, name: str, file: File, range: File | None = None, names: Mapping[str, Any] | None = None
    ) -> Model:
        """Store a native or LIBSVM model file as the next version.

        A LIBSVM model may come with its svm-scale `range` file, and with `names` for its `inputs` and `classes`.
        """
        given = {"file": file, "range": range, "names": to_json(names) if names else None}
        bodies = {field: payloads.file_body(part) for field, part in given.items() if part is not None}
        form = {field: body.read_bytes() if isinstance(body, Path) else body for field, body in bodies.items()}
        model = Model(self._connection, self._connection.call("POST", route("models", name, "import"), files=form))
        warn(model.warnings)
        return model

    def publish(self, name: str, estimator: Any, rows: Data = None) -> Model:
        """Serve a fitted scikit-learn SVM, alone or behind scalers in a Pipeline.

        It is published only if the server's answers agree with its own, on `rows` or on rows made from the model.
        """
        from svmd.publishing import publish

        return publish(self, name, estimator, rows)

    # Jobs

    def jobs(self, *, state: State | None = None, name: str | None = None) -> Iterator[Job]:
        return (Job(self._connection, item) for item in self._connection.pages(route("jobs"), state=state, name=name))

    def job(self, id: str) -> Job:
        return Job(self._connection, self._connection.get(route("jobs", id)))

    # Aliases

    def aliases(self, name: str) -> dict[str, int]:
        return dict(self._connection.get(route("models", name, "aliases"))["aliases"])

    def set_alias(
        self, name: str, alias: str, version: int, *, expected_version: int | None = None, force: bool = False
    ) -> AliasMove:
        request = {"version": version, "expected_version": expected_version, "force": force}
        return AliasMove(self._connection.call("PUT", route("models", name, "aliases", alias), request))

    def roll_back_alias(self, name: str, alias: str, *, expected_version: int | None = None) -> AliasMove:
        path = route("models", name, "aliases", alias, "rollback")
        return AliasMove(self._connection.call("POST", path, {"expected_version": expected_version}))

    def alias_history(self, name: str, alias: str) -> Iterator[AliasMove]:
        return map(AliasMove, self._connection.pages(route("models", name, "aliases", alias, "history")))

    def delete_alias(self, name: str, alias: str) -> None:
        self._connection.call("DELETE", route("models", name, "aliases", alias))

    # Keys and health

    def keys(self) -> Iterator[Key]:
        return map(Key, self._connection.pages(route("keys")))

    def create_key(self, role: Role, name: str = "") -> NewKey:
        """The secret, `key`, is shown this once. From then on the server asks every caller for a key."""
        key = NewKey(self._connection.call("POST", route("keys"), {"role": role, "name": name}))
        warn(key["warnings"])
        return key

    def revoke_key(self, id: str) -> None:
        self._connection.call("DELETE", route("keys", id), repeatable=True)

    def live(self) -> Record:
        return Record(self._connection.get("/health/live"))

    def ready(self) -> Record:
        """The server's workers. If it is still not ready after `retry_seconds`, the error says why."""
        return Record(self._connection.get("/health/ready"))

    def metrics(self) -> str:
        """The Prometheus metrics."""
        return self._connection.send("GET", "/metrics").text


def _training_request(uploads: Uploads, data: Data, request: dict[str, Any]) -> dict[str, Any]:
    request["dataset"] = uploads.id_of(data, **split_labels(request))
    for field in ("validation", "promote"):
        if isinstance(part := request.get(field), Mapping) and part.get("dataset") is not None:
            request[field] = {**part, "dataset": uploads.id_of(part["dataset"])}
    return {field: value for field, value in request.items() if value is not None}
