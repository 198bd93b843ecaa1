"""What can be checked of the compose file with no Docker engine, and that the manual lists every setting."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psycopg
import yaml

from app.settings import Settings
from tests.support.cluster import environment_without_settings, kill_family
from tests.support.jobs import SEARCH, rows
from tests.support.manual import ROOT
from tests.support.postgres import PrivatePostgres
from tests.support.server import Server, free_port

COMPOSE = (ROOT / "docker-compose.yml").read_text()


def test_only_the_api_is_published_or_on_a_network_with_a_way_out():
    compose = yaml.safe_load(COMPOSE)
    internal = {name for name, network in compose["networks"].items() if network["internal"]}
    services = compose["services"].items()
    assert [name for name, service in services if "ports" in service or set(service["networks"]) - internal] == ["api"]


def test_the_commands_of_the_compose_file_train_a_model(tmp_path):
    with PrivatePostgres() as postgres, ExitStack() as stack:
        server = Server(tmp_path, api_key="compose")
        on_this_machine = {
            "/data/": f"{tmp_path}/",
            "/secrets/": f"{tmp_path}/",
            "postgres:5432": f"127.0.0.1:{postgres.port}",
            "scheduler:8786": f"127.0.0.1:{free_port()}",
            "scheduler:8787": f"127.0.0.1:{free_port()}",
            "--host 0.0.0.0 --port 8000": f"--host 127.0.0.1 --port {server.port}",
            "${SVMD_API_KEY:-}": server.key,
            "${SVMD_WORKER_MEMORY:-auto}": "auto",
            "$$": "$",
        }
        text = COMPOSE
        for theirs, ours in on_this_machine.items():
            assert theirs in text
            text = text.replace(theirs, ours)
        services = yaml.safe_load(text)["services"]
        image = environment_without_settings() | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

        def start(name, command=None):
            command = command or services[name]["command"]
            with server.log_path.open("ab") as log:
                process = subprocess.Popen(
                    shlex.split(command) if isinstance(command, str) else command,
                    cwd=tmp_path,
                    env=image | services[name].get("environment", {}),
                    stdout=log,
                    stderr=log,
                )
            stack.callback(kill_family, process)
            return process

        passwords = [start("password").wait() or (tmp_path / "password").read_text() for _ in range(2)]
        assert passwords[0] == passwords[1] and len(passwords[0]) > 32
        with psycopg.connect(postgres.url, autocommit=True) as connection:  # as the Postgres image does
            connection.execute("CREATE USER svmd")
            connection.execute("CREATE DATABASE svmd OWNER svmd")
        start("scheduler")
        start("worker")
        server.process = start("api")
        stack.enter_context(server.http)
        server.wait_until_ready()

        server.train("m", server.upload(rows(200)), **SEARCH)
        assert server.predict("m", [[0, 0, 0, 0]])["predictions"] == ["near"]
        assert passwords[0].strip() not in server.log
        assert start("scheduler", services["scheduler"]["healthcheck"]["test"][1:]).wait() == 0
        (check,) = re.findall(r'^ +CMD (\["python".*)', (ROOT / "Dockerfile").read_text(), re.MULTILINE)
        check = yaml.safe_load(check.replace("8000", str(server.port)))
        assert start("api", check).wait() == 0
        postgres.kill()
        assert start("api", check).wait() == 1


def test_the_manual_lists_every_setting_with_its_default():
    page = (ROOT / "docs/operations.md").read_text().partition("## Keys")[0]
    listed = dict(re.findall(r"^\| `SVMD_(\w+)` \| `?([^|`]+?)`? \|", page, re.MULTILINE))
    fields = Settings.model_fields.items()
    assert listed == {name.upper(): "none" if field.default is None else str(field.default) for name, field in fields}
