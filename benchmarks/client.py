"""What the client and the command add: start-up times, and 100,000 predictions against the in-process estimator.

python -m benchmarks.client [--rows 100000]
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import Report, best_time
from solver import SVC
from svmd import Client
from tests.support.server import SVMD, Server

# Training rows and columns. The fewer the support vectors, the more the journey to the server shows.
MODELS = [(50_000, 22), (10_000, 20), (2_000, 20)]


def problem(rows, columns, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    return X, (np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * random.normal(size=rows) > 1).astype(int)


def start_up():
    report = Report("Start-up", "Seconds")
    commands = {
        "`python -c pass`": [sys.executable, "-c", "pass"],
        "`svmd --help`": [SVMD, "--help"],
        "`from svmd import Client`": [sys.executable, "-c", "from svmd import Client"],
    }
    for label, command in commands.items():
        report.row(label, best_time(partial(subprocess.run, command, capture_output=True, check=True), 10)[0])


def predictions(client, rows):
    report = Report("Support vectors", "Columns", "Rows", "Sent as", "Estimator, s", "Client, s", "Client / estimator")
    for training_rows, columns in MODELS:
        (X, y), (new, _) = problem(min(training_rows, rows), columns, 0), problem(rows, columns, 1)
        estimator = SVC(gamma=1 / columns).fit(X, y)
        model = client.train("m", X, y, svm={"gamma": 1 / columns}, scale="none", validation="none", progress=False)
        own_seconds, expected = best_time(partial(estimator.predict, new), 5)
        names = [given["name"] for given in model.inputs]
        forms = {"NumPy": new, "pandas": pd.DataFrame(new, columns=names), "Polars": pl.DataFrame(new, names)}
        for form, data in forms.items():
            seconds, served = best_time(partial(model.predict, data), 5)
            assert np.mean(served == expected) > 0.999
            report.row(model.fit["support_vectors"], columns, rows, form, own_seconds, seconds, seconds / own_seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    start_up()
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server, Client(server.url) as client:
        predictions(client, rows)


if __name__ == "__main__":
    main()
