"""What runs on Dask workers. The scheduler imports this too, so the heavy libraries are imported on use."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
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


class _Sealed:
    """Keeps Dask from looking inside a value for tasks, and from logging it: it holds users' rows."""

    def __init__(self, content: Any) -> None:
        self.content = content


class ClusterSpread:
    """Runs `task(shared, item, watch)` for each item as a Dask task, and sends `shared` to the workers once."""

    def __init__(self, client: Client, assignment: Assignment) -> None:
        self._client = client
        self._assignment = assignment
        self._shared: object = None
        self._scattered: Future[_Sealed] | None = None

    def __call__(
        self, task: Callable[..., Any], shared: object, items: Sequence[Any], progress: Callable[[float], None]
    ) -> list[Any]:
        """Each task goes to a thread that is free. Dask would place it by past lengths, which say little here."""
        results: dict[int, Any] = {}
        waiting = iter(enumerate(items))
        running: dict[Future[_Sealed], str] = {}
        finished = as_completed(loop=self._client.loop)
        while len(results) < len(items):
            with _blaming_the_cluster():
                for worker, (place, item) in zip(self._free_threads(running.values()), waiting, strict=False):
                    future = self._submit(_Sealed((place, task, item)), shared, worker)
                    running[future] = worker
                    finished.add(future)
                future = next(finished)
                del running[future]
                outcome = future.result().content
            if isinstance(outcome, Exception):
                raise outcome
            results.update(outcome)
            progress(len(results) / len(items))
        return [results[place] for place in range(len(items))]

    def _free_threads(self, taken: Iterable[str]) -> Iterator[str]:
        """A worker's address for each."""
        return (Counter(self._client.nthreads()) - Counter(taken)).elements()

    def _submit(self, part: _Sealed, shared: object, worker: str) -> "Future[_Sealed]":
        if self._scattered is None or shared is not self._shared:
            self._shared, self._scattered = shared, self._client.scatter(_Sealed(shared), broadcast=True, hash=False)
        arguments = part, self._assignment, self._scattered
        return self._client.submit(_perform_part, *arguments, pure=False, workers=[worker], allow_other_workers=True)


def perform_on_cluster(assignment: Assignment) -> Failure | None:
    from app.jobs import work

    # worker_client gives this task's thread back, or a one-thread worker would wait on itself.
    with thread_limit(get_worker().state.nthreads), worker_client() as client:
        return work.perform(assignment, ClusterSpread(client, assignment))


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
