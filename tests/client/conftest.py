import io
import json
import sys
import warnings
from dataclasses import dataclass

import pytest

from svmd import Client, SvmdWarning
from svmd.cli import main
from svmd.examples import EXAMPLES, csv_text
from tests.support.server import Server


@pytest.fixture(scope="session")
def client(shared_server):
    with Client(shared_server.url) as connected:
        yield connected


@pytest.fixture(scope="package")
def keyed_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keyed"), api_key="the-admin-key", job_workers=0) as running:
        yield running


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    for name in EXAMPLES:
        (folder / f"{name}.csv").write_text(csv_text(name))
    return {name: folder / f"{name}.csv" for name in EXAMPLES}


@pytest.fixture(scope="session")
def churn(client, examples):
    return client.train("client-churn", examples["churn"], "Churn", svm={"kernel": "rbf", "C": 3, "gamma": 0.05})


@pytest.fixture(scope="session")
def moons(client, examples):
    return client.train("client-moons", examples["moons"], "moon", validation="none")


@pytest.fixture(autouse=True)
def quiet_warnings():
    """The tests that are about the server's warnings ask for them."""
    warnings.simplefilter("ignore", SvmdWarning)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def svmd(shared_server, monkeypatch, capfd, tmp_path):
    """Runs the command in this process, in an empty folder, and checks its exit code."""
    monkeypatch.setenv("SVMD_URL", shared_server.url)
    monkeypatch.delenv("SVMD_API_KEY", raising=False)
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0, stdin=""):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["svmd", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with warnings.catch_warnings(), pytest.raises(SystemExit) as ending:
            warnings.simplefilter("always", SvmdWarning)
            main()
        outcome = Outcome(ending.value.code or 0, *capfd.readouterr())
        assert outcome.code == code, outcome
        return outcome

    return run
