"""What is sent again, seen from a scripted server."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from svmd import Client, SvmdError, Unreachable
from svmd.files import save
from svmd.records import Dataset

HANG_UP = None
JOB = {"id": "j", "kind": "train", "state": "queued", "name": "m", "progress": 0, "warnings": []}


@pytest.fixture
def scripted():
    """Answers with the given statuses in turn, then with 200. Gives a client that has been answered once."""
    script, seen = [], []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            seen.append((self.headers["Idempotency-Key"], self.rfile.read(int(self.headers["Content-Length"] or 0))))
            status = script.pop(0) if script else 200
            if status is not HANG_UP:
                self.send_response(status)
                self.send_header("Content-Type", "application/json" if status == 200 else "application/problem+json")
                self.send_header("Retry-After", "0")
                self.end_headers()
                self.wfile.write(json.dumps(JOB if status == 200 else {"code": "busy", "detail": "Later."}).encode())

        do_GET = do_POST = do_PUT = answer

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

        def start(*statuses, retry_seconds=30):
            client = Client(f"127.0.0.1:{server.server_port}", retry_seconds=retry_seconds)
            client.live()
            seen.clear()
            script.extend(statuses)
            return client, seen

        yield start
        server.shutdown()


def test_a_read_is_repeated(scripted):
    client, seen = scripted(503, HANG_UP)
    assert client.job("j").state == "queued"
    assert len(seen) == 3


def test_a_job_is_asked_for_again_under_the_same_key(scripted):
    client, seen = scripted(HANG_UP, 503, 429)
    client.start_training("m", Dataset(id="d"), "y")
    assert len(seen) == 4
    assert len(set(seen)) == 1
    assert seen[0][0]


@pytest.mark.parametrize("failure", [HANG_UP, 503])
@pytest.mark.parametrize(
    "call",
    [
        lambda client: client.upload(b"x\n1\n"),
        lambda client: client.import_model("m", b"model"),
        lambda client: client.roll_back_alias("m", "production"),
        lambda client: client.set_alias("m", "production", 2),
        lambda client: client.create_key("admin"),
    ],
)
def test_what_may_have_taken_effect_is_not_repeated(scripted, failure, call):
    client, seen = scripted(failure)
    with pytest.raises(SvmdError):
        call(client)
    assert len(seen) == 1


def test_a_file_that_was_turned_away_is_sent_again_whole(scripted, examples):
    client, seen = scripted(429)
    client.upload(examples["moons"])
    assert [body for _, body in seen] == [examples["moons"].read_bytes()] * 2


def test_repeating_ends_with_the_servers_refusal(scripted):
    client, _ = scripted(*[503] * 10_000, retry_seconds=0.1)
    with pytest.raises(SvmdError, match="Later") as refusal:
        client.job("j")
    assert (refusal.value.code, refusal.value.status) == ("busy", 503)


def test_waiting_can_time_out(scripted):
    client, _ = scripted()
    with pytest.raises(TimeoutError, match="still queued"):
        client.job("j").wait(timeout=0.05)


def test_an_absent_server_is_reported_without_a_pause(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: pytest.fail("It waited."))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(Unreachable, match="svmd serve"):
            Client(f"http://127.0.0.1:{unused.getsockname()[1]}").live()


def test_a_broken_download_leaves_the_earlier_file(tmp_path):
    def pieces():
        yield b"half"
        raise Unreachable("connection_lost", "It broke.")

    path = save([b"whole"], tmp_path / "result.csv")
    with pytest.raises(Unreachable):
        save(pieces(), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"whole"]
