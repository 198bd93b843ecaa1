"""Prometheus metrics. With several API processes the counters live in files that all of them read."""

import os
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from app.serving.predictor import Answer
from app.store.jobs import Kind, State

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)

disable_created_metrics()  # type: ignore[no-untyped-call]
_registry = CollectorRegistry()
_requests = Counter("svmd_requests", "Requests answered.", ["method", "route", "model", "status"], registry=_registry)
_seconds = Histogram(
    "svmd_request_seconds", "Time to answer.", ["route", "model"], buckets=_BUCKETS, registry=_registry
)
_rows = Counter("svmd_rows", "Rows predicted or scored.", ["model"], registry=_registry)
_anomalies = Counter("svmd_anomalies", "Rows flagged as anomalies.", ["model"], registry=_registry)


def count_request(method: str, route: str, model: str, status: int, seconds: float) -> None:
    requests, latency = _request_series(method, route, model, status)
    requests.inc()
    latency.observe(seconds)


def count_rows(model: str, answer: Answer) -> None:
    flags = answer.outputs.get("is_anomaly")
    _model_series(_rows, model).inc(len(answer.outputs["predictions"] if flags is None else flags))
    if flags is not None:
        _model_series(_anomalies, model).inc(int(np.count_nonzero(flags)))


def exposition(job_counts: Mapping[tuple[Kind, State], int] | None) -> bytes:
    """The text that Prometheus scrapes. `job_counts` is by kind and state, or None with the database down."""
    shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
    counters = MultiProcessCollector(None) if shared else _registry  # type: ignore[no-untyped-call]
    return generate_latest(counters) + generate_latest(_JobCollector(job_counts))


class _JobCollector:
    def __init__(self, counts: Mapping[tuple[Kind, State], int] | None) -> None:
        self._counts = counts

    def collect(self) -> Iterable[Metric]:
        yield GaugeMetricFamily("svmd_database_up", "Whether the database answers.", self._counts is not None)
        if self._counts is None:
            return
        queued = sum(count for (_, state), count in self._counts.items() if state == "queued")
        yield GaugeMetricFamily("svmd_queue_depth", "Jobs waiting for a worker.", queued)
        jobs = GaugeMetricFamily("svmd_jobs", "Jobs by kind and state.", labels=["kind", "state"])
        for labels, count in self._counts.items():
            jobs.add_metric(labels, count)
        yield jobs


# Finding a series by its labels costs more than counting, so each is found once.
@cache
def _request_series(method: str, route: str, model: str, status: int) -> tuple[Counter, Histogram]:
    return _requests.labels(method, route, model, status), _seconds.labels(route, model)


@cache
def _model_series(counter: Counter, model: str) -> Counter:
    return counter.labels(model)
