"""Reading files: a large CSV beside pandas, with its memory and growth, and LIBSVM text beside scikit-learn."""

import argparse
import bz2
import multiprocessing
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.datasets import load_svmlight_file

from app import tables
from benchmarks.harness import Report, best_time, data_folder
from tests.support.server import Server, ok


def write_csv(path, rows):
    """Twelve columns of decimals, one with gaps, four of counts and four of categories."""
    r = np.random.default_rng(0)
    columns = {f"x{n}": r.normal(size=rows).round(5) for n in range(12)}
    columns["x0"][r.random(rows) < 0.02] = np.nan
    columns |= {f"count{n}": r.integers(0, 1000, rows) for n in range(4)}
    colours = pl.Series(["red", "green", "blue", "dark orange"])
    columns |= {f"kind{n}": colours.gather(r.integers(0, 4, rows)) for n in range(4)}
    pl.DataFrame(columns, nan_to_null=True).write_csv(path)
    return path


def prepare(path):
    """All that an upload does between the network and the database."""
    table = tables.read_file(path).table
    tables.profile(table)
    return sum(map(len, tables.to_chunks(table)))


def _growth(path):
    def status(name):
        return 1024 * int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1])

    before = status("VmRSS")
    prepare(path)
    return (status("VmHWM") - before) / path.stat().st_size


def peak_memory(path):
    """What a fresh process grows by at most while it prepares the file, in multiples of the file's size. Linux only."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_growth, path).result()


def upload(server, path):
    with path.open("rb") as file:
        pieces = iter(partial(file.read, 1 << 20), b"")
        return ok(
            server.http.post("/v1/datasets", content=pieces, headers={"content-length": str(path.stat().st_size)})
        )


def report_csv(folder, rows):
    report = Report(
        "Rows", "MB", "pandas read_csv, s", "Read, profile, chunk, s", "Whole upload, s", "Peak memory / size"
    )
    with Server(folder / "server") as server:
        for count in (rows // 10, rows):
            path = write_csv(folder / "table.csv", count)
            seconds = [
                best_time(partial(action, path))[0] for action in (pd.read_csv, prepare, partial(upload, server))
            ]
            report.row(count, path.stat().st_size / 1e6, *seconds, peak_memory(path))


def report_libsvm(folder):
    report = Report("LIBSVM file", "MB", "scikit-learn, s", "svmd, s", "Times faster")
    for name in ("adult", "ijcnn1", "reuters"):
        path = folder / name
        path.write_bytes(bz2.decompress((data_folder() / f"speed/{name}.train.svm.bz2").read_bytes()))
        theirs, ours = (best_time(partial(read, path), 5)[0] for read in (load_svmlight_file, tables.read_file))
        report.row(name, path.stat().st_size / 1e6, theirs, ours, theirs / ours)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    tables.warm_up()
    with tempfile.TemporaryDirectory() as folder:
        report_libsvm(Path(folder))
        report_csv(Path(folder), options.rows)


if __name__ == "__main__":
    main()
