"""Upload, train, predict, list, delete and restart, on both databases."""

import hashlib
import uuid

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, OneClassSVM

from tests.api.samples import CLASSIFIER, DETECTOR, FLOWERS, INPUTS, LABELS, PRICES, REGRESSOR, ROWS, X, csv
from tests.support.server import ok, refusal

SCALER = StandardScaler().fit(X)
TIGHT = {"svm": {"tol": 1e-7, "gamma": 0.3}}


def walk(server, path, limit):
    page = ok(server.http.get(path, params={"limit": limit}))
    yield from page["items"]
    while page["next_cursor"]:
        assert len(page["items"]) == limit
        page = ok(server.http.get(path, params={"limit": limit, "cursor": page["next_cursor"]}))
        yield from page["items"]


@pytest.mark.parametrize(
    "sent",
    [
        {"content": FLOWERS},
        {"content": FLOWERS, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        {"files": {"file": ("flowers.csv", FLOWERS)}},
    ],
    ids=["raw", "as curl sends it", "multipart"],
)
def test_a_dataset_is_stored_shown_and_deleted(server, sent):
    reply = server.http.post("/v1/datasets", **sent)
    dataset = ok(reply)
    assert reply.status_code == 201
    assert dataset["name"] == ("flowers.csv" if "files" in sent else "dataset")
    assert (dataset["rows"], dataset["sha256"]) == (150, hashlib.sha256(FLOWERS.encode()).hexdigest())
    assert [column["type"] for column in dataset["columns"]] == ["number"] * 3 + ["category", "number"]
    assert ok(server.http.get(reply.headers["location"])) == dataset
    assert server.http.delete(reply.headers["location"]).status_code == 204
    assert refusal(server.http.get(reply.headers["location"]), 404)["code"] == "dataset_not_found"


def test_a_classifier_answers_as_scikit_learn_does(server, flowers, name):
    version = server.train(name, flowers, **CLASSIFIER, **TIGHT)
    peer = SVC(gamma=0.3, tol=1e-7, break_ties=True).fit(SCALER.transform(X), LABELS)
    reply = server.predict(name, ROWS, decision_values=True)
    assert (reply["model"], version["dataset_sha256"]) == (f"{name}@1", flowers["sha256"])
    assert reply["predictions"] == peer.predict(SCALER.transform(ROWS)).tolist()
    np.testing.assert_allclose(reply["decision_values"], peer.decision_function(SCALER.transform(ROWS)), atol=1e-4)


def test_a_regressor_answers_as_scikit_learn_does(server, flowers, name):
    server.train(name, flowers, **REGRESSOR, scale="none", svm={"tol": 1e-7, "gamma": 0.3, "C": 10})
    peer = SVR(gamma=0.3, C=10, tol=1e-7).fit(X, PRICES)
    np.testing.assert_allclose(server.predict(name, ROWS)["predictions"], peer.predict(ROWS), rtol=1e-6)


def test_a_detector_answers_as_scikit_learn_does(server, flowers, name):
    server.train(name, flowers, **DETECTOR, **TIGHT)
    rows = [*ROWS, [100, 0, 0], [1000, 0, 0]]
    expected = OneClassSVM(gamma=0.3, tol=1e-7).fit(SCALER.transform(X)).decision_function(SCALER.transform(rows))
    reply = server.score(name, rows, decision_values=True)
    np.testing.assert_allclose(reply["decision_values"], expected, atol=1e-4)
    assert reply["is_anomaly"] == (expected < 0).tolist()
    assert max(reply["scores"][:-2]) < reply["scores"][-2] < reply["scores"][-1]


def test_a_job_is_accepted_and_followed(server, flowers, name):
    reply = server.http.post(f"/v1/models/{name}/train", json={"dataset": flowers["id"]} | CLASSIFIER)
    assert reply.status_code == 202
    job = ok(server.http.get(reply.headers["location"], params={"wait": 120}))
    assert (job["kind"], job["state"], job["progress"], job["model"]) == ("train", "succeeded", 1, f"{name}@1")
    assert ok(server.http.get("/v1/jobs", params={"name": name}))["items"] == [job]
    assert ok(server.http.get(f"/v1/jobs/{job['id']}/result"))["model"] == f"{name}@1"
    assert ok(server.http.post(f"/v1/jobs/{job['id']}/cancel")) == job
    assert server.http.delete(reply.headers["location"]).status_code == 204
    refusal(server.http.get(reply.headers["location"]), 404)


def test_a_request_that_is_repeated_under_its_key_makes_one_version(server, flowers, name):
    def send(**request):
        body = {"dataset": flowers["id"]} | request
        return server.http.post(f"/v1/models/{name}/train?wait=120", json=body, headers={"Idempotency-Key": key})

    key = uuid.uuid4().hex
    assert ok(send(**CLASSIFIER)) == ok(send(**CLASSIFIER))
    assert refusal(send(**REGRESSOR), 409)["code"] == "idempotency_key_reused"
    assert len(ok(server.http.get(f"/v1/models/{name}/versions"))["items"]) == 1


def test_predictions_flow_during_a_long_fit_which_can_be_cancelled(server, flowers, name):
    server.train(name, flowers, **CLASSIFIER)
    random = np.random.default_rng(0)
    noise = server.upload(
        csv([*INPUTS, "y"], *random.normal(size=(3, 30_000)).round(4), random.integers(2, size=30_000))
    )
    request = {"target": "y", "method": "exact", "svm": {"C": [1e3, 1e4, 1e5], "gamma": 3}, "validation": {"folds": 10}}
    path = server.http.post(f"/v1/models/{name}/train", json={"dataset": noise["id"]} | request).headers["location"]
    while ok(server.http.get(path, params={"wait": 0.1}))["state"] == "queued":
        pass
    assert {server.predict(name, ROWS[:1])["model"] for _ in range(50)} == {f"{name}@1"}
    assert ok(server.http.get(path))["state"] == "running"
    assert refusal(server.http.delete(f"/v1/datasets/{noise['id']}"), 409)["code"] == "dataset_in_use"
    assert refusal(server.http.get(f"{path}/result"), 409)["code"] == "no_result"
    assert ok(server.http.post(f"{path}/cancel"))["state"] == "cancelled"
    assert server.http.delete(f"/v1/datasets/{noise['id']}").status_code == 204


def test_versions_are_paged_deleted_and_never_renumbered(server, flowers, name):
    for _ in range(3):
        server.train(name, flowers, **CLASSIFIER)
    assert [version["version"] for version in walk(server, f"/v1/models/{name}/versions", 2)] == [3, 2, 1]
    assert server.predict(name, ROWS)["model"] == f"{name}@3"
    assert refusal(server.http.delete(f"/v1/models/{name}"), 422)["code"] == "ambiguous_delete"
    assert server.http.delete(f"/v1/models/{name}@3").status_code == 204
    assert server.predict(name, ROWS)["model"] == f"{name}@2"
    refusal(server.http.post(f"/v1/models/{name}@3/predict", json={"rows": ROWS}), 404)
    assert [model["versions"] for model in walk(server, "/v1/models", 3) if model["name"] == name] == [2]
    assert server.http.delete(f"/v1/models/{name}?all_versions=true").status_code == 204
    refusal(server.http.post(f"/v1/models/{name}/predict", json={"rows": ROWS}), 404)
    assert server.train(name, flowers, **CLASSIFIER)["version"] == 4


def test_a_model_outlives_its_dataset_under_any_name(server):
    name, dataset = f"Größe 尺寸 <b>'{uuid.uuid4().hex}", server.upload(FLOWERS)
    server.train(name, dataset, **CLASSIFIER)
    assert server.http.delete(f"/v1/datasets/{dataset['id']}").status_code == 204
    assert dataset["id"] not in [kept["id"] for kept in walk(server, "/v1/datasets", 7)]
    assert server.predict(name, ROWS)["model"] == f"{name}@1"


def test_everything_is_the_same_after_a_restart(start_server, database_url):
    def answers():
        return [
            server.predict("classifier", ROWS, decision_values=True),
            server.predict("regressor", ROWS),
            server.score("detector", ROWS),
            *(ok(server.http.get(path)) for path in ("/v1/datasets", "/v1/jobs", "/v1/models")),
        ]

    server = start_server(database_url=database_url, job_workers=1)
    dataset = server.upload(FLOWERS)
    for name, request in {"classifier": CLASSIFIER, "regressor": REGRESSOR, "detector": DETECTOR}.items():
        server.train(name, dataset, **request)
    before = answers()
    assert server.stop() == 0
    server.start()
    assert answers() == before
