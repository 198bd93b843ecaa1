"""Jobs: started once, followed, cancelled, and their results fetched."""

import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, Literal, Self

from svmd import files
from svmd.connection import Connection, route
from svmd.errors import JobFailed, SvmdError
from svmd.progress import progress_bar
from svmd.records import Handle

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]

POLL_SECONDS = 0.3  # The server answers sooner if the job ends sooner.
_DOING = {"train": "Training", "evaluate": "Evaluating", "batch": "Scoring with"}


class Job(Handle):
    id: str
    kind: Literal["train", "evaluate", "batch"]
    state: State
    progress: float
    name: str
    model: str | None
    error: dict[str, str] | None
    result: dict[str, Any] | None
    created_at: str

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.kind} {self.name!r}, {self.state}>"

    @property
    def finished(self) -> bool:
        return self.state not in ("queued", "running")

    def refresh(self, wait: float = 0) -> Self:
        self.update(self._connection.get(route("jobs", self.id), wait=wait))
        return self

    def wait(self, timeout: float | None = None, progress: bool = True) -> Self:
        """Raises `JobFailed` unless the job succeeds. After a `TimeoutError` it is still running."""
        began = time.monotonic()
        if not self.finished and not self.refresh(POLL_SECONDS).finished:
            with progress_bar(f"{_DOING[self.kind]} {self.name}") if progress else nullcontext() as show:
                while not self.finished:
                    if timeout is not None and time.monotonic() - began > timeout:
                        raise TimeoutError(f"Job {self.id} is still {self.state} after {timeout:g} seconds.")
                    if show:
                        show(self.state, self.progress)
                    self.refresh(POLL_SECONDS)
        if self.state != "succeeded":
            error = self.error or {"code": self.state, "detail": f"Job {self.id} was {self.state}."}
            raise JobFailed(error["code"], error["detail"])
        return self

    def cancel(self) -> Self:
        """A job that has already ended stays as it ended."""
        self.update(self._connection.call("POST", route("jobs", self.id, "cancel"), repeatable=True))
        return self

    def delete(self) -> None:
        """Forget a job that has ended, and free the space of its result."""
        self._connection.call("DELETE", route("jobs", self.id))

    def stream(self, format: str | None = None) -> Iterator[bytes]:
        """The result in pieces: a batch job's rows as `csv` or `parquet`, or another job's JSON."""
        return self._connection.download(route("jobs", self.id, "result"), format=format)

    def download(self, path: files.Destination, format: str | None = None) -> Path:
        """Save the result. By default the suffix of `path` gives its format."""
        return files.save(self.stream(format or files.format_of(path, files.RESULT_SUFFIXES)), path)


def start(connection: Connection, path: str, request: Mapping[str, Any], wait: bool, progress: bool) -> Job:
    """The idempotency key makes the request safe to repeat. An interrupt cancels the job."""
    headers = {"Idempotency-Key": uuid.uuid4().hex}

    def submit() -> Job:
        return Job(connection, connection.call("POST", path, request, headers=headers, repeatable=True))

    job = None
    try:
        job = submit()
        return job.wait(progress=progress) if wait else job
    except KeyboardInterrupt as interrupt:
        with suppress(SvmdError):
            # If the interrupt came before the reply, the repeated request tells which job was made.
            job = (job or submit()).cancel()
            interrupt.add_note(f"Job {job.id} is {job.state}." if job.state != "cancelled" else "The job is cancelled.")
        raise
