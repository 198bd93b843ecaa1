"""A local worker process. It reads one attempt a line from standard input, and writes how each ended."""

import gc
import json
import os
import queue
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

NICENESS = 10


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # sent to the whole group, they are for the server to act on
        signal.signal(number, signal.SIG_IGN)
    inbox: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_read_until_orphaned, args=(inbox,), daemon=True).start()
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that no library's print lands among the replies

    # Imported last, so that a worker which is still loading also ends with its server.
    gc.disable()  # what loads now lives for good
    from app.jobs import work
    from app.jobs.run import Assignment
    from app.store.attempts import Attempt

    work.warm_up()
    gc.freeze()
    gc.enable()
    _give_way_to_the_api()
    print(json.dumps("warm"), file=replies)
    while True:
        assignment = Assignment(os.environ["SVMD_DATABASE_URL"], Attempt(*json.loads(inbox.get())))
        print(json.dumps(work.perform(assignment)), file=replies)


def _give_way_to_the_api() -> None:
    """Only once warm, or on a busy machine the server would take minutes to be ready."""
    if sys.platform == "linux":
        niceness = os.nice(NICENESS)
        for thread in psutil.Process().threads():  # here each has a priority of its own
            with suppress(ProcessLookupError):
                os.setpriority(os.PRIO_PROCESS, thread.id, niceness)
        with suppress(OSError):  # the kernel's first choice when memory runs out
            Path("/proc/self/oom_score_adj").write_text("1000")
    elif sys.platform != "win32":
        os.nice(NICENESS)


def _read_until_orphaned(inbox: "queue.SimpleQueue[str]") -> None:
    """The pipe closes when the server ends, however it ends."""
    for line in sys.stdin:
        inbox.put(line)
    os._exit(0)


if __name__ == "__main__":
    main()
