"""Explanations, plots, export and import, through a real server."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.exchange.made import frame_of, numbers
from tests.support.server import Server, ok, refusal

X, TARGETS = numbers()
ROWS = {"rows": X[:3].tolist()}
DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keyed"), api_key="an-admin-key-for-tests") as server:
        dataset = server.upload(frame_of(X, TARGETS["two"]).write_csv())
        server.train("signs", dataset, target="y", svm={"kernel": "rbf", "C": 1, "gamma": 0.2})
        yield server


def test_an_explanation_adds_up_to_the_decision_value(keyed):
    found = keyed.predict("signs", ROWS["rows"], "explain", support_vectors=2)
    predicted = keyed.predict("signs", ROWS["rows"], decision_values=True)
    totals = [base + sum(row.values()) for base, row in zip(found["base_values"], found["contributions"], strict=True)]
    assert totals == pytest.approx(predicted["decision_values"])
    assert (found["model"], found["output"], found["method"]) == ("signs@1", "decision_value", "sampled")
    assert (found["predictions"], found["toward"]) == (predicted["predictions"], [3, 3, 3])
    assert list(map(len, found["support_vectors"])) == [2, 2, 2]
    assert keyed.predict("signs", frame_of(X[:3]).write_csv(), "explain", support_vectors=2) == found


def test_a_predict_key_gets_reasons_but_no_training_row(keyed):
    with keyed.client(ok(keyed.http.post("/v1/keys", json={"role": "predict"}))["key"]) as http:
        found = ok(http.post("/v1/models/signs/explain?support_vectors=5", json=ROWS))
        assert "contributions" in found
        assert "support_vectors" not in found
        assert next(iter(ok(http.get("/v1/models/signs/importance"))["importance"])) == "x1"
        for route in ("export", "export?format=onnx", "plots", "plots/boundary"):
            refusal(http.get(f"/v1/models/signs/{route}"), 403)
        refusal(http.post("/v1/models/other/import", content=b"svm_type"), 403)


def test_plots_drawn_at_once_equal_those_drawn_alone(keyed):
    listed = ok(keyed.http.get("/v1/models/signs/plots"))
    assert listed["columns"] == ["x1", "x2", "x3", "x4"]
    paths = [f"/v1/models/signs/plots/{kind}?format={format}" for kind in listed["kinds"] for format in ("png", "svg")]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(keyed.http.get, paths))
    assert [reply.headers["content-type"] for reply in replies] == ["image/png", "image/svg+xml"] * 5
    assert [reply.content for reply in replies] == [keyed.http.get(path).content for path in paths]
    assert refusal(keyed.http.get("/v1/models/signs/plots/fit"), 422)["code"] == "no_such_plot"


def test_exports_come_back_in_as_new_versions(keyed):
    files = {
        format: keyed.http.get("/v1/models/signs/export", params={"format": format}).raise_for_status()
        for format in ("svmd", "libsvm", "libsvm-range", "onnx")
    }
    assert files["onnx"].headers["content-disposition"].endswith("signs@1.onnx")
    first = keyed.http.post("/v1/models/copy/import", content=files["svmd"].content)
    assert (first.status_code, first.headers["location"]) == (201, "/v1/models/copy@1")
    form = {"file": files["libsvm"].content, "range": files["libsvm-range"].content}
    assert ok(keyed.http.post("/v1/models/copy/import", files=form))["classes"] == [-7, 3]
    original, *copies = (
        keyed.predict(ref, ROWS["rows"], decision_values=True) for ref in ("signs", "copy@1", "copy@2")
    )
    assert copies[0] == original | {"model": "copy@1"}
    assert copies[1]["decision_values"] == pytest.approx(original["decision_values"], abs=3e-4)


def test_a_refused_import_stores_nothing(keyed):
    for content, code in ((pickle.dumps([1]), "pickle_refused"), (b"", "bad_model"), (b"a,b\n1,2\n", "bad_model")):
        assert refusal(keyed.http.post("/v1/models/never/import", content=content), 422)["code"] == code
    refusal(keyed.http.get("/v1/models/never"), 404)


def test_the_tutorial_shows_what_its_script_makes(keyed, tmp_path):
    script = [sys.executable, DOCS / "tutorial" / "make_pictures.py", tmp_path]
    environment = os.environ | {"SVMD_URL": keyed.url, "SVMD_API_KEY": keyed.key}
    printed = subprocess.run(script, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    made = sorted(path.name for path in tmp_path.iterdir())
    assert made == sorted(path.name for path in (DOCS / "tutorial").glob("*.png"))
    page = (DOCS / "tutorial.md").read_text()
    assert all(f"(tutorial/{name})" in page for name in made)
    figures = dict(line.split(": ") for line in printed.splitlines())
    width = {name: float(text.rpartition(" ")[2]) for name, text in figures.items() if "margin width" in text}
    assert width["hard-outlier"] < min(width["maximal-margin"], width["soft-outlier"]) / 2
    assert 8 <= float(figures["one-class"].rpartition(" ")[2].rstrip("%")) <= 10
