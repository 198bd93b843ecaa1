"""The life of one server: its start, many small fits, many predictions and a cancel, with its memory along the way."""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import psutil

from benchmarks.harness import Report, best_time
from tests.support import jobs
from tests.support.server import Server, ok

STAGES = 5
CLIENTS = 4


def fit(server, seed):
    """Upload, train, predict and delete. Returns the seconds that the training request took."""
    dataset = server.upload(jobs.rows(150, seed))
    seconds, job = best_time(lambda: server.job("/v1/models/churned/train", dataset=dataset["id"], **jobs.PLAIN), 1)
    server.predict(job["model"], [[0, 0, 0, 0]])
    for path in (f"/v1/models/{job['model']}", f"/v1/datasets/{dataset['id']}"):
        server.http.delete(path).raise_for_status()
    return seconds


def predict(server, count):
    connection = HTTPConnection("127.0.0.1", server.port)  # lighter than httpx, which would take most of the time
    for number in range(count):
        connection.request("POST", "/v1/models/kept/predict", f'{{"rows": [[{number / count}, 0, 0, 0]]}}'.encode())
        reply = connection.getresponse()
        assert reply.read() and reply.status == 200
    connection.close()


def megabytes(processes):
    return sum(process.memory_info().rss for process in processes) / 2**20


def seconds_to_cancel(server):
    dataset = server.upload(jobs.rows(jobs.SLOW_ROWS, noise=jobs.SLOW_NOISE))
    job = jobs.under_way(server, jobs.submit(server, "slow", dataset, **jobs.SLOW))
    start = time.perf_counter()
    jobs.cancel(server, job)
    jobs.until(lambda: jobs.running_jobs(server) == 0)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--predictions", type=int, default=200_000)
    parser.add_argument("--fits", type=int, default=500)
    options = parser.parse_args()
    fits, predictions = options.fits // STAGES, options.predictions // STAGES // CLIENTS
    with tempfile.TemporaryDirectory(prefix="svmd-soak-") as folder, Server(folder) as server:
        server.stop()
        start_seconds, _ = best_time(server.start, 1)
        fit_seconds = [fit(server, 0)]
        jobs.until(lambda: ok(server.http.get("/health/ready"))["workers"] == 2)
        server.train("kept", server.upload(jobs.rows(1000)), **jobs.PLAIN)
        report = Report("Fits", "Predictions", "API process (MB)", "Workers (MB)")
        for stage in range(1, STAGES + 1):
            fit_seconds += [fit(server, stage * fits + number) for number in range(fits)]
            with ThreadPoolExecutor(CLIENTS) as threads:
                list(threads.map(predict, [server] * CLIENTS, [predictions] * CLIENTS))
            memory = megabytes([psutil.Process(server.process.pid)]), megabytes(jobs.workers(server))
            report.row(stage * fits, stage * predictions * CLIENTS, *memory)
        report = Report("From request to reply", "Seconds")
        report.row("A second start, until ready", start_seconds)
        report.row("The first fit of 150 rows", fit_seconds[0])
        report.row("A fit of 150 rows, median", statistics.median(fit_seconds))
        report.row("A cancel, until the worker is free", seconds_to_cancel(server))


if __name__ == "__main__":
    main()
