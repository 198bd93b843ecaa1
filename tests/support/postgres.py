"""Real Postgres for tests: a new database on a shared server, or a private server that a test may kill."""

import os
import shutil
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
from sqlalchemy import make_url

from tests.support.server import free_port


@contextmanager
def fresh_database():
    """The URL of an empty database on the server that SVMD_TEST_POSTGRES names. It is dropped afterwards."""
    admin = os.environ.get("SVMD_TEST_POSTGRES")
    if not admin:
        pytest.skip("Set SVMD_TEST_POSTGRES to the URL of a Postgres user who may create databases.")
    name = f"svmd_test_{uuid.uuid4().hex}"
    with psycopg.connect(admin, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    try:
        yield make_url(admin).set(database=name).render_as_string(hide_password=False)
    finally:
        with psycopg.connect(admin, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def program(name):
    """The path of one of Postgres's programs, which Debian keeps off the PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    path = found[-1] if found else shutil.which(name)
    if not path:
        pytest.skip(f"Postgres's {name} is not installed.")
    return str(path)


class PrivatePostgres:
    """A server of its own on loopback. Postgres refuses to run as root, so root runs it as the user postgres."""

    def __init__(self):
        self.port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._user = "postgres" if os.geteuid() == 0 else None
        self._process = None

    def __enter__(self):
        initdb = program("initdb")
        self._folder = tempfile.mkdtemp(prefix="svmd-postgres-")
        if self._user:
            shutil.chown(self._folder, self._user)
        command = [initdb, "-D", self._folder, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, capture_output=True)
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self._folder)

    def start(self):
        command = [program("postgres"), "-D", self._folder, "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        deadline = time.monotonic() + 90
        while time.monotonic() < deadline:
            # It refuses to start until the last of a killed server's processes has gone.
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(command, user=self._user, cwd=self._folder, stderr=subprocess.DEVNULL)
            with suppress(psycopg.OperationalError):
                return psycopg.connect(self.url).close()
            time.sleep(0.1)
        raise TimeoutError("Postgres did not start.")

    def kill(self):
        """kill -9 of the server and of every backend."""
        if self._process.poll() is None:
            server = psutil.Process(self._process.pid)
            server.suspend()  # so that it starts no backend that the list would miss
            for process in [*server.children(), server]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self._process.wait()
