"""Jobs on two one-thread Dask workers, behind TLS that is set up by the manual's commands."""

import socket
import ssl
import subprocess

import psutil
import pytest

from tests.support import manual
from tests.support.cluster import Cluster
from tests.support.jobs import SEARCH, SLOW, SLOW_NOISE, SLOW_ROWS, cancel, rows, running_jobs, submit, until, workers
from tests.support.server import Server, ok


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "app.py").write_text("raise SystemExit('the wrong module')")
    script = manual.command("cluster.md", "openssl") + manual.command("cluster.md", "export") + "env | grep ^DASK_"
    lines = subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True, text=True).stdout
    tls = dict(line.split("=", 1) for line in lines.splitlines())
    with Cluster(folder, workers=2, protocol="tls", environment=tls) as running:
        prefix = ["env", *lines.splitlines()]
        with Server(folder / "server", prefix=prefix, dask_scheduler=running.address) as running.server:
            until(lambda: ok(running.server.http.get("/health/ready"))["workers"] == 2)
            yield running


def cpu_seconds(cluster):
    return [psutil.Process(worker.pid).cpu_times().user for worker in cluster.workers]


def test_a_search_and_a_batch_give_what_one_machine_gives(cluster, shared_server, name):
    def outcome(server):
        dataset = server.upload(rows(150))
        version = server.train(name, dataset, target="y")
        job = server.job(f"/v1/models/{name}/batch", dataset=dataset["id"])
        return version["svm"], version["validation"], server.http.get(f"/v1/jobs/{job['id']}/result").text

    assert outcome(cluster.server) == outcome(shared_server)
    assert workers(cluster.server) == []


def test_a_search_reports_progress_and_leaves_room_for_other_jobs(cluster, name):
    server = cluster.server
    request = SEARCH | {"svm": {"kernel": "rbf", "C": 10, "gamma": [0.1 * step for step in range(1, 60)]}}
    job = submit(server, name, server.upload(rows(4000, noise=SLOW_NOISE)), **request)
    seen = set()
    until(lambda: seen.add(ok(server.http.get(f"/v1/jobs/{job['id']}"))["progress"]) or len(seen - {0}) >= 2)
    assert server.train(name, server.upload(rows(100)), **SEARCH)["version"] == 1
    assert cancel(server, job)["state"] == "cancelled"


def test_one_search_works_both_workers_until_it_is_cancelled(cluster, name):
    server = cluster.server
    request = SLOW | {"svm": SLOW["svm"] | {"gamma": [1, 2]}, "validation": {"folds": 2}}
    job = submit(server, name, server.upload(rows(SLOW_ROWS, noise=SLOW_NOISE)), **request)
    before = cpu_seconds(cluster)
    until(lambda: all(now > then + 1 for now, then in zip(cpu_seconds(cluster), before, strict=True)), 60)
    assert cancel(server, job)["state"] == "cancelled"
    until(lambda: running_jobs(server) == 0, 30)
    until(lambda: all(psutil.Process(worker.pid).cpu_percent(0.2) < 20 for worker in cluster.workers), 10)


def test_the_scheduler_refuses_a_caller_without_a_certificate(cluster):
    context = ssl.create_default_context(cafile=cluster.folder / "dask.pem")
    context.check_hostname = False
    address = ("127.0.0.1", int(cluster.address.rpartition(":")[2]))
    with socket.create_connection(address, 30) as plain, pytest.raises(ssl.SSLError, match=r"(?i)certificate.required"):
        context.wrap_socket(plain).recv(1)
