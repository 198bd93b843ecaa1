"""The job table, as callers see it. `attempts` holds the side that runs the jobs."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, Literal

from sqlalchemy import Connection, func, select

from app.errors import Busy, Conflict, NotFound
from app.store import blobs, datasets
from app.store.database import Database, new_id, record
from app.store.paging import Page, newest_first
from app.store.schema import job_datasets, jobs

Kind = Literal["train", "evaluate", "batch"]
State = Literal["queued", "running", "succeeded", "failed", "cancelled"]


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    kind: Kind
    state: State
    progress: float
    name: str
    version: int | None  # the version that it uses, or for training the one that it made
    request: dict[str, Any]
    result: dict[str, Any] | None
    error: dict[str, str] | None  # code and detail
    attempt: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    blob_id: str | None

    @property
    def model(self) -> str | None:
        return None if self.version is None else f"{self.name}@{self.version}"

    @property
    def finished(self) -> bool:
        return self.state not in ("queued", "running")


@dataclass(frozen=True, slots=True)
class Idempotency:
    """A caller's key, and the digest of what was sent with it."""

    key: str
    fingerprint: str

    @classmethod
    def of(cls, key: str, *request: object) -> "Idempotency":
        """`request` is the JSON that identifies the call as it was made: its path and body."""
        return cls(_digest(key), _digest(request))


def submit(
    db: Database,
    kind: Kind,
    name: str,
    version: int | None,
    request: dict[str, Any],
    dataset_ids: Collection[str],
    max_queued: int,
    idempotency: Idempotency | None = None,
) -> Job:
    with db.write() as connection:
        if idempotency and (earlier := _earlier(connection, idempotency)):
            return earlier
        for dataset_id in dataset_ids:
            datasets.find(connection, dataset_id)
        if connection.execute(select(func.count()).where(jobs.c.state == "queued")).scalar_one() >= max_queued:
            raise Busy("queue_full", f"The queue is full, with {max_queued} waiting jobs. Try again shortly.")
        insert = jobs.insert().values(
            id=new_id(),
            kind=kind,
            name=name,
            version=version,
            request=request,
            state="queued",
            progress=0,
            attempt=0,
            interruptions=0,
            idempotency_key=idempotency and idempotency.key,
            fingerprint=idempotency and idempotency.fingerprint,
            created_at=db.now,
        )
        job = record(Job, connection.execute(insert.returning(jobs)).one())
        for dataset_id in set(dataset_ids):
            connection.execute(job_datasets.insert().values(job_id=job.id, dataset_id=dataset_id))
        return job


def earlier(db: Database, idempotency: Idempotency) -> Job | None:
    """The job that this very call has already started."""
    with db.read() as connection:
        return _earlier(connection, idempotency)


def get(db: Database, job_id: str) -> Job:
    with db.read() as connection:
        return _find(connection, job_id)


def page(
    db: Database, limit: int, cursor: str | None = None, state: State | None = None, name: str | None = None
) -> Page[Job]:
    filters = {column: value for column, value in {"state": state, "name": name}.items() if value is not None}
    with db.read() as connection:
        query = select(jobs).filter_by(**filters)
        return newest_first(connection, query, jobs.c.serial, partial(record, Job), limit, cursor)


def counts(db: Database) -> dict[tuple[Kind, State], int]:
    with db.read() as connection:
        rows = connection.execute(select(jobs.c.kind, jobs.c.state, func.count()).group_by(jobs.c.kind, jobs.c.state))
        return {(kind, state): count for kind, state, count in rows}


def cancel(db: Database, job_id: str) -> Job:
    """A job that has already ended stays as it ended."""
    with db.write() as connection:
        if not _find(connection, job_id).finished:
            finish(db, connection, job_id, "cancelled")
        return _find(connection, job_id)


def delete(db: Database, job_id: str) -> None:
    """Forget a finished job, and free the space of its result."""
    with db.write() as connection:
        job = _find(connection, job_id)
        if not job.finished:
            raise Conflict("job_not_finished", f"Job {job_id} is {job.state}. Wait for it, or cancel it.")
        connection.execute(jobs.delete().filter_by(id=job_id))
        blobs.discard(connection, [job.blob_id] if job.blob_id else [])
    blobs.sweep(db)


def finish(db: Database, connection: Connection, job_id: str, state: State, **columns: Any) -> None:
    connection.execute(jobs.update().filter_by(id=job_id).values(state=state, finished_at=db.now, **columns))
    connection.execute(job_datasets.delete().filter_by(job_id=job_id))


def _find(connection: Connection, job_id: str) -> Job:
    row = connection.execute(select(jobs).filter_by(id=job_id)).first()
    if row is None:
        raise NotFound("job_not_found", f"There is no job {job_id!r}. List the jobs.")
    return record(Job, row)


def _earlier(connection: Connection, idempotency: Idempotency) -> Job | None:
    row = connection.execute(select(jobs).filter_by(idempotency_key=idempotency.key)).first()
    if row is not None and row.fingerprint != idempotency.fingerprint:
        raise Conflict(
            "idempotency_key_reused",
            f"This Idempotency-Key started job {row.id} with another request. Use a new key for a new request.",
        )
    return None if row is None else record(Job, row)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
