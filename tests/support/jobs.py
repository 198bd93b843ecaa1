"""Rows to train on, and ways to follow jobs and workers."""

import time
from contextlib import suppress

import numpy as np
import polars as pl
import psutil

from tests.support.server import PATIENCE, ok

PLAIN = {"target": "y", "validation": "none"}
SEARCH = {
    "target": "y",
    "svm": {"kernel": "rbf", "C": [1, 10], "gamma": [0.03, 0.1, 0.3, 1]},
    "validation": {"folds": 3},
}
# On `rows(SLOW_ROWS, noise=SLOW_NOISE)` this takes minutes, in short solver blocks.
SLOW = {**PLAIN, "method": "exact", "svm": {"kernel": "rbf", "C": 1e5, "gamma": 1}}
SLOW_ROWS, SLOW_NOISE = 40_000, 3.0


def frame(count, seed=0, noise=0.3):
    """Four columns of numbers, and `y`, which says whether a row lies near the middle."""
    random = np.random.default_rng(seed)
    points = random.normal(size=(count, 4)).round(4)
    near = np.linalg.norm(points, axis=1) + noise * random.normal(size=count) < 1.8
    return pl.DataFrame(points, schema=list("abcd")).with_columns(y=pl.Series(np.where(near, "near", "far")))


def rows(count, seed=0, noise=0.3):
    return frame(count, seed, noise).write_csv()


def until(condition, seconds=PATIENCE):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still not so after {seconds} seconds."
        time.sleep(0.03)
    return value


def submit(server, name, dataset, **request):
    return ok(server.http.post(f"/v1/models/{name}/train", json={"dataset": dataset["id"], **request}))


def current(server, job):
    return ok(server.http.get(f"/v1/jobs/{job['id']}"))


def under_way(server, job):
    """The job, once it has reported progress."""
    until(lambda: (seen := current(server, job))["progress"] > 0 or seen["finished_at"])
    seen = current(server, job)
    assert seen["state"] == "running", seen
    return seen


def ended(server, job):
    return ok(server.http.get(f"/v1/jobs/{job['id']}", params={"wait": PATIENCE}))


def cancel(server, job):
    return ok(server.http.post(f"/v1/jobs/{job['id']}/cancel"))


def running_jobs(server):
    """How many jobs hold one of the server's workers, or None while it is not ready."""
    return server.http.get("/health/ready").json().get("running")


def workers(server):
    """The server's local worker processes."""
    found = []
    for child in server.children():
        with suppress(psutil.NoSuchProcess):
            if "app.jobs.worker" in child.cmdline():
                found.append(child)
    return found


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
