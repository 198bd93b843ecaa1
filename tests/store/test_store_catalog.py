"""Datasets, versions, aliases and keys, on both databases."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from app.errors import Conflict, Invalid, NotFound
from app.store import aliases, datasets, keys, versions

ODD_TEXT = "nul\x00 lone\ud800 émoji😀 back\\slash \\x41 '; DROP TABLE datasets; --"


def card(*inputs, task="classification"):
    """Inputs are written `name`, `name:type`, or `-name` when unused."""
    parts = [text.lstrip("-").partition(":") for text in inputs]
    described = zip(parts, inputs, strict=True)
    return {
        "task": task,
        "inputs": [
            {"name": name, "type": kind or "number", "used": text[0] != "-"} for (name, _, kind), text in described
        ],
    }


def add_dataset(db, name="rows", chunks=(b"a",), profile=None):
    return datasets.add(db, name=name, rows=1, sha256="0", profile=profile or {}, chunks=chunks)


def add_versions(db, count, name="m"):
    return [versions.add(db, name, b"model", card("x")) for _ in range(count)]


def walk(read_page):
    items, cursor = [], None
    while True:
        page = read_page(cursor)
        items += page.items
        if (cursor := page.next_cursor) is None:
            return items


def test_a_dataset_comes_back_as_it_was_stored(db):
    profile = {ODD_TEXT: [2**70, ODD_TEXT]}
    stored = add_dataset(db, ODD_TEXT, [b"\x00one", b"", b"three"], profile)
    found = datasets.get(db, stored.id)
    assert (found, found.name, found.profile) == (stored, ODD_TEXT, profile)
    assert list(datasets.chunks(db, found)) == [b"\x00one", b"", b"three"]
    assert abs((datetime.now(UTC) - found.created_at).total_seconds()) < 600


@pytest.mark.parametrize("text", [ODD_TEXT, "", "m@", "m@0", "m@99999999999", "m@" + "9" * 5000, "m@\x00"])
def test_odd_names_are_merely_not_found(db, text):
    add_versions(db, 1)
    for look_up in (datasets.get, datasets.delete, versions.resolve, keys.revoke):
        with pytest.raises(NotFound):
            look_up(db, text)


def test_a_read_that_a_delete_overtakes_fails_rather_than_ends_early(db):
    dataset = add_dataset(db, chunks=[b"a", b"b"])
    reader = datasets.chunks(db, dataset)
    assert next(reader) == b"a"
    datasets.delete(db, dataset.id)
    with pytest.raises(NotFound):
        next(reader)


def test_pages_hold_every_entry_once_while_entries_come_and_go(db):
    stored = [add_dataset(db).id for _ in range(7)]
    first = datasets.page(db, 3)
    add_dataset(db)
    datasets.delete(db, first.items[-1].id)
    rest = walk(lambda cursor: datasets.page(db, 2, cursor or first.next_cursor))
    assert [dataset.id for dataset in first.items + rest] == stored[::-1]
    with pytest.raises(Invalid, match="cursor"):
        datasets.page(db, 3, "nonsense")


def test_models_and_versions_are_listed(db):
    for name, count in {"b": 3, "a": 1, "c": 2, "gone": 1}.items():
        add_versions(db, count, name)
    versions.delete(db, "gone", None)
    versions.delete(db, "b", 1)
    aliases.move(db, "b", "production", 2)
    listed = walk(lambda cursor: versions.page_of_models(db, 2, cursor))
    summaries = [(model.name, model.latest_version, model.versions, model.aliases) for model in listed]
    assert summaries == [("a", 1, 1, {}), ("b", 3, 2, {"production": 2}), ("c", 2, 2, {})]
    assert [version.version for version in walk(lambda cursor: versions.page(db, "b", 1, cursor))] == [3, 2]


def test_version_numbers_are_never_given_twice(db):
    with ThreadPoolExecutor(6) as threads:
        made = list(threads.map(lambda _: add_versions(db, 1)[0].version, range(12)))
    assert sorted(made) == list(range(1, 13))
    versions.delete(db, "m", None)
    assert add_versions(db, 1)[0].version == 13


def test_a_plain_name_means_production_and_else_the_newest(db):
    add_versions(db, 3)
    add_versions(db, 4, "other")
    assert versions.resolve(db, "m").version == 3
    aliases.move(db, "m", "production", 1)
    aliases.move(db, "m", "canary", 2)
    found = [versions.resolve(db, ref).version for ref in ("m", "m@latest", "m@canary", "m@2", "other")]
    assert found == [1, 3, 2, 2, 4]
    refs = ["m", "m@latest", "m@2", "m@4", "m@gone", "other@4", "unknown"]
    assert versions.resolve_all(db, refs) == {"m": "m@1", "m@latest": "m@3", "m@2": "m@2", "other@4": "other@4"}


def test_an_aliased_version_stays_until_the_alias_goes(db):
    add_versions(db, 2)
    aliases.move(db, "m", "production", 1)
    for number in (1, None):
        with pytest.raises(Conflict, match="production"):
            versions.delete(db, "m", number)
    aliases.delete(db, "m", "production")
    versions.delete(db, "m", 1)
    assert [version.version for version in versions.page(db, "m", 9).items] == [2]


def test_of_racing_moves_that_expect_one_version_one_wins(db):
    add_versions(db, 7)
    aliases.move(db, "m", "production", 1, expected_version=0)
    with ThreadPoolExecutor(6) as threads:
        moves = [threads.submit(aliases.move, db, "m", "production", number, 1) for number in range(2, 8)]
    (winner,) = [move.result() for move in moves if not isinstance(move.exception(), Conflict)]
    assert aliases.of_model(db, "m") == {"production": winner.version}


def test_rollback_undoes_the_last_real_move(db):
    add_versions(db, 2)
    aliases.move(db, "m", "production", 1)
    with pytest.raises(Conflict):
        aliases.roll_back(db, "m", "production")
    aliases.move(db, "m", "production", 2)
    aliases.move(db, "m", "production", 2)
    assert aliases.roll_back(db, "m", "production").version == 1
    history = aliases.history(db, "m", "production", 9).items
    assert [(move.previous_version, move.version) for move in history] == [(2, 1), (1, 2), (None, 1)]


@pytest.mark.parametrize(
    ("successor", "reason"),
    [
        (card("a", "b", "-c", task="regression"), "task"),
        (card("a", "b", "-c", "d"), "'d' would be added"),
        (card("a", "b"), "'c' would be removed"),
        (card("b", "a", "-c"), "in place of 'a'"),
        (card("a", "b:category", "-c"), "number to category"),
        (card("a", "b", "c"), "may leave out"),
    ],
)
def test_an_alias_does_not_break_its_callers_unless_forced(db, successor, reason):
    for made in (card("a", "b", "-c"), successor, card("a", "-b:text", "-c")):
        versions.add(db, "m", b"model", made)
    aliases.move(db, "m", "production", 1)
    with pytest.raises(Conflict, match=reason):
        aliases.move(db, "m", "production", 2)
    assert aliases.move(db, "m", "production", 3).previous_version == 1
    assert aliases.move(db, "m", "production", 2, force=True).version == 2


def test_whatever_other_processes_cache_moves_the_revision(db):
    changes = [
        lambda: add_versions(db, 2),
        lambda: aliases.move(db, "m", "production", 1),
        lambda: aliases.delete(db, "m", "production"),
        lambda: versions.delete(db, "m", 2),
        lambda: keys.create(db, "ci", "train"),
        lambda: keys.revoke(db, keys.page(db, 1).items[0].id),
    ]
    for change in changes:
        before = db.revision()
        change()
        assert db.revision() > before


def test_only_a_digest_of_a_key_is_stored(db):
    key, secret = keys.create(db, ODD_TEXT, "predict")
    assert keys.by_digest(db) == {keys.digest(secret): key}
    with db.read() as connection:
        assert secret not in str(connection.exec_driver_sql("SELECT * FROM api_keys").all())
    revoked = keys.revoke(db, key.id)
    assert revoked.revoked_at is not None
    assert keys.revoke(db, key.id) == revoked


def test_racing_starts_make_one_first_key(db):
    with ThreadPoolExecutor(4) as threads:
        secrets = list(threads.map(keys.create_first, [db] * 4))
    assert sum(secret is not None for secret in secrets) == 1
