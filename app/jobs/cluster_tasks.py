"""What runs on Dask workers. The scheduler imports this too, so the heavy libraries are imported on use."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

from distributed import Future, Worker, WorkerPlugin, get_worker, worker_client

from app.errors import Unavailable
from app.jobs.pool import Failure
from app.jobs.run import Assignment, watching
from solver.threads import thread_limit


class WarmUp(WorkerPlugin):
    """Loads the kernels on every worker, present or future, before it takes a task."""

    name = "svmd-warm-up"
    idempotent = True

    async def setup(self, worker: Worker) -> None:
        await asyncio.to_thread(_warm_up)


class ClusterSpread:
    """Runs `task(shared, item, watch)` for each item as a Dask task, and sends `shared` to the workers once."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._shared: object = None
        self._scattered: Future[Any] | None = None

    def __call__(self, task: Callable[..., Any], shared: object, items: Iterable[Any]) -> list[Any]:
        # worker_client gives up this task's thread while it waits, or a one-thread worker would wait on itself.
        with worker_client() as client:
            try:
                if self._scattered is None or shared is not self._shared:
                    self._shared, self._scattered = shared, client.scatter(_Sealed(shared), broadcast=True, hash=False)
                parts = [_Sealed((task, item)) for item in items]
                outcomes = client.gather(
                    client.map(_perform_part, parts, assignment=self._assignment, shared=self._scattered, pure=False)
                )
            except BaseException as error:  # a lost worker can cancel futures, and that is no Exception
                raise Unavailable("cluster_lost", "The Dask cluster lost a part of it.") from error
        for outcome in outcomes:
            if isinstance(outcome.content, Exception):
                raise outcome.content
        return [outcome.content for outcome in outcomes]


class _Sealed:
    """Keeps Dask from looking inside a value for tasks, and from logging it: it holds users' rows."""

    def __init__(self, content: Any) -> None:
        self.content = content


def perform_on_cluster(assignment: Assignment) -> Failure | None:
    from app.jobs import work

    with thread_limit(get_worker().state.nthreads):
        return work.perform(assignment, ClusterSpread(assignment))


def _perform_part(part: _Sealed, assignment: Assignment, shared: _Sealed) -> _Sealed:
    """The task's own errors come back as values, which tells them apart from the cluster's."""
    task, item = part.content
    try:
        with thread_limit(1), watching(assignment, report=False) as watch:
            return _Sealed(task(shared.content, item, watch))
    except Exception as error:
        return _Sealed(error)


def _warm_up() -> None:
    from app.jobs import work

    work.warm_up()
