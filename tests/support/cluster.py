"""A real Dask scheduler and one-thread workers on loopback, started as an operator starts them."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.server import free_port

DASK = str(Path(sys.executable).with_name("dask"))
ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def environment_without_settings():
    return {name: value for name, value in os.environ.items() if not name.startswith("SVMD_")}


def kill_family(process):
    """kill -9 of a process that we started, and of all that it started."""
    if process.poll() is None:
        for member in [process, *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


class Cluster:
    """`environment` holds Dask's own settings. Without a nanny a worker is one process, and starts sooner."""

    def __init__(self, folder, workers, *, protocol="tcp", environment=None, worker_options=("--no-nanny",)):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        port = free_port()
        self.address = f"{protocol}://127.0.0.1:{port}"
        self._environment = environment_without_settings() | {"DASK_TEMPORARY_DIRECTORY": str(folder)}
        self._environment |= environment or {}
        scheduler = [DASK, "scheduler", "--protocol", protocol, "--port", str(port), *ON_LOOPBACK]
        worker = [DASK, "worker", self.address, "--protocol", protocol, "--nthreads", "1", *ON_LOOPBACK]
        self._commands = [scheduler] + [[*worker, *worker_options]] * workers
        self._processes = [None] * len(self._commands)

    def __enter__(self):
        self.revive()
        return self

    def __exit__(self, *_):
        for process in self._processes:
            kill_family(process)

    @property
    def scheduler(self):
        return self._processes[0]

    @property
    def workers(self):
        return self._processes[1:]

    def revive(self):
        """Start what is not running, as a supervisor would."""
        for place, (command, process) in enumerate(zip(self._commands, self._processes, strict=True)):
            if process is None or process.poll() is not None:
                with (self.folder / f"dask-{place}.log").open("ab") as log:
                    self._processes[place] = subprocess.Popen(
                        command, cwd=self.folder, env=self._environment, stdout=log, stderr=log
                    )
