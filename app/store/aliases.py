"""Names that point to a version, and the history of their moves."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import zip_longest
from typing import Annotated, Any

from pydantic import AfterValidator, StringConstraints
from sqlalchemy import Connection, select

from app.errors import Conflict
from app.store import versions
from app.store.database import Database, announce_change, record
from app.store.paging import Page, newest_first
from app.store.schema import alias_moves, aliases
from app.store.versions import Version


def _not_reserved(alias: str) -> str:
    if alias == "latest":
        raise ValueError("'latest' always means the newest version, so choose another alias")
    return alias


AliasName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_.-]{0,63}$"), AfterValidator(_not_reserved)]


@dataclass(frozen=True, slots=True)
class Move:
    """`previous_version` is None when the alias was made, and `version` when it was deleted."""

    name: str
    alias: str
    version: int | None
    previous_version: int | None
    moved_at: datetime


def of_model(db: Database, name: str) -> dict[str, int]:
    with db.read() as connection:
        versions.require_model(connection, name)
        rows = connection.execute(select(aliases).filter_by(name=name).order_by(aliases.c.alias))
        return {row.alias: row.version for row in rows}


def move(
    db: Database, name: str, alias: str, version: int, expected_version: int | None = None, force: bool = False
) -> Move:
    """Point the alias at a version. `expected_version` 0 expects no alias; `force` allows breaking callers."""
    with db.write() as connection:
        return point(db, connection, versions.find(connection, name, version), alias, expected_version, force)


def point(
    db: Database, connection: Connection, target: Version, alias: str, expected_version: int | None, force: bool = False
) -> Move:
    held = _holder(connection, target.name, alias, expected_version)
    if held is not None and not force:
        require_compatible(versions.find(connection, target.name, held), target.card)
    return _record_move(db, connection, target.name, alias, target.version, held)


def roll_back(db: Database, name: str, alias: str, expected_version: int | None = None) -> Move:
    """Undo the alias's last move. That is itself a move, so a second call redoes it."""
    with db.write() as connection:
        held = _holder(connection, name, alias, expected_version)
        last = _last_move(connection, name, alias)
        if last is None:
            raise versions.no_such_alias(name, alias)
        if last.previous_version is None:
            raise Conflict("nothing_to_roll_back", f"The alias {alias!r} had no version before {name}@{held}.")
        target = versions.find(connection, name, last.previous_version)
        return _record_move(db, connection, name, alias, target.version, held)


def delete(db: Database, name: str, alias: str) -> None:
    with db.write() as connection:
        held = _holder(connection, name, alias, None)
        if held is None:
            raise versions.no_such_alias(name, alias)
        _record_move(db, connection, name, alias, None, held)


def history(db: Database, name: str, alias: str, limit: int, cursor: str | None = None) -> Page[Move]:
    with db.read() as connection:
        if _last_move(connection, name, alias) is None:
            raise versions.no_such_alias(name, alias)
        query = select(alias_moves).filter_by(name=name, alias=alias)
        return newest_first(connection, query, alias_moves.c.serial, partial(record, Move), limit, cursor)


def require_compatible(holder: Version, card: dict[str, Any]) -> None:
    """Refuse a successor unless every request that the holder answers means the same to it."""
    if reason := _breaking_change(holder.card, card):
        raise Conflict(
            "incompatible_version",
            f"Callers of {holder.ref} would break: {reason}. Use another alias, or move this one with force.",
        )


def _breaking_change(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    if old["task"] != new["task"]:
        return f"the task would change from {old['task']} to {new['task']}"
    # Rows may be sent as arrays, so order matters as well as names.
    for position, (before, after) in enumerate(zip_longest(old["inputs"], new["inputs"]), 1):
        if before is None:
            return f"the input {after['name']!r} would be added"
        if after is None:
            return f"the input {before['name']!r} would be removed"
        name = before["name"]
        if name != after["name"]:
            return f"input {position} would be {after['name']!r} in place of {name!r}"
        if after["used"] and not before["used"]:
            return f"the input {name!r}, which callers may leave out, would be needed"
        if after["used"] and before["type"] != after["type"]:
            return f"the input {name!r} would change from {before['type']} to {after['type']}"
    return None


def _holder(connection: Connection, name: str, alias: str, expected_version: int | None) -> int | None:
    held: int | None = connection.scalar(select(aliases.c.version).filter_by(name=name, alias=alias))
    if expected_version not in (None, held or 0):
        raise Conflict(
            "alias_moved",
            f"The alias {alias!r} points to {f'version {held}' if held else 'nothing'}, and expected_version is "
            f"{expected_version}. Read it again before moving it.",
        )
    return held


def _last_move(connection: Connection, name: str, alias: str) -> Move | None:
    query = select(alias_moves).filter_by(name=name, alias=alias).order_by(alias_moves.c.serial.desc()).limit(1)
    row = connection.execute(query).first()
    return None if row is None else record(Move, row)


def _record_move(
    db: Database, connection: Connection, name: str, alias: str, version: int | None, held: int | None
) -> Move:
    if version == held and (last := _last_move(connection, name, alias)):
        return last  # a repeated request must not use up the rollback
    connection.execute(aliases.delete().filter_by(name=name, alias=alias))
    if version is not None:
        connection.execute(aliases.insert().values(name=name, alias=alias, version=version))
    announce_change(connection)
    insert = alias_moves.insert().values(
        name=name, alias=alias, version=version, previous_version=held, moved_at=db.now
    )
    return record(Move, connection.execute(insert.returning(alias_moves)).one())
