"""The models that an API process keeps in memory."""

import asyncio
from contextlib import closing

import pytest
from sqlalchemy import Engine, event

from app.serving.registry import Registry
from app.store.database import Database

REFS = ["api-classifier", "api-regressor", "api-detector"]


@pytest.fixture
def db(shared_server, models):
    with closing(Database(f"sqlite:///{shared_server.folder}/svmd-data/svmd.db")) as database:
        yield database


@pytest.fixture
def queries():
    def note(_connection, _cursor, statement, *_):
        seen.append(statement)

    seen = []
    event.listen(Engine, "before_cursor_execute", note)
    yield seen
    event.remove(Engine, "before_cursor_execute", note)


def registry_of(db, budget_bytes):
    registry = Registry(db, budget_bytes)
    registry.warm.set()
    return registry


def test_a_model_is_loaded_once_and_then_needs_no_query(db, queries):
    async def check():
        registry = registry_of(db, 2**30)
        first, *others = await asyncio.gather(*(registry.predictor(REFS[0]) for _ in range(5)))
        assert queries and all(other is first for other in others)
        queries.clear()
        assert await registry.predictor(REFS[0]) is await registry.predictor(f"{REFS[0]}@1") is first
        assert queries == []

    asyncio.run(check())


def test_the_model_used_longest_ago_leaves_when_the_budget_is_spent(db):
    async def check():
        sizes = [(await registry_of(db, 1).predictor(ref)).size_bytes for ref in REFS]
        registry = registry_of(db, sum(sizes) - 1)
        first, second, _, third = [await registry.predictor(REFS[place]) for place in (0, 1, 0, 2)]
        assert await registry.predictor(REFS[0]) is first
        assert await registry.predictor(REFS[2]) is third
        assert await registry.predictor(REFS[1]) is not second

    asyncio.run(check())
