"""Time and memory as the rows grow: python -m benchmarks.solver_memory"""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from sklearn.base import clone

from benchmarks.harness import Report
from solver import SVC
from solver.warmup import warm_up_training


def _resident(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _fit(model, X, y):
    warm_up_training()
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _resident("VmRSS")
    model.fit(X, y)
    return _resident("VmHWM") - before


def peak_megabytes(model, X, y):
    """What a fit adds to a new process that holds the data. Linux only."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_fit, clone(model), X, y).result()


def main():
    warm_up_training()
    report = Report(
        "Rows", "Features", "cache_size, MB", "Data, MB", "Fit, s", "Peak above the data, MB", "Support vectors"
    )
    for rows, features, budget in ((20_000, 20, 200), (200_000, 20, 200), (20_000, 300, 200), (20_000, 300, 20)):
        X = np.random.default_rng(0).normal(size=(rows, 20))
        y = X[:, 0] * X[:, 1] + X[:, 2] > 0
        X = np.tile(X, features // 20)
        model, start = SVC(cache_size=budget), time.perf_counter()
        model.fit(X, y)
        seconds, peak = time.perf_counter() - start, round(peak_megabytes(model, X, y))
        report.row(rows, features, budget, round(X.nbytes / 2**20), seconds, peak, len(model.support_))


if __name__ == "__main__":
    main()
