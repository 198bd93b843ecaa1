"""Uploaded tables: their row chunks, and the profile that describes them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import Connection, select

from app.errors import Conflict, NotFound
from app.store import blobs
from app.store.database import Database, new_id, record
from app.store.paging import Page, newest_first
from app.store.schema import datasets, job_datasets


@dataclass(frozen=True, slots=True)
class Dataset:
    id: str
    name: str
    rows: int
    sha256: str
    profile: dict[str, Any]
    created_at: datetime
    blob_id: str


def add(
    db: Database, *, name: str, rows: int, sha256: str, profile: dict[str, Any], chunks: Iterable[bytes]
) -> Dataset:
    with blobs.staged(db, chunks) as blob_id, db.write() as connection:
        blobs.keep(connection, blob_id)
        insert = datasets.insert().values(
            id=new_id(), name=name, rows=rows, sha256=sha256, profile=profile, blob_id=blob_id, created_at=db.now
        )
        return record(Dataset, connection.execute(insert.returning(datasets)).one())


def get(db: Database, dataset_id: str) -> Dataset:
    with db.read() as connection:
        return find(connection, dataset_id)


def chunks(db: Database, dataset: Dataset) -> Iterator[bytes]:
    return blobs.read(db, dataset.blob_id)


def page(db: Database, limit: int, cursor: str | None = None) -> Page[Dataset]:
    with db.read() as connection:
        return newest_first(connection, select(datasets), datasets.c.serial, partial(record, Dataset), limit, cursor)


def delete(db: Database, dataset_id: str) -> None:
    with db.write() as connection:
        dataset = find(connection, dataset_id)
        if job_id := connection.scalar(select(job_datasets.c.job_id).filter_by(dataset_id=dataset_id).limit(1)):
            raise Conflict("dataset_in_use", f"Job {job_id} uses dataset {dataset_id}. Wait for it, or cancel it.")
        connection.execute(datasets.delete().filter_by(id=dataset_id))
        blobs.discard(connection, [dataset.blob_id])
    blobs.sweep(db)


def find(connection: Connection, dataset_id: str) -> Dataset:
    row = connection.execute(select(datasets).filter_by(id=dataset_id)).first()
    if row is None:
        raise NotFound("dataset_not_found", f"There is no dataset {dataset_id!r}. Upload it, or list the datasets.")
    return record(Dataset, row)
