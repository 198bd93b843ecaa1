"""Two servers on one Postgres, which is then backed up, lost and restored."""

import os
import subprocess

import pytest

from tests.support import manual
from tests.support.jobs import (
    PLAIN,
    SLOW,
    SLOW_NOISE,
    SLOW_ROWS,
    cancel,
    current,
    ended,
    rows,
    running_jobs,
    submit,
    under_way,
    until,
)
from tests.support.postgres import PrivatePostgres, fresh_database
from tests.support.server import Server, ok, refusal

ROW = [[0.5, 0, 1, 0]]


@pytest.fixture(scope="module")
def postgres():
    with PrivatePostgres() as running:
        yield running


@pytest.fixture(scope="module")
def replicas(postgres, tmp_path_factory):
    """Started together on an empty database, so they race to migrate it."""
    settings = {"database_url": postgres.url, "job_workers": 1, "job_lease_seconds": 2}
    pair = [Server(tmp_path_factory.mktemp("replica"), **settings).start(wait=False) for _ in range(2)]
    try:
        for replica in pair:
            replica.wait_until_ready()
        yield pair
    finally:
        for replica in pair:
            replica.stop()


def test_each_job_runs_once_and_either_replica_answers_for_it(replicas, name):
    dataset = replicas[0].upload(rows(100))
    queued = [submit(replicas[number % 2], name, dataset, **PLAIN) for number in range(12)]
    done = [ended(replicas[0], job) for job in queued]
    assert {job["attempt"] for job in done} == {1}
    assert sorted(job["model"] for job in done) == sorted(f"{name}@{number}" for number in range(1, 13))


def test_a_lost_database_gives_503_but_cached_models_predict_and_all_comes_back(replicas, postgres, name):
    server = replicas[0]
    dataset = server.upload(rows(100))
    server.train(name, dataset, **PLAIN)
    before = server.predict(name, ROW, decision_values=True)
    postgres.kill()
    try:
        upload = server.http.post("/v1/datasets", content=rows(10))
        assert (refusal(upload, 503)["code"], "Retry-After" in upload.headers) == ("database_unavailable", True)
        refusal(server.http.get("/health/ready"), 503)
        assert server.predict(name, ROW, decision_values=True) == before
    finally:
        postgres.start()
    assert server.train(name, dataset, **PLAIN)["version"] == 2


def test_a_backup_restores(replicas, postgres, name, tmp_path):
    def run(start, url):
        command = manual.command("operations.md", start)
        subprocess.run(["sh", "-ec", command], cwd=tmp_path, env=os.environ | {"SVMD_DATABASE_URL": url}, check=True)

    dataset = replicas[0].upload(rows(100))
    replicas[0].train(name, dataset, **PLAIN)
    run("pg_dump", postgres.url)
    with fresh_database() as url:
        run("pg_restore", url)
        with Server(tmp_path, database_url=url, job_workers=0) as restored:
            answers = [server.predict(name, ROW, decision_values=True) for server in (restored, replicas[0])]
            assert answers[0] == answers[1]
            assert ok(restored.http.get(f"/v1/datasets/{dataset['id']}")) == dataset
            assert submit(restored, name, dataset, **PLAIN)["state"] == "queued"


def test_the_job_of_a_dead_replica_is_taken_over(replicas, name):
    until(lambda: all(running_jobs(replica) == 0 for replica in replicas))
    job = under_way(
        replicas[0], submit(replicas[0], name, replicas[0].upload(rows(SLOW_ROWS, noise=SLOW_NOISE)), **SLOW)
    )
    survivor, owner = sorted(replicas, key=running_jobs)
    owner.kill()
    until(lambda: running_jobs(survivor) == 1)
    assert current(survivor, job)["attempt"] == 2
    cancel(survivor, job)
