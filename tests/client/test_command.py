import contextlib
import csv
import io
import os
import pty
import re
import signal
import socket
import subprocess

import numpy as np
import polars as pl
import pytest

from svmd.examples import EXAMPLES
from tests.support.server import SVMD

FIXED = ["--kernel", "rbf", "-C", "1", "--gamma", "0.02"]
ODD = ["<b>bold<b>", "=1+2", "[red]x[red] :smile:", "$x^$"]


def frame_of(outcome):
    return pl.read_csv(outcome.out.encode())


@pytest.fixture
def odd_file(tmp_path):
    random = np.random.default_rng(0)
    rows = [[random.normal(3 * (row % 4)), random.normal(), ODD[row % 4]] for row in range(60)]
    with (tmp_path / "[bold]<i>.csv").open("w", newline="") as file:
        csv.writer(file).writerows([[ODD[2], "wipe\x1b[2Jscreen", ODD[3]], *rows])
    return tmp_path / "[bold]<i>.csv"


def on_a_terminal(*arguments, then=None):
    """The real program's exit code and screen. `then(process, screen)` is called on new output until it is true."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
    process = subprocess.Popen([SVMD, *map(str, arguments)], stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError):  # Linux ends a terminal's output with an error.
        while piece := os.read(ours, 65536):
            screen += piece
            if then and then(process, screen):
                then = None
    os.close(ours)
    return process.wait(), screen.decode()


def test_telco_from_upload_to_a_batch_download(svmd, real_data, name):
    telco = real_data / "tables/telco.csv"
    report = svmd("train", name, telco, "--target", "Churn", "--holdout", "0.2", *FIXED).out
    assert f"{name}@1: classification of Churn (No, Yes)" in report
    assert "customerID (identifier)" in report
    assert float(re.search(r"roc_auc +([\d.]+)", report)[1]) > 0.78

    predicted, source = frame_of(svmd("predict", name, telco)), pl.read_csv(telco, infer_schema=False)
    assert predicted.columns == ["prediction", "probability_No", "probability_Yes"]
    accuracy = svmd("evaluate", name, telco, "--json").json["metrics"]["accuracy"]
    assert accuracy == pytest.approx((predicted["prediction"] == source["Churn"]).mean())

    svmd("batch", name, telco, "--keep", "customerID", "-o", "result.parquet")
    result = pl.read_parquet("result.parquet")
    assert result["customerID"].equals(source["customerID"])
    assert result.select(predicted.columns).equals(predicted)


def test_a_sensor_file_from_upload_to_scores(svmd, examples, name):
    assert (
        "time (absolute_time)" in svmd("train", name, "-", "--task", "anomaly", stdin=svmd("example", "sensor").out).out
    )
    scored = frame_of(svmd("score", name, examples["sensor-fault"]))
    assert scored.columns == ["score", "is_anomaly", "p_value"]
    assert (scored["is_anomaly"] == pl.read_csv(examples["sensor-fault"])["fault"]).mean() > 0.95
    assert "Use score" in svmd("predict", name, examples["sensor"], code=1).err


def test_options_become_the_request(svmd, examples, name):
    dataset = svmd("datasets", "upload", examples["churn"], "--json").json["id"]
    options = ["-t", "Churn", "--kernel", "linear", "-C", "0.1,1", "--class-weight", "Yes=2", "--ignore", "payment"]
    options += ["--type", "support_calls=category", "--validation", examples["churn"], "--no-probability"]
    assert "payment" not in svmd("train", name, dataset, *options, "--dry-run").out
    trained = svmd("train", name, dataset, *options, "--promote", "best", "--promote-on", dataset, "--json")
    request = trained.json["request"]
    assert (request["dataset"], request["ignore"], request["probability"]) == (dataset, ["payment"], False)
    assert (request["svm"]["C"], request["svm"]["class_weight"]) == ([0.1, 1], {"Yes": 2})
    assert (request["types"], trained.json["validation"]["scheme"]) == ({"support_calls": "category"}, "dataset")
    assert f"{name}@1 took best" in trained.err


def test_reading_options_and_warnings(svmd, moons, churn, examples):
    answer = svmd("predict", moons.ref, "-", "--read", "separator==", "--json", stdin="x1=x2\n0=1\n1=-0.5\n").json
    assert answer["predictions"] == ["upper", "lower"]
    outcome = svmd("predict", churn.ref, "-", stdin=examples["churn"].read_text().replace("Monthly", "Weekly"))
    assert re.search("Warning: .*contract", outcome.err)
    assert len(frame_of(outcome)) == 1200


def test_explain_plot_export_and_import(svmd, moons, examples, name, tmp_path):
    assert re.search(r"Row 1: upper.*\n.*\n\(typical row\).*\nx[12]", svmd("explain", moons.ref, "-", stdin="0,1").out)
    assert set(svmd("models", "importance", moons.ref, "--json").json) == {"x1", "x2"}
    assert len(svmd("models", "support-vectors", moons.ref).json["rows"]) == moons.fit["support_vectors"]
    assert "boundary" in svmd("plot", moons.ref).out.split()
    svmd("plot", moons.ref, "boundary")
    assert (tmp_path / f"{moons.ref}-boundary.png").read_bytes().startswith(b"\x89PNG")

    svmd("train", name, "-", "-t", "y", "--validation", "none", stdin="a,y\n0.5,1\n1.5,1\n7.5,2\n9.5,2\n")
    svmd("export", name, "-o", "m.model")
    svmd("export", name, "--format", "libsvm-range")
    assert f"{name}@2" in svmd("import", name, "m.model", "--range", f"{name}@1.range").out
    assert svmd("predict", f"{name}@2", "-", stdin="1.25\n8.5\n").out == "prediction\n1\n2\n"


def test_lists_and_actions(svmd, examples, name):
    dataset = re.search(r"Id (\w+)", svmd("datasets", "upload", examples["moons"], "--name", name).out)[1]
    assert re.search(rf"{dataset} +{name} +300 +3", svmd("datasets").out)
    assert re.search(r"moon +category", svmd("datasets", "show", dataset).out)
    for _ in range(2):
        job = svmd("train", name, dataset, "-t", "moon", "--validation", "none", "--no-wait").out.strip()
        assert "succeeded" in svmd("jobs", "wait", job).out
    assert svmd("jobs", "result", job).json["model"] == svmd("jobs", "show", job, "--json").json["model"] == f"{name}@2"
    assert "already succeeded" in svmd("jobs", "cancel", job, code=1).err
    svmd("jobs", "delete", job)
    assert len(svmd("jobs", "list", "--model", name, "--json").json) == 1

    svmd("aliases", "set", name, "production", 1)
    assert "is now version 2, and was version 1" in svmd("aliases", "set", name, "production", 2).out
    svmd("aliases", "rollback", name, "production")
    assert [move["version"] for move in svmd("aliases", "history", name, "production", "--json").json] == [1, 2, 1]
    assert re.search(rf"{name} +production +1", svmd("aliases").out)
    assert re.search(rf"{name} +classification +2 +2 +production=1", svmd("models").out)
    assert svmd("models", "show", name).out.startswith(f"{name}@1")
    assert len(svmd("models", "versions", name, "--limit", 1).out.splitlines()) == 2

    svmd("aliases", "delete", name, "production")
    assert "--all-versions" in svmd("models", "delete", name, code=2).err
    svmd("models", "delete", name, "--all-versions")
    svmd("datasets", "delete", dataset)
    assert name not in svmd("models").out + svmd("datasets").out
    assert "is ready" in svmd("status").out


def test_keys(svmd, keyed_server, monkeypatch):
    monkeypatch.setenv("SVMD_URL", keyed_server.url)
    assert "SVMD_API_KEY" in svmd("keys", code=1).err
    monkeypatch.setenv("SVMD_API_KEY", keyed_server.key)
    monkeypatch.setenv("SVMD_API_KEY", svmd("keys", "create", "--role", "admin", "--name", "ops").out)
    other = svmd("keys", "create", "--role", "predict", "--json").json
    svmd("keys", "revoke", other["id"])
    assert [bool(key["revoked_at"]) for key in svmd("keys", "--limit", 2, "--json").json] == [True, False]


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["-t", "sun"], 1, "no column 'sun'"),
        (["-t", "moon", "-C", "nan"], 1, "svm.C"),
        (["-t", "moon", "--svm-type", "hard_margin", "--kernel", "linear", "--validation", "none"], 1, "separa"),
        (["-t", "moon", "--read", "header"], 2, "NAME=VALUE"),
        (["-t", "moon", "--validation", "none", "--folds", "3"], 2, "does not go with --folds"),
        (["-t", "moon", "--validation", "absent.csv"], 1, "absent.csv: No such file"),
    ],
)
def test_a_failure_has_its_cause_and_an_exit_code(svmd, examples, name, arguments, code, cause):
    outcome = svmd("train", name, examples["moons"], *arguments, code=code)
    assert cause in outcome.err
    assert outcome.out == ""


def test_with_no_server_it_says_how_to_start_one_and_examples_still_work(svmd, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SVMD_URL", f"http://127.0.0.1:{unused.getsockname()[1]}")
        assert "Start one with `svmd serve`" in svmd("models", code=3).err
        for name, example in EXAMPLES.items():
            assert name in svmd("example").out
            assert example.target in [*frame_of(svmd("example", name)).columns, None]


def test_users_text_is_shown_as_typed_and_cannot_steer_the_terminal(svmd, odd_file, name):
    model = f"{name} [bold]$x^$ <b> :smile:"
    code, screen = on_a_terminal("train", model, odd_file, "-t", ODD[3], *FIXED)
    assert code == 0, screen
    assert [text for text in [model, *ODD, r"wipe\x1b[2Jscreen"] if text not in screen] == []
    assert "\x1b[2J" not in screen
    assert odd_file.name in svmd("datasets").out

    _, screen = on_a_terminal("predict", model, odd_file)
    assert {row["prediction"] for row in csv.DictReader(io.StringIO(screen))} == set(ODD)
    for command in ("predict", "batch"):
        assert set(frame_of(svmd(command, model, odd_file))["prediction"]) == {*ODD, "'=1+2"} - {"=1+2"}


def test_progress_is_shown_and_ctrl_c_cancels_the_job(svmd, client, name):
    random = np.random.default_rng(0)
    noise = client.upload(pl.DataFrame(random.normal(size=(20_000, 10))).with_columns(y=random.random(20_000) < 0.5))

    def interrupt(process, screen):
        if f"Training [b]{name}".encode() not in screen:
            return False
        process.send_signal(signal.SIGINT)
        return True

    slow = ["-C", "100,1000,10000", "--folds", "20", "--method", "exact"]
    code, screen = on_a_terminal("train", f"[b]{name}", noise.id, "-t", "y", *slow, then=interrupt)
    assert code == 130
    assert "The job is cancelled" in screen
    assert [job.state for job in client.jobs(name=f"[b]{name}")] == ["cancelled"]


def test_a_closed_pipe_ends_it_quietly(svmd, churn, examples, tmp_path):
    pl.concat([pl.read_csv(examples["churn"])] * 10).write_csv(tmp_path / "long.csv")
    with subprocess.Popen(
        [SVMD, "predict", churn.ref, "long.csv"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline().startswith(b"prediction,")
        process.stdout.close()
        assert process.stderr.read() == b""
