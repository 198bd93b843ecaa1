"""Dask workers as the pool. `cluster_tasks` is what runs on them."""

import logging
import threading
from collections.abc import Callable

from distributed import Client, Future, KilledWorker

from app.jobs.cluster_tasks import OUT_OF_MEMORY, WarmUp, perform_on_cluster
from app.jobs.pool import Failure
from app.jobs.run import Assignment
from app.store.attempts import Attempt

log = logging.getLogger(__name__)

CONNECT_SECONDS = 5
SURVEY_SECONDS = 0.5
JOBS_PER_WORKER = 2  # a job that waits on its sub-tasks leaves room for another


class DaskPool:
    def __init__(self, database_url: str, address: str, wake: Callable[[], None]) -> None:
        self._tasks: dict[str, int] = {}  # how many each warm worker has
        self._database_url = database_url
        self._address = address
        self._wake = wake
        self._client: Client | None = None
        self._futures: dict[Attempt, Future[Failure | None] | None] = {}
        self._closed = threading.Event()
        self._connector = threading.Thread(target=self._stay_connected, name="svmd-dask", daemon=True)
        self._connector.start()

    @property
    def workers(self) -> int:
        return len(self._tasks)

    def has_room(self) -> bool:
        return len(self._futures) < JOBS_PER_WORKER * self.workers

    def start(self, attempt: Attempt) -> None:
        assert self._client
        self._futures[attempt] = None
        try:
            assignment = Assignment(self._database_url, attempt)
            future = self._client.submit(
                perform_on_cluster,
                assignment,
                key=f"job-{attempt.job_id}-{attempt.number}",
                workers=self._least_busy(),
                allow_other_workers=True,
            )
        except Exception as error:
            log.warning("Dask did not take a job: %r", error)
        else:
            self._futures[attempt] = future
            future.add_done_callback(lambda _: self._wake())

    def abandon(self, attempt: Attempt) -> None:
        """Dask cannot kill a task. The task sees for itself, between blocks, that its job has moved on."""

    def collect(self) -> dict[Attempt, Failure | None]:
        ended = [attempt for attempt, future in self._futures.items() if future is None or future.done()]
        return {attempt: _outcome(self._futures.pop(attempt)) for attempt in ended}

    def close(self) -> None:
        self._closed.set()
        self._connector.join(CONNECT_SECONDS)

    def _least_busy(self) -> str:
        """To Dask a worker with a job looks idle, since the job holds no thread."""
        tasks = self._tasks
        worker = min(tasks, key=tasks.__getitem__)
        tasks[worker] += 1
        return worker

    def _stay_connected(self) -> None:
        while not self._closed.is_set():
            try:
                with Client(self._address, timeout=CONNECT_SECONDS, set_as_default=False, name="svmd") as self._client:
                    self._survey(self._client)
            except Exception as error:
                log.warning("The Dask scheduler at %s cannot be reached: %r", self._address, error)
            self._closed.wait(SURVEY_SECONDS)

    def _survey(self, client: Client) -> None:
        """Follow the workers for as long as this is the scheduler that was told to warm them."""
        try:
            scheduler = client.scheduler_info()["id"]
            client.register_plugin(WarmUp())
            while client.status == "running" and (info := client.scheduler_info(n_workers=-1))["id"] == scheduler:
                warm = {address for address, worker in info["workers"].items() if worker["status"] == "running"}
                self._tasks = {address: len(keys) for address, keys in client.processing().items() if address in warm}
                if self._closed.wait(SURVEY_SECONDS):
                    return
        finally:
            self._tasks = {}


def _outcome(future: "Future[Failure | None] | None") -> Failure | None:
    try:
        if future is not None:
            return future.result(CONNECT_SECONDS)
    except KilledWorker:
        return OUT_OF_MEMORY
    except BaseException as error:  # a lost scheduler cancels its futures, and that is no Exception
        log.warning("Dask lost a job: %r", error)
    return Failure.interruption("The Dask cluster lost it.")
