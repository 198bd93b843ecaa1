import os
import uuid
from pathlib import Path

import pytest

from tests.support.postgres import fresh_database
from tests.support.server import Server

DATABASES = ["sqlite", "postgres"]


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no process is left working alone at the end."""
    items.sort(key=lambda item: (item.path.name != "test_installed.py", item.path.parent.name != "production"))


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SVMD_TEST_DATA")
    if not folder:
        pytest.skip("Needs the public data sets: set SVMD_TEST_DATA to their folder.")
    return Path(folder)


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    """One keyless server on SQLite for the whole run. Do not stop it or give it a key; name models with `name`."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session", params=DATABASES)
def server(request, tmp_path_factory):
    """As `shared_server`, on each database in turn."""
    if request.param == "sqlite":
        yield request.getfixturevalue("shared_server")
    else:
        with fresh_database() as url, Server(tmp_path_factory.mktemp("server"), database_url=url) as running:
            yield running


@pytest.fixture(params=DATABASES)
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/svmd.db"
    else:
        with fresh_database() as url:
            yield url


@pytest.fixture
def start_server(tmp_path):
    """Starts servers of the test's own, on one folder, and stops them afterwards. Takes the keywords of `Server`."""
    started = []

    def start(**options):
        started.append(Server(tmp_path, **options).start())
        return started[-1]

    yield start
    for running in started:
        running.stop()
        running.http.close()


@pytest.fixture
def name():
    """A model name that no other test uses."""
    return f"m{uuid.uuid4().hex[:12]}"
