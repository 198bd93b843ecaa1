"""A worker's link to the job that it is running: progress goes out, and the order to stop comes in."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache

from app.errors import Unavailable
from app.store import Database, attempts
from app.store.attempts import Attempt, Superseded

CHECK_SECONDS = 0.1
REPORT_SECONDS = 0.3

_connect = cache(Database)


@dataclass(frozen=True, slots=True)
class Assignment:
    """All that a worker is told. It reads the rest from the database."""

    database_url: str = field(repr=False)
    attempt: Attempt

    @property
    def db(self) -> Database:
        return _connect(self.database_url)


class Watch:
    """Called with the share done, between blocks and from any thread. It raises once the job is to stop."""

    def __init__(self) -> None:
        self.fraction = 0.0
        self.superseded = False

    def __call__(self, fraction: float) -> None:
        if self.superseded:
            raise Superseded
        self.fraction = max(self.fraction, fraction)


@contextmanager
def watching(assignment: Assignment, report: bool = True) -> Iterator[Watch]:
    """A thread does the talking to the database, so that the solver never waits on it."""
    watch, done = Watch(), threading.Event()

    def follow() -> None:
        reported, reported_at = 0.0, 0.0
        while not done.wait(CHECK_SECONDS) and not watch.superseded:
            with suppress(Unavailable):
                watch.superseded = not attempts.still_current(assignment.db, [assignment.attempt])
                fraction = min(round(float(watch.fraction), 3), 0.999)
                if report and fraction > reported and time.monotonic() > reported_at + REPORT_SECONDS:
                    attempts.report_progress(assignment.db, assignment.attempt, fraction)
                    reported, reported_at = fraction, time.monotonic()

    threading.Thread(target=follow, name="svmd-watch", daemon=True).start()
    try:
        yield watch
    finally:
        done.set()
