"""Random kill -9 of servers, workers, the database and the scheduler under load. A broken promise ends the run."""

import argparse
import logging
import random
import tempfile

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
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    faults.log.setLevel(logging.INFO)
    report = Report("Set-up", *COLUMNS.values())
    for setup in options.setup or faults.VICTIMS:
        victims = random.Random(options.seed).choices(faults.VICTIMS[setup], k=options.kills)
        with tempfile.TemporaryDirectory(prefix="svmd-faults-") as folder:
            counts = faults.run(setup, folder, victims, options.seed)
        report.row(setup, *(counts[column] for column in COLUMNS))


if __name__ == "__main__":
    main()
