"""Predictions a second over HTTP: wrk on one core, the server on another, and ours with its key check, metrics and log.

MLServer's pins clash with ours, so it joins in only from an environment of its own:
`pip install mlserver mlserver-sklearn` there, and pass `--mlserver THAT/bin/mlserver`.
"""

import argparse
import importlib.util
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import joblib
import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from benchmarks.harness import Report, best_time, data_folder
from tests.support.server import Server, free_port, ok

KEY = "benchmark"
HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"}
SERVER_CORE, WRK_CORE = (["taskset", "-c", str(core)] for core in sorted(os.sched_getaffinity(0))[:2])
TELCO_SVM = {"kernel": "rbf", "C": 1.0, "gamma": 0.03}
WRK_SCRIPT = """
wrk.method = "POST"
function init(args) wrk.body = io.open(args[1], "rb"):read("*a") end
function done(summary, latency)
  local failed = 0
  for _, count in pairs(summary.errors) do failed = failed + count end
  local per_second = summary.requests / summary.duration * 1e6
  print(string.format("[%f, %f, %d]", per_second, latency:percentile(99) / 1e3, failed))
end
"""


@dataclass(frozen=True)
class Speed:
    per_second: float
    p99_ms: float


class Load:
    def __init__(self, folder, seconds, rounds):
        self.folder, self.seconds, self.rounds = folder, seconds, rounds
        (folder / "post.lua").write_text(WRK_SCRIPT)

    def best(self, url, document, connections):
        return max((self.once(url, document, connections) for _ in range(self.rounds)), key=lambda s: s.per_second)

    def once(self, url, document, connections):
        body = self.folder / "body.json"
        body.write_text(json.dumps(document))
        labels(url, document)  # warms the server, and waits for what the round before left behind
        command = [*WRK_CORE, "wrk", "-t1", f"-c{connections}", f"-d{self.seconds}s", "--timeout", "30s"]
        command += [f"-H{name}: {value}" for name, value in HEADERS.items()]
        command += ["-s", self.folder / "post.lua", url, "--", body]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        per_second, p99_ms, failed = json.loads(output.splitlines()[-1])
        if failed:
            sys.exit(f"{failed} requests to {url} failed:\n{output}")
        return Speed(per_second, p99_ms)


def labels(url, document):
    reply = ok(httpx.post(url, json=document, headers=HEADERS, timeout=60, trust_env=False))
    return np.array(reply["outputs"][0]["data"] if "outputs" in reply else reply["predictions"])


def as_csv(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(index=False)


def as_rows(matrix):
    return {"rows": matrix.tolist()}


def as_tensor(matrix):
    return {"inputs": [{"name": "rows", "shape": matrix.shape, "datatype": "FP64", "data": matrix.ravel().tolist()}]}


@contextmanager
def running(command, port, ready_path):
    process = subprocess.Popen([*SERVER_CORE, *command], stdout=subprocess.DEVNULL)  # MLServer logs there
    try:
        while process.poll() is None:
            with suppress(httpx.TransportError):
                if httpx.get(f"http://127.0.0.1:{port}{ready_path}", trust_env=False).is_success:
                    break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()


@contextmanager
def fastapi_with(peer, folder):
    port = free_port()
    with running([sys.executable, "-m", "benchmarks.serving_peers", peer, folder, str(port)], port, "/docs") as url:
        yield f"{url}/predict"


@contextmanager
def mlserver(program, folder):
    port = free_port()
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "parallel_workers": 0}
    settings |= {"debug": False, "metrics_endpoint": None, "gzip_enabled": False, "environments_dir": str(folder)}
    model = {"name": "svc", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "svc.joblib"}}
    (folder / "settings.json").write_text(json.dumps(settings | {"metrics_dir": str(folder)}))
    (folder / "model-settings.json").write_text(json.dumps(model))
    with running([program, "start", folder], port, "/v2/models/svc/ready") as url:
        yield f"{url}/v2/models/svc/infer"


def train_peers(folder, X, y, svm, telco):
    model = SVC(**svm, cache_size=1000).fit(X, y)
    joblib.dump(model, folder / "svc.joblib")
    graph = to_onnx(model, X[:1].astype(np.float32), options={"zipmap": False})
    (folder / "svc.onnx").write_bytes(graph.SerializeToString())
    if importlib.util.find_spec("sklearnex"):
        from sklearnex.svm import SVC as IntelSVC

        joblib.dump(IntelSVC(**svm).fit(X.astype(np.float32), y), folder / "intelex.joblib")
    inputs = telco.drop(columns=["customerID", "Churn"])
    numbers = inputs.select_dtypes("number").columns
    columns = [
        ("numbers", make_pipeline(SimpleImputer(), StandardScaler()), list(numbers)),
        ("words", OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(inputs.columns.drop(numbers))),
    ]
    pipeline = make_pipeline(ColumnTransformer(columns), CalibratedClassifierCV(SVC(**TELCO_SVM), cv=3, ensemble=False))
    joblib.dump(pipeline.fit(inputs, telco["Churn"]), folder / "pipeline.joblib")


def compare_on_numbers(load, server, rows, options):
    def measure(url, shape):
        agreement = np.mean(labels(url, shape(rows)) == expected)
        return load.best(url, shape(rows[:1]), options.connections), load.best(url, shape(rows), 2), agreement

    def show(title, one, many, agreement):
        ratios = ours[0].per_second / one.per_second, ours[1].per_second / many.per_second
        report.row(title, one.per_second, one.p99_ms, ratios[0], many.per_second, ratios[1], f"{agreement:.1%}")

    report = Report("Server", "1 row, /s", "p99, ms", "svmd ÷ it", "1,000 rows, /s", "svmd ÷ it", "Same labels")
    with server:
        url = f"{server.url}/v1/models/ijcnn1/predict"
        expected = labels(url, as_rows(rows))
        show("svmd", *(ours := measure(url, as_rows)))
        show("svmd, Open Inference Protocol", *measure(f"{server.url}/v2/models/ijcnn1/infer", as_tensor))
    peers = {"onnx_runtime": "ONNX Runtime", "scikit_learn": "scikit-learn"}
    if (load.folder / "intelex.joblib").exists():
        peers["intelex"] = "scikit-learn-intelex"
    for peer, title in peers.items():
        with fastapi_with(peer, load.folder) as url:
            show(f"FastAPI with {title}", *measure(url, as_rows))
    if options.mlserver:
        with mlserver(options.mlserver, load.folder) as url:
            show("MLServer with scikit-learn", *measure(url, as_tensor))


def compare_on_a_raw_row(load, server, telco, options):
    document = {"rows": telco.drop(columns="Churn")[:1].to_dict("records")}
    report = Report("One telco row, with probabilities", "/s", "p99, ms", "svmd ÷ it")
    with server:
        ours = load.best(f"{server.url}/v1/models/telco/predict", document, options.connections)
    with fastapi_with("pipeline", load.folder) as url:
        peer = load.best(url, document, options.connections)
    for title, speed in {"svmd": ours, "FastAPI with a scikit-learn Pipeline": peer}.items():
        report.row(title, speed.per_second, speed.p99_ms, ours.per_second / speed.per_second)


def measure_during_a_fit(load, server, dataset, row, options):
    """The server is not pinned here, so the fit takes every core that it can."""
    report = Report("svmd, one row", "/s", "p99, ms")
    url = f"{server.url}/v1/models/ijcnn1/predict"
    idle = load.once(url, as_rows(row), options.connections)
    report.row("No job", idle.per_second, idle.p99_ms)
    grid = {"C": np.geomspace(100, 10_000, 20).tolist(), "gamma": [2, 8, 32], "kernel": "rbf"}
    request = {"dataset": dataset["id"], "target": "label", "svm": grid, "method": "exact", "validation": {"folds": 10}}
    job = f"/v1/jobs/{ok(server.http.post('/v1/models/long/train?wait=2', json=request))['id']}"
    rounds = [load.once(url, as_rows(row), options.connections) for _ in range(load.rounds)]
    if ok(server.http.get(job))["state"] != "running":
        sys.exit("The fit did not last as long as the load.")
    ok(server.http.post(f"{job}/cancel"))
    worst = max(rounds, key=lambda speed: speed.p99_ms)
    report.row("While a fit runs (the worst round)", worst.per_second, worst.p99_ms)


def measure_start_and_a_small_fit(server, X, y):
    """On a folder whose server has run before, so nothing is compiled."""
    report = Report("svmd", "Seconds")
    began = time.perf_counter()
    with server:
        report.row("From the command to ready", time.perf_counter() - began)
        some = np.concatenate([np.flatnonzero(y == label)[:75] for label in np.unique(y)])
        request = {"dataset": server.upload(as_csv(X[some], y[some]))["id"], "target": "label", "validation": "none"}
        for title in ("Training on 150 rows, from request to reply: the first", "The second"):
            seconds, job = best_time(lambda: server.job("/v1/models/small/train", **request), repeats=1)
            assert job["state"] == "succeeded", job
            report.row(title, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=3, help="the length of a round")
    parser.add_argument("--rounds", type=int, default=3, help="of which the fastest counts")
    parser.add_argument("--connections", type=int, default=8, help="for requests of one row")
    parser.add_argument("--train-rows", type=int, help="fewer than all, for a quick look")
    parser.add_argument("--mlserver", help="the path of the mlserver program")
    options = parser.parse_args()

    cases = runpy.run_path(str(data_folder() / "speed_cases.py"))
    X, y, X_test, _ = cases["load"]("ijcnn1")
    X, y, rows = X[: options.train_rows].toarray(), y[: options.train_rows].astype(int), X_test[:1000].toarray()
    svm = cases["CASES"]["ijcnn1"][1]
    telco = pd.read_csv(data_folder() / "tables/telco.csv", na_values=" ")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        load = Load(folder, options.seconds, options.rounds)
        train_peers(folder, X, y, svm, telco)
        with Server(folder, api_key=KEY) as server:
            dataset = server.upload(as_csv(X, y))
            server.train("ijcnn1", dataset, target="label", svm=svm, scale="none", validation="none")
            server.train("telco", server.upload(data_folder() / "tables/telco.csv"), target="Churn", svm=TELCO_SVM)
            measure_during_a_fit(load, server, dataset, rows[:1], options)
        measure_start_and_a_small_fit(Server(folder, api_key=KEY), X, y)
        compare_on_numbers(load, Server(folder, api_key=KEY, prefix=SERVER_CORE), rows, options)
        compare_on_a_raw_row(load, Server(folder, api_key=KEY, prefix=SERVER_CORE), telco, options)


if __name__ == "__main__":
    main()
