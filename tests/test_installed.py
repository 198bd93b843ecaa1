"""The README's commands, run on what a user would install: a wheel built from git, used from another folder."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.server import Server

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a `.venv` with the committed project. To spare a download, it borrows this environment's libraries."""
    if not (ROOT / ".git").exists():
        pytest.skip("Installs from git, and this is no clone.")
    folder = tmp_path_factory.mktemp("user")
    venv.create(folder / ".venv", symlinks=True)
    install = ["--python", folder / ".venv/bin/python", "install", "--quiet", "--no-deps", f"git+{ROOT.as_uri()}"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, cwd=folder)
    (packages,) = folder.glob(".venv/lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    (folder / "app.py").write_text("raise SystemExit('This is the user\\'s own app.py.')")
    return folder


def run(folder, url, *command):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("SVMD_", "PYTHONPATH"))}
    done = subprocess.run(command, cwd=folder, env=environment | {"SVMD_URL": url}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_readme_gets_a_user_to_a_prediction(folder):
    server = Server(folder)
    server.command[0] = str(folder / ".venv/bin/svmd")
    _, with_curl, with_command = blocks("README.md", "sh")
    with server:
        output = run(folder, server.url, "bash", "-ec", with_curl.replace("localhost:8000", f"localhost:{server.port}"))
        reply = json.loads(output[output.rindex('{"model"') :])
        assert reply["model"] == "churn@1"
        assert len(reply["predictions"]) == len(reply["probabilities"]) == 2

        run(folder, server.url, "bash", "-ec", with_command)
        assert len((folder / "predictions.csv").read_text().splitlines()) == 1 + 1200
        assert "Yes" in run(folder, server.url, ".venv/bin/python", "-c", *blocks("README.md", "python"))


def test_the_solver_page_runs(folder):
    search, landmarks = (
        run(folder, "", ".venv/bin/python", "-c", block) for block in blocks("docs/solver.md", "python")
    )
    assert float(search.split()[0]) > 0.95
    assert float(landmarks.split()[0]) > 0.98
