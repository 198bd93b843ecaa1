"""Large values, committed chunk by chunk so that none holds the write lock for long.

A blob expires unless its owner keeps it, in the transaction that makes the owner. So a crash leaves only
what the next sweep removes.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import Connection, Select, select

from app.errors import NotFound, Unavailable
from app.store.database import Database, new_id
from app.store.schema import blobs, chunks

CHUNK_BYTES = 8 * 2**20
GRACE_SECONDS = 900  # the longest pause between two chunks of an unfinished blob
DISCARDED = 0


def split(content: bytes) -> Iterator[bytes]:
    return (content[start : start + CHUNK_BYTES] for start in range(0, len(content), CHUNK_BYTES))


@contextmanager
def staged(db: Database, pieces: Iterable[bytes]) -> Iterator[str]:
    """Write a blob and yield its id, to `keep`. It is removed if the writing or the block fails."""
    blob_id = new_id()
    unkept = blobs.update().where(blobs.c.id == blob_id, blobs.c.expires_at > DISCARDED)
    try:
        with db.write_bulk() as connection:
            connection.execute(blobs.insert().values(id=blob_id, chunks=0, expires_at=db.now + GRACE_SECONDS))
        for position, data in enumerate(pieces):
            with db.write_bulk() as connection:
                if not connection.execute(
                    unkept.values(chunks=position + 1, expires_at=db.now + GRACE_SECONDS)
                ).rowcount:
                    raise _expired()
                connection.execute(chunks.insert(), {"blob_id": blob_id, "position": position, "data": data})
        yield blob_id
    except BaseException:
        with suppress(Unavailable):
            with db.write() as connection:
                connection.execute(unkept.values(expires_at=DISCARDED))
            sweep(db)
        raise


def keep(connection: Connection, blob_id: str) -> None:
    kept = blobs.update().where(blobs.c.id == blob_id, blobs.c.expires_at > DISCARDED).values(expires_at=None)
    if not connection.execute(kept).rowcount:
        raise _expired()


def discard(connection: Connection, blob_ids: Iterable[str]) -> None:
    """Leave blobs to the next `sweep`."""
    for blob_id in blob_ids:
        connection.execute(blobs.update().where(blobs.c.id == blob_id).values(expires_at=DISCARDED))


def read(db: Database, blob_id: str) -> Iterator[bytes]:
    """The chunks as they were written. No connection is held between them."""
    return (read_chunk(db, blob_id, position) for position in range(count_chunks(db, blob_id)))


def count_chunks(db: Database, blob_id: str) -> int:
    return int(_read_one(db, select(blobs.c.chunks).filter_by(id=blob_id)))


def read_chunk(db: Database, blob_id: str, position: int) -> bytes:
    return bytes(_read_one(db, select(chunks.c.data).filter_by(blob_id=blob_id, position=position)))


def sweep(db: Database) -> None:
    """Free the space of discarded and abandoned blobs. What cannot be freed now is left to the next sweep."""
    with suppress(Unavailable):
        with db.read() as connection:
            expired = connection.execute(select(blobs.c.id, blobs.c.chunks).where(blobs.c.expires_at < db.now)).all()
        for blob_id, count in expired:
            _remove(db, blob_id, count)
        if expired:
            db.shrink()


def _read_one(db: Database, query: Select[Any]) -> Any:
    with db.read() as connection:
        value = connection.scalar(query)
    if value is None:
        raise NotFound("deleted", "The data was deleted while it was being read.")
    return value


def _remove(db: Database, blob_id: str, count: int) -> None:
    with db.write() as connection:
        still_expired = blobs.update().where(blobs.c.id == blob_id, blobs.c.expires_at < db.now)
        if not connection.execute(still_expired.values(expires_at=DISCARDED)).rowcount:
            return
    for position in reversed(range(1, count)):
        with db.write_bulk() as connection:
            connection.execute(chunks.delete().filter_by(blob_id=blob_id, position=position))
    with db.write() as connection:
        connection.execute(chunks.delete().filter_by(blob_id=blob_id))
        connection.execute(blobs.delete().filter_by(id=blob_id))


def _expired() -> Unavailable:
    return Unavailable("write_expired", "Storing the data stalled for so long that it was abandoned. Try again.")
