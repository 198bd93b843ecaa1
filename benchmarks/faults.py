"""Random kill -9 of servers, workers, the database and the scheduler under load. A broken promise ends the run."""

import argparse
import logging
import random
import tempfile
import time

from benchmarks.harness import Report
from tests.support import faults

COLUMNS = {
    "kills": "Kills",
    "uploads": "Uploads",
    "jobs": "Jobs",
    "rerun": "Jobs run again",
    "cancelled": "Cancelled",
    "moves": "Alias moves",
    "repeats": "Requests repeated",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--setup", choices=faults.VICTIMS, action="append", help="by default all three")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=1800, help="after which a set-up gets no more kills")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    faults.log.setLevel(logging.INFO)
    report = Report("Set-up", *COLUMNS.values())
    for setup in options.setup or faults.VICTIMS:
        chosen = random.Random(options.seed).choices(faults.VICTIMS[setup], k=options.kills)
        deadline = time.monotonic() + options.seconds
        victims = (victim for victim in chosen if time.monotonic() < deadline)
        with tempfile.TemporaryDirectory(prefix="svmd-faults-") as folder:
            counts = faults.run(setup, folder, victims, options.seed)
        report.row(setup, *(counts[column] for column in COLUMNS))


if __name__ == "__main__":
    main()
