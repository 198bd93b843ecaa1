"""One search on one Dask worker and on two, each with one thread. Two should be at least 1.6x faster."""

import argparse
import tempfile

from benchmarks.harness import Report, best_time, data_folder
from tests.support.cluster import Cluster
from tests.support.jobs import until
from tests.support.server import Server, ok

GRID = {"kernel": "rbf", "C": [1, 10, 100], "gamma": [0.003, 0.01, 0.03, 0.1, 0.3, 1]}
SEARCHES = {
    "telco, a grid of 18 on 5 folds": ("telco.csv", {"target": "Churn", "svm": GRID, "validation": {"folds": 5}}),
    "housing, automatic": ("housing.csv", {"target": "median_house_value"}),
}


def time_searches(workers, rows):
    """Seconds from request to reply for each search, and what it chose."""
    with (
        tempfile.TemporaryDirectory(prefix="svmd-cluster-") as folder,
        Cluster(folder, workers) as cluster,
        Server(folder, dask_scheduler=cluster.address) as server,
    ):
        until(lambda: ok(server.http.get("/health/ready"))["workers"] == workers)
        timed = []
        for file, request in SEARCHES.values():
            lines = (data_folder() / "tables" / file).read_text().splitlines(keepends=True)
            dataset = server.upload("".join(lines[: rows and rows + 1]))
            timed.append(best_time(lambda d=dataset, r=request: server.train("m", d, **r)["svm"], 2, patience=20))
        return timed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, help="use only the first rows of each file")
    rows = parser.parse_args().rows
    alone, together = time_searches(1, rows), time_searches(2, rows)
    report = Report("Search", "One worker (s)", "Two workers (s)", "Speed-up", "Same choice")
    for name, (one, first), (two, second) in zip(SEARCHES, alone, together, strict=True):
        report.row(name, one, two, one / two, "yes" if first == second else "NO")


if __name__ == "__main__":
    main()
