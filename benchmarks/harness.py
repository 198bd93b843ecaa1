"""What every benchmark shares: the data folder, a timer and a table."""

import os
import sys
import time
from pathlib import Path


def data_folder():
    folder = os.environ.get("SVMD_TEST_DATA")
    if not folder:
        sys.exit("This benchmark needs the public data sets: set SVMD_TEST_DATA to their folder.")
    return Path(folder)


def best_time(action, repeats=3, patience=3.0):
    """The shortest of `repeats` runs, and the last result. Repeating stops once `patience` seconds are spent."""
    times = []
    while len(times) < repeats and sum(times) < patience:
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
    return min(times), result


class Report:
    """A Markdown table, printed row by row as the figures come."""

    def __init__(self, *headings):
        print()
        self.row(*headings)
        self.row(*["---"] * len(headings))

    def row(self, *cells):
        print("| " + " | ".join(map(self._text, cells)) + " |", flush=True)

    @staticmethod
    def _text(cell):
        if isinstance(cell, float):
            return f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.3g}"
        return f"{cell:,}" if isinstance(cell, int) else str(cell)
