"""Single rows that arrive in one turn of the event loop share one call of the model.

A call's fixed cost is many times that of a row, so a busy server gains much, and an idle one waits for nothing.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from app.errors import ServiceError
from app.serving.predictor import Answer, Predictor, run
from app.tables import Table

Reply = TypeVar("Reply")
Question = tuple[Callable[..., Answer], *tuple[Any, ...]]  # a predictor's `predict` or `score`, then its options

_gathered: dict[Question, list[tuple[Table, asyncio.Future[Answer | None]]]] = {}


async def respond(predictor: Predictor, question: Question, table: Table, write: Callable[[Answer], Reply]) -> Reply:
    """What `write` makes of the answer, which is the one that these rows get alone."""
    if predictor.rows_are_independent and _is_plain_row(table) and (answer := await _share(predictor, question, table)):
        return write(answer)
    return await run(len(table) <= predictor.small_rows, lambda: write(question[0](table, *question[1:])))


def _is_plain_row(table: Table) -> bool:
    """One dense row with no word that is new to the model, so that it can be stacked on others as it is."""
    if len(table) != 1 or table.warnings or (table.levels and table.levels is not table.schema.levels):
        return False
    return all(type(table.vectors.get(field.name)) is np.ndarray for field in table.schema.vectors if field.used)


async def _share(predictor: Predictor, question: Question, table: Table) -> Answer | None:
    """None if the row must be asked about alone. The first to arrive waits one turn, and then asks for all."""
    if (others := _gathered.get(question)) is not None:
        if len(others) + 1 >= predictor.small_rows:
            return None
        future: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
        others.append((table, future))
        return await future
    others = _gathered[question] = []
    answer = None
    try:
        await asyncio.sleep(0)
        if others:
            with suppress(ServiceError):
                answer = await run(True, question[0], _stack([table, *(row for row, _ in others)]), *question[1:])
        return _part(answer, 0)
    finally:
        del _gathered[question]
        for place, (_, future) in enumerate(others, 1):
            if not future.cancelled():
                future.set_result(_part(answer, place))


def _stack(tables: list[Table]) -> Table:
    schema = tables[0].schema
    vectors = {f.name: np.concatenate([table.vectors[f.name] for table in tables]) for f in schema.vectors if f.used}
    return Table(schema, np.concatenate([table.cells for table in tables]), schema.levels, vectors)


def _part(answer: Answer | None, row: int) -> Answer | None:
    """A refusal or a warning concerns some of the rows only, so then each is asked about alone."""
    if answer is None or answer.warnings:
        return None
    own = slice(row, row + 1)
    return Answer({name: values if name == "classes" else values[own] for name, values in answer.outputs.items()}, [])
