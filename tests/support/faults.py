"""A fault run: clients upload, train, cancel and move aliases while real processes get kill -9.

Each client repeats a request until it is acknowledged and notes the reply, so it knows exactly what must be stored.
"""

import logging
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import psutil

from tests.support.cluster import Cluster, kill_family
from tests.support.jobs import PLAIN, SEARCH, is_gone, rows, running_jobs, until, workers
from tests.support.postgres import PrivatePostgres
from tests.support.server import PATIENCE, Server, ok

log = logging.getLogger(__name__)

VICTIMS = {
    "sqlite": ["server", "worker", "server and workers"],
    "postgres": ["server", "worker", "server and workers", "database"],
    "dask": ["server", "worker", "database", "scheduler"],
}
CLIENTS = 3
ATTEMPTS = 1000  # so many that no job may fail


def run(setup, folder, victims, seed):
    """Kills each of `victims` in turn, checks every promise, and returns counts of what happened."""
    chance, kills = random.Random(seed), 0
    with Deployment(setup, folder) as deployment, ThreadPoolExecutor(CLIENTS) as threads:
        clients = [Client(deployment.server, f"m{number}", chance.random()) for number in range(CLIENTS)]
        working = [threads.submit(client.work) for client in clients]

        def when(condition):
            until(lambda: deployment.revive() or any(work.done() and work.result() for work in working) or condition())

        try:
            for victim in victims:
                moves = sum(len(client.moves) for client in clients)
                when(lambda moves=moves: sum(len(client.moves) for client in clients) > moves)
                time.sleep(chance.uniform(0, 0.5))
                when(deployment.is_busy)
                deployment.kill(victim, chance)
                kills += 1
                log.info("%s, kill %d: the %s.", setup, kills, victim)
            for client in clients:
                client.finishing.set()
            when(lambda: all(work.done() for work in working))
        finally:
            for client in clients:
                client.http.close()  # which ends its thread, if the run has failed
        for work in working:
            work.result()
        return sum((client.audit() for client in clients), Counter(kills=kills))


class Deployment(ExitStack):
    def __init__(self, setup, folder):
        super().__init__()
        self.postgres = None if setup == "sqlite" else self.enter_context(PrivatePostgres())
        patient = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": str(ATTEMPTS)}
        self.cluster = self.enter_context(Cluster(folder, 2, environment=patient)) if setup == "dask" else None
        self.server = Server(
            folder,
            database_url=self.postgres and self.postgres.url,
            dask_scheduler=self.cluster and self.cluster.address,
            job_workers=1,
            job_lease_seconds=2,
            job_attempts=ATTEMPTS,
            drain_seconds=0,
        )
        self.server.start(wait=False)
        self.push(self.server)

    def revive(self):
        assert self.server.process.poll() is None, f"The server ended by itself:\n{self.server.log[-3000:]}"
        if self.cluster:
            self.cluster.revive()

    def is_busy(self):
        with suppress(httpx.TransportError):
            return running_jobs(self.server)

    def kill(self, victim, chance):
        if victim == "database":
            self.postgres.kill()
            time.sleep(chance.uniform(0, 1))
            self.postgres.start()
        elif victim == "scheduler":
            kill_family(self.cluster.scheduler)
        elif victim == "worker" and self.cluster:
            kill_family(chance.choice(self.cluster.workers))
        elif victim == "worker":
            with suppress(psutil.NoSuchProcess):
                chance.choice(until(lambda: workers(self.server))).kill()
        else:
            family = self.server.children()
            self.server.kill(children=victim == "server and workers")
            self.server.start(wait=False)
            until(lambda: all(map(is_gone, family)), 30)  # no worker outlives its server


class Client:
    def __init__(self, server, name, seed):
        self.server, self.name = server, name
        self.http = server.client()
        self.finishing = threading.Event()
        self.datasets, self.deleted, self.jobs, self.moves = {}, [], {}, []
        self._chance = random.Random(seed)
        self._repeats = 0

    def work(self):
        while not self.finishing.is_set():
            self._round()

    def _round(self):
        chance, model = self._chance, f"/v1/models/{self.name}"
        dataset = ok(self._ask("POST", "/v1/datasets", content=rows(chance.randint(200, 900), chance.getrandbits(32))))
        self.datasets[dataset["id"]] = dataset
        request = {"dataset": dataset["id"], **chance.choice([PLAIN, SEARCH, SEARCH])}
        job = self._start(f"{model}/train", request)
        if chance.random() < 0.25:
            time.sleep(chance.uniform(0, 0.2))
            job = ok(self._ask("POST", f"/v1/jobs/{job['id']}/cancel"))
            assert job["state"] in ("cancelled", "succeeded"), job
        job = self._see_out(job)
        if job["state"] == "succeeded":
            version = int(job["model"].partition("@")[2])
            ok(self._ask("PUT", f"{model}/aliases/production", json={"version": version}))
            self.moves.append(version)
            if chance.random() < 0.3:
                self._see_out(self._start(f"{model}/batch", {"dataset": dataset["id"]}))
        if chance.random() < 0.3:
            assert self._ask("DELETE", f"/v1/datasets/{dataset['id']}").status_code in (204, 404)
            self.deleted.append(self.datasets.pop(dataset["id"]))

    def _start(self, path, request):
        return ok(self._ask("POST", path, json=request, headers={"Idempotency-Key": f"{self.name} {len(self.jobs)}"}))

    def _see_out(self, job):
        deadline = time.monotonic() + PATIENCE
        while not job["finished_at"]:
            assert time.monotonic() < deadline, f"A job is stuck: {job}"
            before, job = job, ok(self._ask("GET", f"/v1/jobs/{job['id']}", params={"wait": 5}))
            if job != before:
                deadline = time.monotonic() + PATIENCE
            assert job["state"] in ("queued", "running", "succeeded"), job
        self.jobs[job["id"]] = job
        return job

    def _ask(self, method, path, **options):
        while True:
            with suppress(httpx.TransportError):
                if (reply := self.http.request(method, path, **options)).status_code != 503:
                    return reply
            self._repeats += 1
            time.sleep(0.1)

    def audit(self):
        http, model = self.server.http, f"/v1/models/{self.name}"
        for dataset in self.datasets.values():
            assert ok(http.get(f"/v1/datasets/{dataset['id']}")) == dataset
            ok(http.post(f"{model}/train", params={"dry_run": True}, json={"dataset": dataset["id"], **PLAIN}))
        for dataset in self.deleted:
            assert http.get(f"/v1/datasets/{dataset['id']}").status_code == 404
        assert {job["id"]: job for job in _listed(http, "/v1/jobs", name=self.name)} == self.jobs

        succeeded = [job for job in self.jobs.values() if job["state"] == "succeeded"]
        made = [job["model"] for job in succeeded if job["kind"] == "train"]
        assert made == [f"{self.name}@{number}" for number in range(1, len(made) + 1)]
        if made:
            assert [version["version"] for version in _listed(http, f"{model}/versions")] == self.moves[::-1]
            assert [move["version"] for move in _listed(http, f"{model}/aliases/production/history")] == self.moves[
                ::-1
            ]
            assert ok(http.get(f"{model}/aliases"))["aliases"] == {"production": self.moves[-1]}
        for ref in made:
            assert self.server.predict(ref, [[0, 0, 0, 0]])["predictions"] == ["near"]
        for job in succeeded:
            if job["kind"] == "batch":
                assert http.get(f"/v1/jobs/{job['id']}/result").text.count("\n") == job["result"]["rows"] + 1
        return Counter(
            uploads=len(self.datasets) + len(self.deleted),
            jobs=len(self.jobs),
            rerun=sum(job["attempt"] > 1 for job in self.jobs.values()),
            cancelled=len(self.jobs) - len(succeeded),
            moves=len(self.moves),
            repeats=self._repeats,
        )


def _listed(http, path, **options):
    page = ok(http.get(path, params=options))
    return page["items"] + (
        _listed(http, path, **options | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
    )
