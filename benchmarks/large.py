"""A million rows from the least request to a served model, and what a cap on support vectors costs.

python -m benchmarks.large [--rows 1000000] [--only million|capped]
"""

import argparse
import contextlib
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.harness import Report, data_folder
from benchmarks.search import table
from tests.support.server import Server, ok

COLUMNS = 20
TEST_ROWS = 50_000


def wavy(rows, useful):
    """Waves and products of the first `useful` columns decide the class, with a little noise."""
    random = np.random.default_rng(useful)
    X = random.normal(size=(rows, COLUMNS)).round(4)
    first, second, third, fourth = (X[:, start:useful:4] for start in range(4))
    signal = (np.sin(2 * first) + second * third + (fourth**2 - 1) / 2).sum(axis=1)
    return X, (signal / signal.std() + 0.2 * random.normal(size=rows) > 0).astype(int)


@contextlib.contextmanager
def peak_memory(server):
    """Yields a list of the resident bytes of the server and its workers, added to ten times a second."""
    samples, done = [], threading.Event()

    def sample():
        while not done.wait(0.1):
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [psutil.Process(server.process.pid), *server.children()]
                samples.append(sum(process.memory_info().rss for process in family))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        done.set()
        sampler.join()


def million(folder, rows):
    report = Report("Useful columns", "Method", "Seconds", "Peak GB", "Accuracy", "Gradient boosting", "Its seconds")
    for useful in (COLUMNS, 4):
        X, y = wavy(rows + TEST_ROWS, useful)
        frame, path = pl.DataFrame(X).with_columns(label=y), folder / "rows.csv"
        frame[:rows].write_csv(path)
        with Server(folder / f"useful-{useful}") as server, peak_memory(server) as memory:
            start = time.perf_counter()
            version = server.train("m", server.upload(path), target="label")
            server.predict("m", X[:1].tolist())
            seconds = time.perf_counter() - start
            ours = np.mean(server.predict("m", frame[rows:].write_csv())["predictions"] == y[rows:])
        start = time.perf_counter()
        peer = HistGradientBoostingClassifier(random_state=0).fit(X[:rows], y[:rows])
        peer_seconds = time.perf_counter() - start
        scores = (f"{score:.4f}" for score in (ours, peer.score(X[rows:], y[rows:])))
        report.row(
            f"{useful} of {COLUMNS}", version["fit"]["method"], seconds, max(memory) / 1e9, *scores, peer_seconds
        )


def capped(folder):
    def published(name):
        return [data_folder() / f"speed/{name}.{part}.svm.bz2" for part in ("train", "test")]

    report = Report("Table", "Metric", "Exact", "Its support vectors", "At most 1,000")
    with Server(folder / "capped") as server:
        for name, files, target, metric in [
            ("adult", published("adult"), "label", "accuracy"),
            ("ijcnn1", published("ijcnn1"), "label", "accuracy"),
            ("housing", [part.write_csv() for part in table("housing.csv")], "median_house_value", "r2"),
        ]:
            training, test = map(server.upload, files)
            scores, sizes = [], []
            for options in ({"method": "exact"}, {"max_support_vectors": 1000}):
                sizes.append(server.train(name, training, target=target, **options)["fit"]["support_vectors"])
                job = server.job(f"/v1/models/{name}/evaluate", dataset=test["id"])
                result = ok(server.http.get(f"/v1/jobs/{job['id']}/result"))
                scores.append(f"{result['metrics'][metric]:.4f}")
            report.row(name, metric, scores[0], sizes[0], scores[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--only", choices=["million", "capped"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only != "capped":
            million(Path(folder), arguments.rows)
        if arguments.only != "million":
            capped(Path(folder))


if __name__ == "__main__":
    main()
