"""The models that an API process keeps in memory, and how requests share them."""

import asyncio
from contextlib import closing

import pytest
from sqlalchemy import Engine, event

from app.errors import Invalid
from app.serving.gathering import respond
from app.serving.registry import Registry
from app.store.database import Database
from app.tables import read_rows
from tests.api.samples import ROWS, X, csv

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


def alone_and_together(db, ref, rows):
    """Each row's outcome both ways, and the sizes of the calls that were made for the rows together."""

    async def ask(row):
        def written(answer):
            return {name: values.tolist() for name, values in answer.outputs.items()}, answer.warnings

        try:
            return await respond(predictor, (counted, True, None), read_rows([row], predictor.schema), written)
        except Invalid as refusal:
            return refusal.detail

    def counted(table, *options):
        sizes.append(len(table))
        return (predictor.score if "detector" in ref else predictor.predict)(table, *options)

    async def both_ways():
        alone = [await ask(row) for row in rows]
        sizes.clear()
        return alone, await asyncio.gather(*map(ask, rows)), sizes

    predictor, sizes = asyncio.run(registry_of(db, 1).predictor(ref)), []
    return asyncio.run(both_ways())


@pytest.mark.parametrize("ref", REFS)
def test_rows_that_arrive_together_share_one_call(db, ref):
    alone, together, sizes = alone_and_together(db, ref, ROWS)
    assert (together, sizes) == (alone, [len(ROWS)])


def test_a_warning_or_a_refusal_reaches_only_its_own_row(db, shared_server, name):
    dataset = shared_server.upload(csv(["x", "y", "kind", "label"], *X.T[:2], ["p", "q"] * 75, X[:, 0] > 11))
    svm = {"kernel": "poly", "degree": 3, "coef0": 1, "C": 1, "gamma": 1}
    shared_server.train(name, dataset, target="label", svm=svm, validation={"folds": 3})
    plain = [[x, y, "p"] for x, y, _ in ROWS]
    for odd in ([], [[None, 1, "p"]], [[10, 1, "new"]], [[1e200, 1, "q"]]):
        alone, together, sizes = alone_and_together(db, name, [*plain[:5], *odd, *plain[5:]])
        assert together == alone and max(sizes) >= len(plain)
        assert sum(isinstance(outcome, str) or bool(outcome[1]) for outcome in together) == len(odd)
