"""A batch job on the ijcnn1 model, from request to finished download, beside scikit-learn-intelex on the same file."""

import argparse
import tempfile
import threading
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_svmlight_files
from sklearnex.svm import SVC

from benchmarks.harness import Report, best_time, data_folder
from tests.support.jobs import workers
from tests.support.server import Server

SVM = {"kernel": "rbf", "C": 32.0, "gamma": 2.0}


def time_peer(training, source, result):
    """Polars reads and writes for it, being the fastest way to."""
    model = SVC(**SVM).fit(training.drop("label").to_numpy(order="c"), training["label"].to_numpy())

    def run():
        table = pl.read_csv(source)
        table.select("id", prediction=model.predict(table.drop("id").to_numpy(order="c"))).write_csv(result)

    return best_time(run, 2, patience=30)[0]


def time_ours(server, source, result):
    """Seconds for the upload and for the job with its download, and the most that a worker grew by, in MB."""
    upload, dataset = best_time(lambda: server.upload(source), 1)
    before = {worker: worker.memory_info().rss for worker in workers(server)}
    growth, done = [0], threading.Event()

    def follow_memory():
        while not done.wait(0.05):
            growth.extend(worker.memory_info().rss - rss for worker, rss in before.items())

    def run():
        job = server.job("/v1/models/ijcnn1/batch", dataset=dataset["id"], keep=["id"])
        result.write_bytes(server.http.get(f"/v1/jobs/{job['id']}/result").raise_for_status().content)

    threading.Thread(target=follow_memory, daemon=True).start()
    seconds, _ = best_time(run, 2, patience=30)
    done.set()
    return upload, seconds, max(growth) / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--training-rows", type=int, help="by default all of ijcnn1's")
    options = parser.parse_args()
    X, y, X_test, _ = load_svmlight_files(
        [data_folder() / f"speed/ijcnn1.{part}.svm.bz2" for part in ("train", "test")]
    )
    training = pl.DataFrame(X.toarray()).with_columns(label=y.astype(int))[: options.training_rows]
    asked = pl.DataFrame(X_test.toarray()[np.arange(options.rows) % X_test.shape[0]]).with_row_index("id")

    with tempfile.TemporaryDirectory(prefix="svmd-batch-") as folder:
        source, ours, theirs = (Path(folder, f"{name}.csv") for name in ("source", "ours", "theirs"))
        asked.write_csv(source)
        with Server(folder, job_workers=1) as server:
            dataset = server.upload(training.write_csv())
            server.train("ijcnn1", dataset, target="label", svm=SVM, scale="none", validation="none")
            upload, seconds, growth = time_ours(server, source, ours)
        peer = time_peer(training, source, theirs)
        agreement = (pl.read_csv(ours)["prediction"] == pl.read_csv(theirs)["prediction"]).mean()
    report = Report(
        "Rows", "svmd (s)", "intelex (s)", "Ratio", "Same labels", "Worker growth (MB)", "Upload before (s)"
    )
    report.row(options.rows, seconds, peer, peer / seconds, f"{agreement:.3%}", growth, upload)


if __name__ == "__main__":
    main()
