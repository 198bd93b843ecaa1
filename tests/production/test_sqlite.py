"""One machine on SQLite: a crowd of clients, a full disk, and a backup."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support import manual
from tests.support.jobs import PLAIN, rows
from tests.support.server import Server, ok, refusal

ROW = [[0, 0, 0, 0]]


def test_32_clients_upload_train_predict_and_delete_at_once(shared_server, name):
    def client(number):
        server, model = shared_server, f"{name}-{number}"
        for version in (1, 2):
            dataset = server.upload(rows(150, number))
            assert server.train(model, dataset, **PLAIN)["version"] == version
            assert server.predict(f"{model}@{version}", ROW)["predictions"] == ["near"]
            for path in (f"/v1/datasets/{dataset['id']}", f"/v1/models/{model}@{version}"):
                assert server.http.delete(path).status_code == 204

    with ThreadPoolExecutor(32) as threads:
        list(threads.map(client, range(32)))


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux changes the limits of a running process.")
def test_a_disk_that_takes_no_more_gives_503_until_it_does(shared_server, name):
    server, process = shared_server, psutil.Process(shared_server.process.pid)
    dataset = server.upload(rows(100))
    server.train(name, dataset, **PLAIN)
    stored = ok(server.http.get("/v1/datasets"))
    usual = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (1000, usual[1]))
    try:
        for count in (5, 5000):  # the first fails in the database, the second on its way there
            refusal(server.http.post("/v1/datasets", content=rows(count)), 503)
        refusal(server.http.post(f"/v1/models/{name}/train", json={"dataset": dataset["id"], **PLAIN}), 503)
        assert server.predict(name, ROW)["predictions"] == ["near"]
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, usual)
    assert ok(server.http.get("/v1/datasets")) == stored
    assert server.train(name, dataset, **PLAIN)["version"] == 2


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="The sqlite3 command is not installed.")
def test_a_backup_of_a_running_server_restores(shared_server, name, tmp_path):
    dataset = shared_server.upload(rows(100))
    shared_server.train(name, dataset, **PLAIN)
    subprocess.run(["sh", "-ec", manual.command("operations.md", "sqlite3")], cwd=shared_server.folder, check=True)
    shutil.move(shared_server.folder / "backup.db", tmp_path)
    subprocess.run(["sh", "-ec", manual.command("operations.md", "mkdir")], cwd=tmp_path, check=True)
    with Server(tmp_path, job_workers=0) as restored:
        answers = [server.predict(name, ROW, decision_values=True) for server in (restored, shared_server)]
        assert answers[0] == answers[1]
        assert ok(restored.http.get(f"/v1/datasets/{dataset['id']}")) == dataset
