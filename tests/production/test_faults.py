"""The short form of the fault run: each kind of kill once. `python -m benchmarks.faults` is the long form."""

import pytest

from tests.support import faults


@pytest.mark.parametrize(
    ("setup", "victims"),
    [
        ("sqlite", ["worker", "server"]),
        ("postgres", ["database", "server and workers"]),
        ("dask", ["worker", "scheduler"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_nothing_is_lost_doubled_or_stuck(tmp_path, setup, victims):
    counts = faults.run(setup, tmp_path, victims, seed=7)
    assert counts["moves"] >= len(victims)
