"""Connections and transactions, and all that differs between SQLite and Postgres."""

import logging
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Double, Row, create_engine, event, exc, literal_column, make_url, select

from app.errors import Invalid, Unavailable
from app.store import schema

log = logging.getLogger(__name__)
Record = TypeVar("Record")

LOCK_PATIENCE = 30  # seconds
START_PATIENCE = 10
POOL = {"pool_size": 5, "max_overflow": 10, "pool_timeout": LOCK_PATIENCE, "hide_parameters": True}
# Without these, a database host that vanishes holds its callers for many minutes.
POSTGRES_TIMEOUTS = {
    "connect_timeout": "3",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
}
# The first timeout takes the lock away from a replica that freezes while it holds it.
POSTGRES_LOCK = f"""
    SET LOCAL idle_in_transaction_session_timeout = '10s';
    SET LOCAL lock_timeout = '{LOCK_PATIENCE}s';
    SELECT pg_advisory_xact_lock({int.from_bytes(b"svmd")})
"""


class Database:
    """Writers take turns on both engines, so whatever a transaction has checked still holds when it commits."""

    def __init__(self, url: str) -> None:
        self._url = _complete(url)
        self._sqlite = self._url.drivername == "sqlite"
        self._turn = threading.Lock()
        if self._sqlite:
            arguments = {"timeout": LOCK_PATIENCE, "isolation_level": None}
            self._engine = create_engine(self._url, connect_args=arguments, **POOL)
            event.listen(self._engine, "connect", _configure_sqlite)
            clock = "((julianday('now') - 2440587.5) * 86400)"
        else:
            self._engine = create_engine(self._url, pool_pre_ping=True, **POOL)
            clock = "date_part('epoch', clock_timestamp())"
        self.now = literal_column(clock, Double)  # one clock, however those of the replicas differ

    @property
    def url(self) -> str:
        """What another process needs to reach this database from any folder. It includes the password."""
        return self._url.render_as_string(hide_password=False)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection. Trouble with the database itself is raised as `Unavailable`."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError) as error:
            cause = _cause(error)
            log.warning("The database is unavailable: %s", cause)
            trouble = "disk is full" if _is_disk_full(cause) else "cannot be reached or written"
            raise Unavailable("database_unavailable", f"The database {trouble}. Try again shortly.") from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that holds the write lock, so keep it short."""
        # Threads queue here, and so hand over at once: SQLite's own waiting sleeps and polls.
        with self.read() as connection, self._turn, connection.begin():
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self._sqlite else POSTGRES_LOCK)
            yield connection

    @contextmanager
    def write_bulk(self) -> Iterator[Connection]:
        """A transaction on rows that no one else uses, which takes the write lock only where it must."""
        with self.write() if self._sqlite else self.read() as connection:
            yield connection
            connection.commit()

    def revision(self) -> int:
        """A number that grows whenever a version, an alias or a key changes."""
        with self.read() as connection:
            return int(connection.execute(select(schema.revision.c.number)).scalar_one())

    def migrate(self) -> None:
        """Bring the tables up to date. Of several processes that start together, the first does the work."""
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        if self._sqlite:
            try:
                Path(str(self._url.database)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise _unusable(f"Its folder cannot be made: {error}.") from error
        package = Path(__file__).parents[1]
        in_wheel, in_checkout = package / "migrations", package.parent / "migrations"
        config = Config()
        config.set_main_option(
            "script_location", str(in_wheel if in_wheel.is_dir() else in_checkout).replace("%", "%%")
        )
        deadline = time.monotonic() + START_PATIENCE
        while True:
            try:
                with self.write() as config.attributes["connection"]:
                    return command.upgrade(config, "head")
            except Unavailable as error:  # Postgres is still starting, or another process is creating the SQLite file
                if time.monotonic() > deadline:
                    raise _unusable(f"{_cause(error.__cause__)}.") from error
                time.sleep(0.5)
            except exc.DatabaseError as error:
                raise _unusable(f"{_cause(error)}.") from error
            except CommandError as error:
                raise _unusable("A newer version of svmd has changed its tables.") from error

    def shrink(self) -> None:
        """Hand freed pages back to the file system. Postgres's autovacuum does this unasked."""
        if self._sqlite:
            with self.read() as connection:
                # A long reader, such as a backup, must not hold up the writers that would queue behind this.
                connection.exec_driver_sql("PRAGMA busy_timeout = 200")
                try:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
                finally:
                    connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_PATIENCE * 1000}")

    def close(self) -> None:
        self._engine.dispose()


def announce_change(connection: Connection) -> None:
    """Tell every API process, through `Database.revision`, that what it has cached may be stale."""
    connection.execute(schema.revision.update().values(number=schema.revision.c.number + 1))


def new_id() -> str:
    return secrets.token_hex(12)


def record(kind: type[Record], row: Row[Any], **others: Any) -> Record:
    """A dataclass filled from the row's columns of the same names."""
    values = row._asdict() | others
    return kind(**{field.name: values[field.name] for field in fields(kind)})  # type: ignore[arg-type]


def _complete(text: str) -> URL:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        url = URL.create("unreadable")
    if url.get_backend_name() in ("postgres", "postgresql"):
        if not find_spec("psycopg"):
            raise Invalid("no_driver", "Postgres needs a driver, so install svmd with its extra `postgres`.")
        return url.set(drivername="postgresql+psycopg", query=POSTGRES_TIMEOUTS | dict(url.query))
    if url.get_backend_name() == "sqlite" and url.database and url.database != ":memory:":
        return url.set(drivername="sqlite", database=str(Path(url.database).resolve()))
    raise Invalid("bad_database_url", "Set SVMD_DATABASE_URL to sqlite:///FILE or postgresql://USER@HOST/DATABASE.")


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
        # A new file. Large pages suit blobs, and auto_vacuum shrinks the file when they are deleted.
        connection.executescript("PRAGMA page_size = 32768; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL")
    connection.executescript(
        "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
        f"PRAGMA journal_size_limit = {64 * 2**20}"
    )


def _unusable(reason: str) -> Invalid:
    return Invalid("bad_database", f"The database that SVMD_DATABASE_URL names cannot be used. {reason}")


def _cause(error: object) -> object:
    """The driver's own error, without the SQL."""
    return getattr(error, "orig", error)


def _is_disk_full(error: object) -> bool:
    return getattr(error, "sqlite_errorname", None) == "SQLITE_FULL" or getattr(error, "sqlstate", None) == "53100"
