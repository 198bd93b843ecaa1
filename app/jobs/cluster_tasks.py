"""What runs on Dask workers. The scheduler imports this too, so the heavy libraries are imported on use."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import islice
from typing import Any

from distributed import Client, Future, KilledWorker, Worker, WorkerPlugin, as_completed, get_worker, worker_client

from app.errors import ServiceError, Unavailable
from app.jobs.pool import Failure
from app.jobs.run import Assignment, watching
from solver.threads import thread_limit

OUT_OF_MEMORY = Failure(
    "memory_limit",
    "Each Dask worker that ran the job died, as a worker does at its memory limit. "
    "Use fewer rows or features, or raise the workers' --memory-limit.",
)


class WarmUp(WorkerPlugin):
    """Loads the kernels on every worker, present or future, before it takes a task."""

    name = "svmd-warm-up"
    idempotent = True

    async def setup(self, worker: Worker) -> None:
        # A paused worker waits for memory that only the job's end frees, and the job waits for the worker.
        worker.memory_manager.memory_pause_fraction = False
        await asyncio.to_thread(_warm_up)


class ClusterSpread(ExitStack):
    """Runs `task(shared, item, watch)` for each item as a Dask task, and sends `shared` to the workers once."""

    def __init__(self, assignment: Assignment) -> None:
        super().__init__()
        self._assignment = assignment
        self._shared: object = None
        self._scattered: Future[Any] | None = None

    def __call__(
        self, task: Callable[..., Any], shared: object, items: Sequence[Any], progress: Callable[[float], None]
    ) -> list[Any]:
        """A task is handed out when a thread falls free, since their lengths differ and cannot be foreseen."""
        results: dict[int, Any] = {}
        waiting = iter(enumerate(items))
        with _blaming_the_cluster():
            running = as_completed(loop=self._client.loop)
            if self._scattered is None or shared is not self._shared:
                self._scattered = self._client.scatter(_Sealed(shared), broadcast=True, hash=False)
                self._shared = shared
        while len(results) < len(items):
            with _blaming_the_cluster():
                room = max(1, sum(self._client.nthreads().values())) - running.count()
                for place, item in islice(waiting, max(0, room)):
                    part = _Sealed((place, task, item))
                    running.add(self._client.submit(_perform_part, part, self._assignment, self._scattered, pure=False))
                outcome = next(running).result().content
            if isinstance(outcome, Exception):
                raise outcome
            results.update(outcome)
            progress(len(results) / len(items))
        return [results[place] for place in range(len(items))]

    @cached_property
    def _client(self) -> Client:
        """From here on the job holds none of its worker's threads, or a one-thread worker would wait on itself."""
        client: Client = self.enter_context(worker_client())
        return client


class _Sealed:
    """Keeps Dask from looking inside a value for tasks, and from logging it: it holds users' rows."""

    def __init__(self, content: Any) -> None:
        self.content = content


def perform_on_cluster(assignment: Assignment) -> Failure | None:
    from app.jobs import work

    with thread_limit(get_worker().state.nthreads), ClusterSpread(assignment) as spread:
        return work.perform(assignment, spread)


def _perform_part(part: _Sealed, assignment: Assignment, shared: _Sealed) -> _Sealed:
    """The task's own errors come back as values, which tells them apart from the cluster's."""
    place, task, item = part.content
    try:
        with thread_limit(1), watching(assignment, report=False) as watch:
            return _Sealed({place: task(shared.content, item, watch)})
    except Exception as error:
        return _Sealed(error)


@contextmanager
def _blaming_the_cluster() -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise ServiceError(OUT_OF_MEMORY.code, OUT_OF_MEMORY.detail) from error
    except (Exception, asyncio.CancelledError) as error:
        raise Unavailable("cluster_lost", "The Dask cluster lost a part of it.") from error


def _warm_up() -> None:
    from app.jobs import work

    work.warm_up()
