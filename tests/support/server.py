"""A real `svmd serve` process on a free loopback port, for tests and benchmarks."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil

SVMD = str(Path(sys.executable).with_name("svmd"))
PATIENCE = 300  # The first start compiles the kernels, perhaps on a busy machine.


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def ok(reply):
    """The JSON of a reply that must be a success."""
    assert reply.is_success, f"{reply.status_code}: {reply.text}"
    return reply.json()


def refusal(reply, status):
    """The problem document of a reply that must have this status."""
    assert reply.status_code == status, f"{reply.status_code}: {reply.text}"
    assert reply.headers["content-type"] == "application/problem+json"
    return reply.json()


class Server:
    """Runs in `folder`. Each keyword is a setting: `api_key="k"` sets SVMD_API_KEY, and `http` then sends it."""

    def __init__(self, folder, *, workers=1, host="127.0.0.1", prefix=(), **settings):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [*prefix, SVMD, "serve", "--host", host, "--port", str(self.port), "--workers", str(workers)]
        self.workers = workers
        self.settings = {name: value for name, value in settings.items() if value is not None}
        self.key = self.settings.get("api_key")
        self.log_path = self.folder / f"server-{self.port}.log"
        self.process = None
        self.http = self.client(self.key)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self.http.close()

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # There is no TLS here, and loading certificates takes longer than most tests.
        return httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE + 10, trust_env=False, verify=False)

    @contextlib.contextmanager
    def client_of_each_process(self):
        """Connections that stay with one API process each. A request id starts with its process's mark."""
        clients, deadline = {}, time.monotonic() + PATIENCE
        try:
            while len(clients) < self.workers:
                assert time.monotonic() < deadline, "One API process took every connection."
                http = self.client(self.key)
                mark = http.get("/health/live").headers["x-request-id"].partition("-")[0]
                if clients.setdefault(mark, http) is not http:
                    http.close()
            yield list(clients.values())
        finally:
            for http in clients.values():
                http.close()

    def start(self, wait=True):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SVMD_")}
        environment |= {f"SVMD_{name.upper()}": str(value) for name, value in self.settings.items()}
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        if wait:
            try:
                self.wait_until_ready()
            except BaseException:
                self.stop()
                raise
        return self

    def wait_until_ready(self):
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(httpx.TransportError):
                if self.http.get("/health/ready").is_success:
                    return
            time.sleep(0.05)
        raise RuntimeError(f"The server did not become ready:\n{self.log}")

    def stop(self):
        """SIGTERM, then SIGKILL for whatever is left. Returns the exit code."""
        if self.process.poll() is None:
            family = self.children()
            self.process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(60)
            self.process.kill()
            _kill(family)
        return self.process.wait()

    def kill(self, children=False):
        """SIGKILL for the server, and for the processes that it started if `children`."""
        family = self.children() if children else []
        self.process.kill()
        _kill(family)
        self.process.wait()

    def restart(self):
        self.stop()
        return self.start()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def upload(self, data, **options):
        """Stores a path, text or bytes, and returns the dataset."""
        content = data.read_bytes() if isinstance(data, Path) else data
        return ok(self.http.post("/v1/datasets", content=content, params=options))

    def job(self, path, **request):
        """Runs the job that `path` starts to its end, however it ends."""
        return ok(self.http.post(path, json=request, params={"wait": PATIENCE}))

    def train(self, name, dataset, **request):
        """Trains on a dataset or its id, and returns the version."""
        identifier = dataset if isinstance(dataset, str) else dataset["id"]
        job = self.job(f"/v1/models/{name}/train", dataset=identifier, **request)
        assert job["state"] == "succeeded", job
        return ok(self.http.get(f"/v1/models/{job['model']}"))

    def predict(self, ref, rows, route="predict", **options):
        """`rows` is a list of rows, or a file's text or bytes."""
        body = {"json": {"rows": rows}} if isinstance(rows, list) else {"content": rows}
        return ok(self.http.post(f"/v1/models/{ref}/{route}", params=options, **body))

    def score(self, ref, rows, **options):
        return self.predict(ref, rows, "score", **options)


def _kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
