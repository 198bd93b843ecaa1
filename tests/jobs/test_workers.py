"""The life of a job on local workers: cancel, a full queue, dying workers, limits and shutdown."""

import psutil
import pytest

from tests.support.jobs import (
    PLAIN,
    SLOW,
    SLOW_NOISE,
    SLOW_ROWS,
    cancel,
    current,
    ended,
    is_gone,
    rows,
    running_jobs,
    submit,
    under_way,
    until,
    workers,
)
from tests.support.server import Server, refusal


@pytest.fixture(scope="module")
def lone(tmp_path_factory):
    """A server with one worker, in a folder that holds a user's own modules."""
    folder = tmp_path_factory.mktemp("lone")
    for module in ("app", "solver"):
        (folder / f"{module}.py").write_text("raise SystemExit('the wrong module')")
    with Server(folder, job_workers=1, max_queued_jobs=1, job_attempts=2, drain_seconds=0.3) as server:
        server.small, server.large = server.upload(rows(150)), server.upload(rows(SLOW_ROWS, noise=SLOW_NOISE))
        yield server


@pytest.fixture
def slow(lone, name):
    job = under_way(lone, submit(lone, name, lone.large, **SLOW))
    yield job
    cancel(lone, job)


def test_workers_run_below_the_api_whatever_is_in_the_folder(lone, name):
    assert lone.train(name, lone.small, **PLAIN)["version"] == 1
    (worker,) = workers(lone)
    assert min(psutil.Process(thread.id).nice() for thread in worker.threads()) > psutil.Process().nice()


def test_predictions_flow_and_the_queue_fills_while_a_fit_runs(lone, name):
    lone.train(name, lone.small, **PLAIN)
    slow = under_way(lone, submit(lone, name, lone.large, **SLOW))
    waiting = submit(lone, name, lone.small, **PLAIN)
    full = lone.http.post(f"/v1/models/{name}/train", json={"dataset": lone.small["id"], **PLAIN})
    assert (refusal(full, 429)["code"], full.headers["Retry-After"].isdecimal()) == ("queue_full", True)
    assert lone.predict(name, [[0, 0, 0, 0]])["predictions"] == ["near"]
    assert [current(lone, job)["state"] for job in (slow, waiting)] == ["running", "queued"]
    cancel(lone, slow)
    assert ended(lone, waiting)["model"] == f"{name}@2"


def test_cancel_frees_the_cpu_and_makes_no_version(lone, name, slow):
    assert cancel(lone, slow)["state"] == "cancelled"
    until(lambda: running_jobs(lone) == 0, 30)
    (worker,) = workers(lone)
    assert worker.cpu_percent(0.2) < 20
    refusal(lone.http.get(f"/v1/models/{name}"), 404)


def test_a_worker_that_does_not_stop_is_killed(lone, slow):
    (worker,) = workers(lone)
    worker.suspend()
    cancel(lone, slow)
    until(lambda: is_gone(worker), 30)


def test_a_job_whose_workers_die_runs_a_bounded_number_of_times(lone, slow):
    for attempt in (1, 2):
        until(lambda attempt=attempt: current(lone, slow)["attempt"] == attempt)
        workers(lone)[0].kill()
    job = ended(lone, slow)
    assert (job["state"], job["error"]["code"], job["attempt"]) == ("failed", "interrupted", 2)


def test_sigterm_hands_a_long_job_back_and_a_time_limit_then_fails_it(lone, name):
    slow = under_way(lone, submit(lone, name, lone.large, **SLOW))
    (worker,) = workers(lone)
    lone.process.terminate()
    assert lone.process.wait(60) == 0
    assert is_gone(worker)

    lone.settings |= {"job_time_limit": 0.5, "job_attempts": 1, "job_lease_seconds": 600}
    lone.start()
    job = ended(lone, slow)
    assert (job["attempt"], job["error"]["code"]) == (2, "time_limit")
    assert "SVMD_JOB_TIME_LIMIT" in job["error"]["detail"]


def test_a_job_past_the_memory_limit_fails_alone(lone, name):
    memory_mb = until(lambda: running_jobs(lone) == 0 and workers(lone))[0].memory_info().rss // 2**20 + 200
    lone.settings |= {"job_time_limit": 600, "job_memory_mb": memory_mb}
    lone.restart()
    greedy = ended(lone, submit(lone, name, lone.large, **PLAIN, polynomial_features=10))
    assert (greedy["error"]["code"], f"{memory_mb} MB" in greedy["error"]["detail"]) == ("memory_limit", True)
    assert lone.train(name, lone.small, **PLAIN)["version"] == 1
