"""Models and their numbered versions. A version never changes, and its number is never used again."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import Connection, exists, func, select

from app.errors import Conflict, NotFound
from app.store import blobs
from app.store.database import Database, announce_change, record
from app.store.paging import Page, newest_first
from app.store.schema import alias_moves, aliases, models, versions

DEFAULT_ALIAS = "production"
LARGEST_NUMBER = 2**31 - 1


@dataclass(frozen=True, slots=True)
class Version:
    name: str
    version: int
    task: str
    card: dict[str, Any]
    job_id: str | None
    dataset_sha256: str | None
    created_at: datetime
    blob_id: str

    @property
    def ref(self) -> str:
        return f"{self.name}@{self.version}"


@dataclass(frozen=True, slots=True)
class ModelSummary:
    name: str
    task: str
    latest_version: int
    versions: int
    aliases: dict[str, int]
    updated_at: datetime


def add(db: Database, name: str, content: bytes, card: dict[str, Any]) -> Version:
    """Store a model file as the next version. The card needs `task` and `inputs`."""
    with blobs.staged(db, blobs.split(content)) as blob_id, db.write() as connection:
        return publish(db, connection, name, blob_id, card)


def publish(
    db: Database,
    connection: Connection,
    name: str,
    blob_id: str,
    card: dict[str, Any],
    job_id: str | None = None,
    dataset_sha256: str | None = None,
) -> Version:
    count_up = models.update().filter_by(name=name).values(last_version=models.c.last_version + 1)
    number = connection.scalar(count_up.returning(models.c.last_version))
    if number is None:
        number = 1
        connection.execute(models.insert().values(name=name, last_version=number))
    blobs.keep(connection, blob_id)
    announce_change(connection)
    insert = versions.insert().values(
        name=name,
        version=number,
        task=card["task"],
        card=card,
        blob_id=blob_id,
        job_id=job_id,
        dataset_sha256=dataset_sha256,
        created_at=db.now,
    )
    return record(Version, connection.execute(insert.returning(versions)).one())


def resolve(db: Database, ref: str) -> Version:
    """The version that `name@3`, `name@latest`, `name@alias` or a plain `name` means now."""
    name, _, label = ref.partition("@")
    with db.read() as connection:
        number = _numbers(connection, [ref]).get(ref)
        if number is None:
            require_model(connection, name)
            raise no_such_alias(name, label)
        return find(connection, name, number)


def resolve_all(db: Database, refs: Collection[str]) -> dict[str, str]:
    """`name@number` for each ref that means a stored version."""
    with db.read() as connection:
        wanted = {ref: (ref.partition("@")[0], number) for ref, number in _numbers(connection, refs).items()}
        query = select(versions.c.name, versions.c.version).where(
            versions.c.name.in_({name for name, _ in wanted.values()}),
            versions.c.version.in_({number for _, number in wanted.values() if number <= LARGEST_NUMBER}),
        )
        stored = {(name, number) for name, number in connection.execute(query)}
    return {ref: f"{name}@{number}" for ref, (name, number) in wanted.items() if (name, number) in stored}


def content(db: Database, version: Version) -> bytes:
    return b"".join(blobs.read(db, version.blob_id))


def page(db: Database, name: str, limit: int, cursor: str | None = None) -> Page[Version]:
    with db.read() as connection:
        require_model(connection, name)
        query = select(versions).filter_by(name=name)
        return newest_first(connection, query, versions.c.version, partial(record, Version), limit, cursor)


def page_of_models(db: Database, limit: int, cursor: str | None = None) -> Page[ModelSummary]:
    """The models that have a version, by name."""
    totals = (
        select(versions.c.name, func.max(versions.c.version).label("latest_version"), func.count().label("versions"))
        .where(versions.c.name > (cursor or ""))
        .group_by(versions.c.name)
        .order_by(versions.c.name)
        .limit(limit + 1)
        .subquery()
    )
    query = (
        select(totals, versions.c.task, versions.c.created_at.label("updated_at"))
        .join(versions, (versions.c.name == totals.c.name) & (versions.c.version == totals.c.latest_version))
        .order_by(totals.c.name)
    )
    with db.read() as connection:
        rows = connection.execute(query).all()
        found = {row.name: record(ModelSummary, row, aliases={}) for row in rows[:limit]}
        for name, alias, number in connection.execute(select(aliases).where(aliases.c.name.in_(found))):
            found[name].aliases[alias] = number
    return Page(list(found.values()), rows[limit - 1].name if len(rows) > limit else None)


def delete(db: Database, name: str, number: int | None) -> None:
    """Delete one version, or with None all of them. A version that an alias points to stays."""
    chosen = {"name": name} if number is None else {"name": name, "version": number}
    with db.write() as connection:
        if number is None:
            require_model(connection, name)
            connection.execute(alias_moves.delete().filter_by(name=name))
        else:
            find(connection, name, number)
        if held := connection.execute(select(aliases).filter_by(**chosen).limit(1)).first():
            raise Conflict(
                "version_has_alias",
                f"The alias {held.alias!r} points to {name}@{held.version}. Move or delete the alias first.",
            )
        deleted = connection.scalars(versions.delete().filter_by(**chosen).returning(versions.c.blob_id)).all()
        blobs.discard(connection, deleted)
        announce_change(connection)
    blobs.sweep(db)


def find(connection: Connection, name: str, number: int) -> Version:
    query = select(versions).filter_by(name=name, version=number)
    row = connection.execute(query).first() if 0 < number <= LARGEST_NUMBER else None
    if row is None:
        require_model(connection, name)
        raise NotFound("version_not_found", f"Model {name!r} has no version {number}. List its versions.")
    return record(Version, row)


def require_model(connection: Connection, name: str) -> None:
    if not connection.scalar(select(exists().where(versions.c.name == name))):
        raise NotFound("model_not_found", f"There is no model {name!r}. Train or import it, or list the models.")


def no_such_alias(name: str, alias: str) -> NotFound:
    return NotFound("alias_not_found", f"Model {name!r} has no alias {alias!r}. Point it at a version first.")


def _numbers(connection: Connection, refs: Collection[str]) -> dict[str, int]:
    """The number that each ref stands for. One that is written out is not checked."""
    names = {ref.partition("@")[0] for ref in refs}
    newest = select(versions.c.name, func.max(versions.c.version)).where(versions.c.name.in_(names))
    numbers = {ref: int(written[1]) for ref in refs if (written := re.fullmatch(r"[^@]*@([0-9]{1,18})", ref))}
    for name, number in connection.execute(newest.group_by(versions.c.name)):
        numbers[name] = numbers[f"{name}@latest"] = number
    for name, alias, number in connection.execute(select(aliases).where(aliases.c.name.in_(names))):
        numbers[f"{name}@{alias}"] = number
        if alias == DEFAULT_ALIAS:
            numbers[name] = number
    return {ref: numbers[ref] for ref in refs if ref in numbers}
