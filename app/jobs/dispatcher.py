"""Moves jobs from the job table to a pool. Every API process runs one, and they agree through the table alone."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from app.errors import Unavailable
from app.jobs.local import LocalPool
from app.jobs.pool import Failure, Pool
from app.settings import Settings
from app.store import Database, attempts, blobs, jobs
from app.store.attempts import Attempt
from app.store.jobs import Idempotency, Job

if TYPE_CHECKING:  # importing it loads NumPy, which would delay the start of the first worker
    from app.jobs.requests import JobRequest

log = logging.getLogger(__name__)

# Events wake the dispatcher and the waiters. Polling only catches what other processes do.
POLL_SECONDS = 0.1
OUTAGE_PAUSE = 0.5
SWEEP_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Health:
    ready: bool
    workers: int
    running: int


class Dispatcher:
    def __init__(self, db: Database, settings: Settings, processes: int = 1) -> None:
        """`processes` is how many API processes share the server's workers."""
        self._db = db
        self._settings = settings
        self._wake = threading.Event()
        self._pool = self._make_pool(math.ceil(settings.job_workers / processes))
        self._deadlines: dict[Attempt, float] = {}  # of the attempts that are in the pool
        self._unrecorded: dict[Attempt, Failure] = {}
        self._waiters: dict[Callable[[], object], str] = {}
        self._renew_at = 0.0
        self._drained_at = math.inf
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="svmd-dispatcher", daemon=True)
        self._sweeper = threading.Thread(target=self._sweep, name="svmd-sweeper", daemon=True)

    def start(self) -> None:
        self._thread.start()
        self._sweeper.start()

    def drain(self) -> None:
        """Start no more jobs. Those still running after `drain_seconds` go back to the queue."""
        self._drained_at = min(self._drained_at, time.monotonic() + self._settings.drain_seconds)
        self._wake.set()

    def stop(self) -> None:
        self.drain()
        self._thread.join()
        self._sweeper.join()

    def health(self) -> Health:
        workers = self._pool.workers
        ready = self._thread.is_alive() and not self._draining and (workers > 0 or self._settings.job_workers == 0)
        return Health(ready, workers, len(self._deadlines))

    def submit(
        self, name: str, version: int | None, request: "JobRequest", idempotency: Idempotency | None = None
    ) -> Job:
        body = request.model_dump(mode="json", exclude_unset=True)
        limit = self._settings.max_queued_jobs
        job = jobs.submit(self._db, request.kind, name, version, body, request.datasets, limit, idempotency)
        self._wake.set()
        return job

    def cancel(self, job_id: str) -> Job:
        job = jobs.cancel(self._db, job_id)
        self._wake.set()
        self._notify(job_id)
        return job

    async def wait(self, job_id: str, seconds: float) -> Job:
        """The job as soon as it ends, or as it is when the time is up or the server stops."""
        deadline = time.monotonic() + seconds
        changed = asyncio.Event()
        notify = partial(asyncio.get_running_loop().call_soon_threadsafe, changed.set)
        self._waiters[notify] = job_id
        try:
            while True:
                changed.clear()
                job = await asyncio.to_thread(jobs.get, self._db, job_id)
                left = deadline - time.monotonic()
                if job.finished or left <= 0 or self._stopped.is_set():
                    return job
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), min(left, 2 * POLL_SECONDS))
        finally:
            del self._waiters[notify]

    @property
    def _draining(self) -> bool:
        return self._drained_at < math.inf

    def _make_pool(self, size: int) -> Pool:
        if self._settings.dask_scheduler and size:
            from app.jobs.cluster import DaskPool

            return DaskPool(self._db.url, self._settings.dask_scheduler, self._wake.set)
        return LocalPool(self._db.url, size, self._settings.job_memory_mb, self._wake.set)

    def _run(self) -> None:
        while not self._draining or (self._deadlines and time.monotonic() < self._drained_at):
            self._wake.clear()
            try:
                self._supervise()
                self._record_failures()
                self._keep_leases()
                self._start_queued()
            except Exception as error:
                if not isinstance(error, Unavailable):
                    log.exception("The dispatcher met an unexpected error, and carries on.")
                time.sleep(OUTAGE_PAUSE)
            self._wake.wait(POLL_SECONDS)
        self._pool.close()
        with suppress(Unavailable):  # their leases run out instead
            self._record_failures()
            if self._deadlines:
                attempts.hand_back(self._db, self._deadlines)
        self._stopped.set()

    def _supervise(self) -> None:
        for attempt, failure in self._pool.collect().items():
            del self._deadlines[attempt]
            if failure:
                self._unrecorded.setdefault(attempt, failure)
            else:
                self._notify(attempt.job_id)
        for attempt, deadline in self._deadlines.items():
            if time.monotonic() > deadline:
                self._pool.abandon(attempt)
                self._deadlines[attempt] = math.inf
                self._unrecorded[attempt] = Failure(
                    "time_limit",
                    f"The job passed its time limit of {self._settings.job_time_limit:g} seconds. "
                    "Use fewer rows or a smaller search, or raise SVMD_JOB_TIME_LIMIT.",
                )

    def _record_failures(self) -> None:
        for attempt, failure in list(self._unrecorded.items()):
            if failure.retry:
                attempts.interrupt(self._db, attempt, failure.detail, self._settings.job_attempts)
            else:
                attempts.fail(self._db, attempt, failure.code, failure.detail)
            # Not the detail, which may quote a cell.
            level = logging.ERROR if failure.trace else logging.INFO
            log.log(level, "Job %s, attempt %d, ended with %s.%s", *attempt, failure.code, failure.trace)
            del self._unrecorded[attempt]
            self._notify(attempt.job_id)

    def _keep_leases(self) -> None:
        current = attempts.still_current(self._db, self._deadlines) if self._deadlines else set()
        for attempt in self._deadlines.keys() - current:
            self._pool.abandon(attempt)
        if time.monotonic() > self._renew_at:
            lease = self._settings.job_lease_seconds
            if current:  # first, so that after an outage this server does not take over from itself
                attempts.renew(self._db, current, lease)
            attempts.take_over_expired(self._db, self._settings.job_attempts)
            self._renew_at = time.monotonic() + lease / 10

    def _start_queued(self) -> None:
        while not self._draining and self._pool.has_room():
            attempt = attempts.claim(self._db, self._settings.job_lease_seconds)
            if attempt is None:
                return
            self._pool.start(attempt)
            log.info("Job %s, attempt %d, has started.", *attempt)
            self._deadlines[attempt] = time.monotonic() + self._settings.job_time_limit

    def _notify(self, job_id: str) -> None:
        for notify, awaited in self._waiters.copy().items():
            if awaited == job_id:
                notify()

    def _sweep(self) -> None:
        blobs.sweep(self._db)
        while not self._stopped.wait(SWEEP_SECONDS):
            blobs.sweep(self._db)
