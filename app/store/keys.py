"""API keys. Only a digest is stored; a key is 256 random bits, so a fast hash is enough."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Literal

from sqlalchemy import Connection, exists, func, select

from app.errors import NotFound
from app.store.database import Database, announce_change, new_id, record
from app.store.paging import Page, newest_first
from app.store.schema import keys

Role = Literal["predict", "train", "admin"]


@dataclass(frozen=True, slots=True)
class Key:
    id: str
    name: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create(db: Database, name: str, role: Role) -> tuple[Key, str]:
    """The key's record, and its secret, which cannot be had again."""
    with db.write() as connection:
        return _insert(db, connection, name, role)


def create_first(db: Database) -> str | None:
    """The secret of a new admin key, unless a key is in force. Of processes that race, one gets it."""
    with db.write() as connection:
        if connection.scalar(select(exists().where(keys.c.revoked_at.is_(None)))):
            return None
        return _insert(db, connection, "first admin key", "admin")[1]


def by_digest(db: Database) -> dict[str, Key]:
    """Every key, revoked ones too: revoking the last key must not open the service."""
    with db.read() as connection:
        return {row.digest: record(Key, row) for row in connection.execute(select(keys))}


def page(db: Database, limit: int, cursor: str | None = None) -> Page[Key]:
    with db.read() as connection:
        return newest_first(connection, select(keys), keys.c.serial, partial(record, Key), limit, cursor)


def revoke(db: Database, key_id: str) -> Key:
    with db.write() as connection:
        update = keys.update().filter_by(id=key_id).values(revoked_at=func.coalesce(keys.c.revoked_at, db.now))
        row = connection.execute(update.returning(keys)).first()
        if row is None:
            raise NotFound("key_not_found", f"There is no key with the id {key_id!r}. List the keys.")
        announce_change(connection)
        return record(Key, row)


def _insert(db: Database, connection: Connection, name: str, role: Role) -> tuple[Key, str]:
    secret = f"svmd_{secrets.token_urlsafe(32)}"
    insert = keys.insert().values(id=new_id(), name=name, role=role, digest=digest(secret), created_at=db.now)
    announce_change(connection)
    return record(Key, connection.execute(insert.returning(keys)).one()), secret
