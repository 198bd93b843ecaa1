"""Every feature through each interface that offers it, on a small and a large generated input.

python -m benchmarks.features [--only WORD] [--cpu] [--shrink 10]

Each figure is the shorter of two runs, or the one run of a slow feature. "First" is the first HTTP call, which fills
the server's caches. "Growth" is how many times longer HTTP takes on the large input, beside how much larger that is.
"""

import argparse
import contextlib
import gzip
import os
import sqlite3
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from sklearn.datasets import dump_svmlight_file

import solver
from benchmarks.harness import Report
from svmd import Client, SvmdWarning
from tests.support.server import SVMD, Server, ok

ROWS = (2_000, 100_000)
SHEET_ROWS = (1_000, 20_000)
TRAINING_ROWS = (1_000, 20_000)
SEARCH_ROWS = (500, 5_000)
EXPLAINED_ROWS = (10, 200)
ENTRIES = (100, 10_000)
SLOW_SECONDS = 0.5

FEATURES = [f"x{number}" for number in range(1, 11)]
KERNEL = {"kernel": "rbf", "gamma": 0.1}
# The SVM's options, what it predicts, and its estimator.
TYPES = {
    "c_svc": (KERNEL | {"C": 1}, "noisy", solver.SVC),
    "nu_svc": (KERNEL | {"nu": 0.5}, "noisy", solver.NuSVC),
    "epsilon_svr": (KERNEL | {"C": 1, "epsilon": 0.3}, "amount", solver.SVR),
    "nu_svr": (KERNEL | {"C": 1, "nu": 0.3}, "amount", solver.NuSVR),
    "one_class": (KERNEL | {"nu": 0.1}, None, solver.OneClassSVM),
    "svdd": (KERNEL | {"nu": 0.1}, None, solver.SVDD),
    "hard_margin": (KERNEL, "apart", None),
    "perceptron": ({}, "apart", solver.Perceptron),
}
PLOTS = {
    "boundary": "c_svc",
    "importance": "c_svc",
    "confusion": "c_svc",
    "roc": "c_svc",
    "calibration": "c_svc",
    "search": "c_svc",
    "fit": "epsilon_svr",
    "scores": "one_class",
}
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode(), 1)),
    "tsv": partial(pl.DataFrame.write_csv, separator="\t"),
    "json": pl.DataFrame.write_json,
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": pl.DataFrame.write_parquet,
    "arrow": pl.DataFrame.write_ipc,
    "xlsx": pl.DataFrame.write_excel,
    "libsvm": lambda frame, path: dump_svmlight_file(frame[FEATURES].to_numpy().copy(), frame["noisy"], str(path)),
    "npy": lambda frame, path: np.save(path, frame.to_numpy()),
}


@dataclass
class Ways:
    """One job through each interface. `command` is the arguments of `svmd`."""

    http: Callable
    client: Callable
    command: list
    estimator: Callable | None = None


@cache
def table(rows, target):
    random = np.random.default_rng(rows)
    X = random.normal(size=(rows, len(FEATURES))).round(4)
    amount = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * random.normal(size=rows)
    targets = {"amount": amount.round(4), "noisy": (amount > 0).astype(int), "apart": (X[:, 0] > 0).astype(int)}
    if target == "apart":
        X[:, 0] += np.where(X[:, 0] > 0, 0.5, -0.5)
    return pl.DataFrame(X, FEATURES).with_columns(**{target: targets[target]} if target else {})


def aim(target):
    """As a request's fields, and as the command's options."""
    return ({"target": target}, ["--target", target]) if target else ({"task": "anomaly"}, ["--task", "anomaly"])


class Features:
    """Each public method sets one feature up at one size. Files, datasets and models are made once."""

    def __init__(self, server):
        self.server, self.http, self.client = server, server.http, Client(server.url)
        self._file, self._dataset, self._model = map(cache, (self._file, self._dataset, self._model))

    def upload(self, format, rows):
        path = self._file(rows, "noisy", format)
        return Ways(partial(self.server.upload, path), partial(self.client.upload, path), ["datasets", "upload", path])

    def train(self, kind, rows):
        svm, target, estimator = TYPES[kind]
        options = [word for name, value in svm.items() for word in (f"--{name}", value)]
        options += ["--svm-type", kind, "--scale", "none", "--validation", "none"]
        ways = self._training(rows, target, options, svm=svm | {"type": kind}, scale="none", validation="none")
        if estimator:
            ways.estimator = partial(estimator(**svm).fit, *self._arrays(rows, target))
        return ways

    def approximate(self, rows):
        options = ["--max-support-vectors", 300, "--validation", "none"]
        return self._training(rows, "noisy", options, max_support_vectors=300, validation="none")

    def search(self, target, rows):
        return self._training(rows, target, [])

    def ask(self, action, kind, rows):
        svm, target, estimator = TYPES[kind]
        model, path = self._usual(kind), self._file(rows, target)
        ways = Ways(
            lambda: self.http.post(f"/v1/models/{model.ref}/{action}", content=path.read_bytes()).raise_for_status(),
            partial(getattr(model, action), table(rows, target)),
            [action, model.ref, path],
        )
        if action != "explain":
            fitted = estimator(**svm).fit(*self._arrays(model.fit["rows"], target))
            ways.estimator = partial(fitted.predict, self._arrays(rows, target)[0])
        return ways

    def evaluate(self, rows):
        model, dataset = self._usual("c_svc"), self._dataset(rows, "noisy")
        return Ways(
            partial(self._job, f"/v1/models/{model.ref}/evaluate", dataset=dataset.id),
            partial(model.evaluate, dataset, progress=False),
            ["evaluate", model.ref, dataset.id],
        )

    def batch(self, format, rows):
        model, dataset, path = self._usual("c_svc"), self._dataset(rows, "noisy"), self.server.folder / f"out.{format}"

        def over_http():
            job = self._job(f"/v1/models/{model.ref}/batch", dataset=dataset.id)
            self._get(f"/v1/jobs/{job['id']}/result", format=format)

        command = ["batch", model.ref, dataset.id, "-o", path]
        return Ways(over_http, lambda: model.batch(dataset, progress=False).download(path), command)

    def plot(self, kind, rows):
        model = self._model(PLOTS[kind], rows)
        over_http = partial(self._get, f"/v1/models/{model.ref}/plots/{kind}")
        return Ways(over_http, partial(model.plot, kind), ["plot", model.ref, kind, "-o", "-"])

    def support_vectors(self, rows):
        model = self._model("c_svc", rows)
        over_http = partial(self._get, f"/v1/models/{model.ref}/support-vectors")
        return Ways(over_http, model.support_vectors, ["models", "support-vectors", model.ref])

    def export(self, format, rows):
        model = self._model("c_svc", rows)
        over_http = partial(self._get, f"/v1/models/{model.ref}/export", format=format)
        return Ways(
            over_http, partial(model.export, format=format), ["export", model.ref, "--format", format, "-o", "-"]
        )

    def import_model(self, format, rows):
        path = self.server.folder / "exported"
        content = self._model("c_svc", rows).export(path, format)
        return Ways(
            lambda: ok(self.http.post("/v1/models/copy/import", content=content)),
            partial(self.client.import_model, "copy", path),
            ["import", "copy", path],
        )

    def listing(self, subject, entries):
        name = self._usual("c_svc").name
        self._fill(subject, entries, name)
        path, arguments = (f"models/{name}/versions", [name]) if subject == "versions" else (subject, [])

        def over_http():
            page = {"next_cursor": ""}
            while (cursor := page["next_cursor"]) is not None:
                page = self._get(f"/v1/{path}", limit=1000, **{"cursor": cursor} if cursor else {}).json()

        command = ["models", "versions", name] if subject == "versions" else [subject, "list"]
        return Ways(over_http, lambda: list(getattr(self.client, subject)(*arguments)), command)

    def _training(self, rows, target, options, **request):
        dataset, (fields, aim_options) = self._dataset(rows, target), aim(target)
        return Ways(
            partial(self.server.train, "trained", dataset.id, **fields, **request),
            partial(self.client.train, "trained", dataset, progress=False, **fields, **request),
            ["train", "trained", dataset.id, *aim_options, *options],
        )

    def _arrays(self, rows, target):
        frame = table(rows, target)
        return frame[FEATURES].to_numpy(order="c"), frame[target].to_numpy() if target else None

    def _file(self, rows, target, format="csv"):
        path = self.server.folder / f"{target}-{rows}.{format}"
        WRITERS[format](table(rows, target), path)
        return path

    def _dataset(self, rows, target):
        return self.client.upload(table(rows, target))

    def _model(self, kind, rows):
        """Validated, so that it has every plot. The grid's second point is near its first, the estimator's."""
        svm, target, _ = TYPES[kind]
        grid = svm | {"gamma": [0.1, 0.1001]} if kind == "c_svc" else svm
        request = aim(target)[0] | {"svm": grid, "validation": {"holdout": 0.2}, "method": "exact"}
        return self.client.train(f"{kind}-{rows}", self._dataset(rows, target), progress=False, **request)

    def _usual(self, kind):
        return self._model(kind, ROWS[0])

    def _get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status()

    def _job(self, path, **request):
        job = self.server.job(path, **request)
        assert job["state"] == "succeeded", job
        return job

    def _fill(self, subject, entries, name):
        """Copies a real entry in the database, since making 10,000 through the API would take minutes."""
        with contextlib.closing(sqlite3.connect(self.server.folder / "svmd-data/svmd.db", timeout=30)) as db, db:
            db.row_factory = sqlite3.Row
            table_name = "versions" if subject == "models" else subject
            where = f"WHERE name = '{name}'" if subject == "versions" else ""
            listed = "DISTINCT name" if subject == "models" else "*"
            (count,) = db.execute(f"SELECT count({listed}) FROM {table_name} {where}").fetchone()
            original = dict(db.execute(f"SELECT * FROM {table_name} {where}").fetchone())
            for number in range(count + 1, entries + 1):
                if subject == "models":
                    db.execute("INSERT INTO models VALUES (?, 1)", [f"copy-{number}"])
                own = {"serial": None, "id": f"{number:024x}", "idempotency_key": None, "job_id": None}
                own |= {"models": {"name": f"copy-{number}"}, "versions": {"version": number}}.get(subject, {})
                row = [own.get(column, value) for column, value in original.items()]
                db.execute(f"INSERT INTO {table_name} VALUES ({', '.join('?' * len(row))})", row)


def catalogue(features):
    """Each feature's name, what its sizes count, the sizes, and its set-up."""
    for format in WRITERS:
        yield f"upload {format}", "rows", SHEET_ROWS if format == "xlsx" else ROWS, partial(features.upload, format)
    for kind in TYPES:
        yield f"train {kind}", "rows", TRAINING_ROWS, partial(features.train, kind)
    yield "train approximate", "rows", ROWS, features.approximate
    for task, target in {"classification": "noisy", "regression": "amount", "anomaly": None}.items():
        yield f"search, {task}", "rows", SEARCH_ROWS, partial(features.search, target)
    yield "predict classes", "rows", ROWS, partial(features.ask, "predict", "c_svc")
    yield "predict numbers", "rows", ROWS, partial(features.ask, "predict", "epsilon_svr")
    yield "score", "rows", ROWS, partial(features.ask, "score", "one_class")
    yield "explain", "rows", EXPLAINED_ROWS, partial(features.ask, "explain", "c_svc")
    yield "evaluate", "rows", ROWS, features.evaluate
    for format in ("csv", "parquet"):
        yield f"batch to {format}", "rows", ROWS, partial(features.batch, format)
    for kind in PLOTS:
        yield f"plot {kind}", "training rows", TRAINING_ROWS, partial(features.plot, kind)
    yield "support vectors", "training rows", TRAINING_ROWS, features.support_vectors
    for format in ("svmd", "libsvm", "onnx"):
        yield f"export {format}", "training rows", TRAINING_ROWS, partial(features.export, format)
    for format in ("svmd", "libsvm"):
        yield f"import {format}", "training rows", TRAINING_ROWS, partial(features.import_model, format)
    for subject in ("datasets", "jobs", "models", "versions"):
        yield f"list {subject}", "entries", ENTRIES, partial(features.listing, subject)


def cpu_clock(server):
    """CPU seconds of this process, of the commands that it has run, and of the server and its workers."""
    family = [psutil.Process(server.process.pid), *server.children()]
    return sum(os.times()[:4]) + sum(sum(process.cpu_times()[:4]) for process in family)


def runs(action, clock):
    times = []
    while len(times) < 2 and sum(times) < SLOW_SECONDS:
        start = clock()
        action()
        times.append(clock() - start)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="Only the features with this word in their name.")
    parser.add_argument("--cpu", action="store_true", help="CPU time over all processes, for a busy machine.")
    parser.add_argument("--shrink", type=int, default=1, help="Divide the large sizes by this.")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", SvmdWarning)
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        clock = partial(cpu_clock, server) if arguments.cpu else time.perf_counter
        environment = os.environ | {"SVMD_URL": server.url}
        run = partial(subprocess.run, env=environment, cwd=folder, capture_output=True, check=True)
        report = Report("Feature", "Input", "Estimator, s", "First, s", "HTTP, s", "Client, s", "Command, s", "Growth")
        for name, unit, (small, large), set_up in catalogue(Features(server)):
            before = None
            for size in (small, max(small, large // arguments.shrink)) if arguments.only in name else ():
                ways = set_up(size)
                estimator = min(runs(ways.estimator, clock)) if ways.estimator else ""
                http = runs(ways.http, clock)
                client = min(runs(ways.client, clock))
                command = min(runs(partial(run, [SVMD, *map(str, ways.command)]), clock))
                growth = f"{min(http) / before:.1f}x for {size // small}x" if before else ""
                report.row(name, f"{size:,} {unit}", estimator, http[0], min(http), client, command, growth)
                before = min(http)


if __name__ == "__main__":
    main()
