"""One run of a job. It is claimed atomically, holds a lease, and can write only while the job is still its own."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, select, tuple_

from app.errors import Conflict
from app.store import aliases, blobs, versions
from app.store.database import Database
from app.store.jobs import finish
from app.store.schema import jobs


class Attempt(NamedTuple):
    job_id: str
    number: int


class Superseded(Exception):
    """The job was cancelled, failed by a limit, or given to another attempt."""


@dataclass(frozen=True, slots=True)
class Verdict:
    """Whether a new version has earned an alias, and against which version (None when the alias was free)."""

    alias: str
    promoted: bool
    detail: str
    holder: int | None = None
    metric: str | None = None
    score: float | None = None
    holder_score: float | None = None


def claim(db: Database, lease_seconds: float) -> Attempt | None:
    """Start the job that has waited longest."""
    oldest = select(jobs.c.serial).filter_by(state="queued").order_by(jobs.c.serial).limit(1)
    with db.read() as connection:
        if connection.scalar(oldest) is None:
            return None  # an idle server takes no lock
    start = jobs.update().where(jobs.c.serial == oldest.correlate(None).scalar_subquery())
    start = start.values(
        state="running", attempt=jobs.c.attempt + 1, started_at=db.now, lease_ends_at=db.now + lease_seconds
    )
    with db.write() as connection:
        row = connection.execute(start.returning(jobs.c.id, jobs.c.attempt)).first()
    return None if row is None else Attempt(*row)


def renew(db: Database, attempts: Collection[Attempt], lease_seconds: float) -> None:
    with db.write() as connection:
        connection.execute(jobs.update().where(_current(attempts)).values(lease_ends_at=db.now + lease_seconds))


def still_current(db: Database, attempts: Collection[Attempt]) -> set[Attempt]:
    with db.read() as connection:
        return _select(connection, _current(attempts))


def report_progress(db: Database, attempt: Attempt, fraction: float) -> None:
    with db.write() as connection:
        connection.execute(
            jobs.update().where(_current([attempt]), jobs.c.progress < fraction).values(progress=fraction)
        )


def succeed(db: Database, attempt: Attempt, result: dict[str, Any]) -> None:
    with _owning(db, attempt) as connection:
        finish(db, connection, attempt.job_id, "succeeded", progress=1, result=result)


def succeed_with_rows(db: Database, attempt: Attempt, chunks: Iterable[bytes], result: dict[str, Any]) -> None:
    """`result` is read after the last chunk, so it may be filled in as they are made."""
    with blobs.staged(db, chunks) as blob_id, _owning(db, attempt) as connection:
        blobs.keep(connection, blob_id)
        finish(db, connection, attempt.job_id, "succeeded", progress=1, result=result, blob_id=blob_id)


def succeed_with_model(
    db: Database,
    attempt: Attempt,
    name: str,
    content: bytes,
    card: dict[str, Any],
    dataset_sha256: str,
    verdict: Verdict | None = None,
) -> None:
    """The version, the alias and the job's success are one transaction, so no retry makes a second version."""
    with blobs.staged(db, blobs.split(content)) as blob_id, _owning(db, attempt) as connection:
        version = versions.publish(db, connection, name, blob_id, card, attempt.job_id, dataset_sha256)
        if verdict and verdict.promoted:
            try:
                aliases.point(db, connection, version, verdict.alias, expected_version=verdict.holder or 0)
            except Conflict as refusal:
                verdict = replace(verdict, promoted=False, detail=refusal.detail)
        result = {"model": version.ref, "promotion": verdict and asdict(verdict)}
        finish(db, connection, attempt.job_id, "succeeded", progress=1, version=version.version, result=result)


def fail(db: Database, attempt: Attempt, code: str, detail: str) -> None:
    with suppress(Superseded), _owning(db, attempt) as connection:
        finish(db, connection, attempt.job_id, "failed", error={"code": code, "detail": detail})


def interrupt(db: Database, attempt: Attempt, cause: str, max_attempts: int) -> None:
    """Queue the job again, or fail it if this has happened too often."""
    with suppress(Superseded), _owning(db, attempt) as connection:
        _interrupt(db, connection, attempt, cause, max_attempts)


def hand_back(db: Database, attempts: Collection[Attempt]) -> None:
    """Queue jobs again at a shutdown, which is no fault of theirs and is not counted."""
    with db.write() as connection:
        connection.execute(jobs.update().where(_current(attempts)).values(state="queued", progress=0))


def take_over_expired(db: Database, max_attempts: int) -> None:
    expired = (jobs.c.state == "running") & (jobs.c.lease_ends_at < db.now)
    with db.read() as connection:
        if not _select(connection, expired):
            return
    with db.write() as connection:
        for attempt in _select(connection, expired):
            _interrupt(db, connection, attempt, "Its server stopped or lost the database.", max_attempts)


def _interrupt(db: Database, connection: Connection, attempt: Attempt, cause: str, max_attempts: int) -> None:
    requeue = jobs.update().filter_by(id=attempt.job_id)
    requeue = requeue.values(state="queued", progress=0, interruptions=jobs.c.interruptions + 1)
    if connection.execute(requeue.returning(jobs.c.interruptions)).scalar_one() >= max_attempts:
        detail = f"The job was interrupted in each of its {max_attempts} attempts. The last time: {cause}"
        finish(db, connection, attempt.job_id, "failed", error={"code": "interrupted", "detail": detail})


@contextmanager
def _owning(db: Database, attempt: Attempt) -> Iterator[Connection]:
    with db.write() as connection:
        if not _select(connection, _current([attempt])):
            raise Superseded
        yield connection


def _current(attempts: Collection[Attempt]) -> ColumnElement[bool]:
    return (jobs.c.state == "running") & tuple_(jobs.c.id, jobs.c.attempt).in_(list(attempts))


def _select(connection: Connection, condition: ColumnElement[bool]) -> set[Attempt]:
    return {Attempt(*row) for row in connection.execute(select(jobs.c.id, jobs.c.attempt).where(condition))}
