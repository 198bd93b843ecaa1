"""Worker processes on this machine, each started ahead of need. `worker` is the other end of their pipes."""

import json
import logging
import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from app.jobs.pool import Failure
from app.settings import MB
from app.store.attempts import Attempt

log = logging.getLogger(__name__)

STOP_GRACE = 0.5  # seconds that an abandoned attempt gets to stop by itself, which keeps its worker warm
RESTART_PAUSE = 1.0
MAX_IDLE_GROWTH = 500 * MB
CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")


class Worker:
    def __init__(self, database_url: str, wake: Callable[[], None]) -> None:
        self.attempt: Attempt | None = None
        self.kill_at = math.inf
        self.warm_memory: int | None = None
        self.reports: list[Failure | None] = []
        # The worker imports what this process imports, and not an app.py in the working folder (-P).
        search_path = os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "app.jobs.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": search_path, "SVMD_DATABASE_URL": database_url},
            bufsize=0,
        )
        self._listener = threading.Thread(target=self._listen, args=(wake,), name="svmd-worker-pipe", daemon=True)
        self._listener.start()

    @property
    def warm(self) -> bool:
        return self.warm_memory is not None

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def memory(self) -> int:
        try:
            return int(psutil.Process(self._process.pid).memory_info().rss)
        except psutil.NoSuchProcess:
            return 0

    def send(self, attempt: Attempt) -> None:
        assert self._process.stdin
        self.attempt = attempt
        with suppress(OSError):  # it has just died, and `collect` will say so
            self._process.stdin.write(json.dumps(attempt).encode() + b"\n")

    def kill(self) -> None:
        self._process.kill()
        self._listener.join()
        self._process.communicate()

    def _listen(self, wake: Callable[[], None]) -> None:
        assert self._process.stdout
        for line in self._process.stdout:
            message = json.loads(line)
            if message == "warm":
                self.warm_memory = self.memory()
            else:
                self.reports.append(message and Failure(*message))
            wake()
        wake()


class LocalPool:
    def __init__(self, database_url: str, size: int, memory_mb: int | None, wake: Callable[[], None]) -> None:
        self._spawn = partial(Worker, database_url, wake)
        self._size = size
        self._memory_limit = memory_mb * MB if memory_mb else _memory_at_hand() * 3 // 4
        self._workers: list[Worker] = []
        self._next_spawn = 0.0

    @property
    def workers(self) -> int:
        return sum(worker.warm for worker in self._workers)

    def has_room(self) -> bool:
        return bool(self._idle())

    def start(self, attempt: Attempt) -> None:
        self._idle()[0].send(attempt)

    def abandon(self, attempt: Attempt) -> None:
        for worker in self._workers:
            if worker.attempt == attempt:
                worker.kill_at = min(worker.kill_at, time.monotonic() + STOP_GRACE)

    def collect(self) -> dict[Attempt, Failure | None]:
        ended = {}
        for worker in list(self._workers):
            if worker.attempt and worker.reports:
                ended[worker.attempt] = worker.reports.pop()
                worker.attempt, worker.kill_at = None, math.inf
            elif failure := self._reason_to_replace(worker):
                self._workers = [other for other in self._workers if other is not worker]
                worker.kill()
                if worker.attempt:
                    ended[worker.attempt] = failure
        # One at a time, so that the first is warm sooner.
        if self.workers == len(self._workers) < self._size and time.monotonic() > self._next_spawn:
            self._next_spawn = time.monotonic() + RESTART_PAUSE
            try:
                self._workers.append(self._spawn())
            except OSError as error:
                log.error("A worker could not be started: %s", error)
        return ended

    def close(self) -> None:
        while self._workers:
            self._workers.pop().kill()

    def _idle(self) -> list[Worker]:
        return [worker for worker in self._workers if worker.warm and worker.attempt is None]

    def _reason_to_replace(self, worker: Worker) -> Failure | None:
        if (code := worker.exit_code) is not None:
            log.warning("A worker ended with code %s.", code)
            return Failure.interruption(f"Its worker ended with code {code}, perhaps for lack of memory.")
        if time.monotonic() > worker.kill_at:
            return Failure.interruption("It was stopped.")
        if worker.attempt and worker.memory() > self._memory_limit:
            return Failure(
                "memory_limit",
                f"The job passed its memory limit of {self._memory_limit // MB} MB. "
                "Use fewer rows or features, or raise SVMD_JOB_MEMORY_MB.",
            )
        if not worker.attempt and worker.warm_memory and worker.memory() > worker.warm_memory + MAX_IDLE_GROWTH:
            return Failure.interruption("Its worker held on to memory that the next job would be charged for.")
        return None


def _memory_at_hand() -> int:
    total = int(psutil.virtual_memory().total)
    with suppress(OSError, ValueError):  # no container, or one without a limit
        return min(total, int(CONTAINER_MEMORY.read_text()))
    return total
