"""Lists are paged by key, so the last page costs what the first does and inserts shift nothing."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import Column, Connection, Row, Select, literal
from sqlalchemy.types import BigInteger

from app.errors import Invalid

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Page(Generic[Item]):
    items: list[Item]
    next_cursor: str | None


def newest_first(
    connection: Connection,
    query: Select[Any],
    key: Column[int],
    build: Callable[[Row[Any]], Item],
    limit: int,
    cursor: str | None,
) -> Page[Item]:
    if cursor is not None:
        if not re.fullmatch(r"[0-9]{1,18}", cursor):
            raise Invalid("bad_cursor", "The cursor is not one from this list. Pass the one that the last page gave.")
        query = query.where(key < literal(int(cursor), BigInteger))
    rows = connection.execute(query.order_by(key.desc()).limit(limit + 1)).all()
    next_cursor = str(rows[limit - 1]._mapping[key]) if len(rows) > limit else None
    return Page([build(row) for row in rows[:limit]], next_cursor)
