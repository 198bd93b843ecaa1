"""Bad input gets a 4xx that names the cause, and leaves nothing behind."""

import pytest

from tests.api.samples import CLASSIFIER, ROWS
from tests.support.server import ok, refusal


def stored(server):
    return [[*ok(server.http.get(f"/v1/{kind}?limit=1000"))["items"]] for kind in ("datasets", "models")]


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ({"content": b""}, "no rows"),
        ({"content": "a,b,c\n1,2,3\n4,5,6,7,8\n9,10,11\n"}, "3"),
        ({"content": "1 1:0.5 2:1\n0 1:nan\n"}, "2"),
        ({"content": '[{"a": 1}, {"a": '}, "json"),
        ({"files": {"data": ("a.csv", "a\n1\n")}}, "'data'"),
        ({"content": "a\n1\n", "params": {"format": "doc"}}, "'format'"),
        ({"content": "a\n1\n", "params": {"haeder": "true"}}, "'haeder'"),
    ],
)
def test_a_bad_upload(server, sent, cause):
    before = stored(server)
    assert cause in refusal(server.http.post("/v1/datasets", **sent), 422)["detail"].lower()
    assert stored(server) == before


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"target": "colour"}, 422, "colour"),
        ({"features": ["length", "height"]}, 422, "height"),
        ({"target": None}, 422, "target"),
        ({"svm": {"C": -1}}, 422, "'svm.C'"),
        ({"svm": {"C": [1, "big"]}}, 422, "'svm.C.1'"),
        ({"svm": {"kernel": "gaussian"}}, 422, "'rbf'"),
        ({"svm": {"kernel": "rbf", "degree": 2}}, 422, "degree"),
        ({"svm": {"c": 1}}, 422, "'svm.c'"),
        ({"validation": {"folds": 1}}, 422, "'validation.folds'"),
        ({"dataset": "nowhere"}, 404, "nowhere"),
        ({"dataset": "a\0b"}, 422, "NUL"),
    ],
)
def test_a_bad_training_request(server, flowers, name, change, status, cause):
    reply = server.http.post(f"/v1/models/{name}/train", json={"dataset": flowers["id"]} | CLASSIFIER | change)
    assert cause in refusal(reply, status)["detail"]
    assert ok(server.http.get("/v1/jobs", params={"name": name}))["items"] == []
    refusal(server.http.get(f"/v1/models/{name}"), 404)


@pytest.mark.parametrize("name", ["a@1", ".hidden", "a" * 129])
def test_a_bad_model_name(server, flowers, name):
    reply = server.http.post(f"/v1/models/{name}/train", json={"dataset": flowers["id"]} | CLASSIFIER)
    assert "'name'" in refusal(reply, 422)["detail"]


def test_one_class_only(server, name):
    dataset = server.upload("x,label\n1,a\n2.5,a\n4,a\n")
    reply = server.http.post(f"/v1/models/{name}/train", json={"dataset": dataset["id"], "target": "label"})
    assert "'label'" in refusal(reply, 422)["detail"]
    assert ok(server.http.get("/v1/jobs", params={"name": name}))["items"] == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('{"rows": [[1, 2]]}', "2 values"),
        ('{"rows": [[1, 2, 3], [1, 2, 3, 4]]}', "Row 2"),
        ('{"rows": [{"length": 1, "width": 2}]}', "depth"),
        ('{"rows": [{"length": 1, "width": "wide", "depth": 3}]}', "width"),
        ('{"rows": [[1, "inf", 3]]}', "width"),
        ("length,width,depth\n1,inf,3\n", "width"),
        ('{"rows": [[1, 1e999, 3]]}', "infinit"),
        ('{"rows": [[1, 2, 3]], "decision_values": true}', "decision_values"),
        ('{"rows": []}', "no rows"),
        ('{"rows": [[1, 2, 3]', "JSON"),
        ("", "no rows"),
    ],
)
def test_bad_rows(shared_server, models, body, cause):
    reply = shared_server.http.post(f"/v1/models/{models.classifier}/predict", content=body)
    assert cause in refusal(reply, 422)["detail"]


@pytest.mark.parametrize(
    ("path", "status", "code"),
    [
        ("nobody/predict", 404, "model_not_found"),
        ("api-classifier@99/predict", 404, "version_not_found"),
        ("api-classifier@canary/predict", 404, "alias_not_found"),
        ("api-classifier/score", 422, "wrong_task"),
        ("api-detector/predict", 422, "wrong_task"),
        ("api-classifier/predict?threshold=0.5", 422, "no_effect"),
        ("api-classifier/predict?decision_values=perhaps", 422, "invalid_request"),
        ("api-classifier/predict?decisionvalues=true", 422, "unknown_option"),
        ("api-classifier/predict?header=true&header=false", 422, "repeated_option"),
        ("api-classifier/predicts", 404, "unknown_route"),
        ("api-classifier/versions", 405, "method_not_allowed"),
        ("a%00b/predict", 422, "nul_character"),
        pytest.param("a" * 9000 + "/predict", 413, "address_too_long", id="long"),
    ],
)
def test_a_bad_address(shared_server, models, path, status, code):
    assert refusal(shared_server.http.post(f"/v1/models/{path}", json={"rows": ROWS}), status)["code"] == code


@pytest.mark.parametrize("announced", [True, False])
def test_a_body_past_the_limit(shared_server, announced):
    pieces = [b" " * 2**16] * 17
    reply = shared_server.http.post("/v1/models/any/train", content=b"".join(pieces) if announced else iter(pieces))
    assert "1 MB" in refusal(reply, 413)["detail"]
