"""Migrations, space and outages."""

import os
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event

from app.errors import Invalid, Unavailable
from app.store import Database, blobs, datasets, schema
from tests.support.postgres import PrivatePostgres

MB = 2**20


def add(db, chunks):
    return datasets.add(db, name="d", rows=1, sha256="0", profile={}, chunks=chunks)


def stored_chunks(db):
    with db.read() as connection:
        return connection.exec_driver_sql("SELECT count(*) FROM chunks").scalar()


@pytest.fixture
def sqlite(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/svmd.db")
    database.migrate()
    yield database
    database.close()


def test_the_migration_makes_the_schema(db):
    with db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_racing_processes_migrate_once(database_url):
    code = "import sys; from app.store import Database; print(flush=True); input(); Database(sys.argv[1]).migrate()"
    command = [sys.executable, "-c", code, database_url]
    racers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) for _ in range(4)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.write(b"\n")
    for racer in racers:
        racer.communicate()
    assert [racer.returncode for racer in racers] == [0] * 4
    db = Database(database_url)
    assert db.revision() == 0  # it raises if the first row was inserted twice
    db.close()


@pytest.mark.parametrize("url", ["mysql://user:secret@host/db", "sqlite://", "sqlite:///:memory:", "secret"])
def test_an_unusable_url_is_refused_without_being_repeated(url):
    with pytest.raises(Invalid, match="SVMD_DATABASE_URL") as refusal:
        Database(url)
    assert "secret" not in str(refusal.value)


def test_tables_from_a_newer_version_are_refused(db):
    with db.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Invalid, match="newer version"):
        db.migrate()


@pytest.mark.parametrize(("path", "reason"), [("notes.txt", "not a database"), ("notes.txt/svmd.db", "folder")])
def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path, path, reason):
    (tmp_path / "notes.txt").write_text("Buy milk. " * 99)
    with pytest.raises(Invalid, match=reason):
        Database(f"sqlite:///{tmp_path}/{path}").migrate()
    assert (tmp_path / "notes.txt").read_text() == "Buy milk. " * 99


def test_others_write_between_the_chunks_of_an_upload_and_see_none_of_it(db):
    def chunks():
        yield b"first"
        assert [dataset.id for dataset in datasets.page(db, 9).items] == []
        add(db, [b"other"])
        blobs.sweep(db)
        yield b"second"

    assert list(datasets.chunks(db, add(db, chunks()))) == [b"first", b"second"]


def test_an_upload_that_fails_leaves_nothing(db):
    def chunks():
        yield b"first"
        raise Invalid("ragged", "Row 2 is ragged.")

    with pytest.raises(Invalid):
        add(db, chunks())
    assert stored_chunks(db) == 0


def test_a_stalled_upload_is_swept_and_then_never_published(db, monkeypatch):
    monkeypatch.setattr(blobs, "GRACE_SECONDS", -1)

    def chunks():
        yield b"first"
        blobs.sweep(db)
        assert stored_chunks(db) == 0

    with pytest.raises(Unavailable):
        add(db, chunks())
    assert datasets.page(db, 9).items == []


def test_deleting_shrinks_the_sqlite_files(sqlite, tmp_path):
    large = add(sqlite, [os.urandom(4 * MB) for _ in range(5)])
    later = add(sqlite, [b"kept"])
    datasets.delete(sqlite, large.id)
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 3 * MB
    assert list(datasets.chunks(sqlite, later)) == [b"kept"]


def test_a_full_sqlite_file_refuses_writes_and_recovers(sqlite):
    kept = add(sqlite, [os.urandom(4 * MB)])
    # Past this page count SQLite reports a full disk.
    event.listen(sqlite._engine, "checkout", lambda raw, *_: raw.execute("PRAGMA max_page_count = 300").close())
    with pytest.raises(Unavailable, match="disk is full"):
        add(sqlite, [os.urandom(MB) for _ in range(8)])
    assert (datasets.page(sqlite, 9).items, stored_chunks(sqlite)) == ([kept], 1)
    datasets.delete(sqlite, kept.id)
    add(sqlite, [os.urandom(MB) for _ in range(6)])
    with sqlite.read() as connection:
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"


def test_a_killed_postgres_is_unavailable_and_then_has_everything():
    with PrivatePostgres() as postgres:
        db = Database(postgres.url)
        db.migrate()
        kept = add(db, [b"kept"])
        postgres.kill()
        with pytest.raises(Unavailable):
            add(db, [b"refused"])
        postgres.start()
        assert datasets.page(db, 9).items == [kept]
        db.close()
