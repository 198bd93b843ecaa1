import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.samples import CLASSIFIER, FLOWERS, REGRESSOR, ROWS
from tests.support.server import ok, refusal


def train_versions(server, name, dataset):
    for gamma in (0.1, 1):
        server.train(name, dataset, **REGRESSOR, svm={"gamma": gamma})


def move(server, name, version, alias="production", **options):
    return server.http.put(f"/v1/models/{name}/aliases/{alias}", json={"version": version} | options)


def test_an_alias_shields_callers_and_rolls_back(server, flowers, name):
    alias = f"/v1/models/{name}/aliases/production"
    train_versions(server, name, flowers)
    assert server.predict(name, ROWS)["model"] == f"{name}@2"
    ok(move(server, name, 1, expected_version=0))
    assert [server.predict(name + at, ROWS)["model"] for at in ("", "@latest")] == [f"{name}@1", f"{name}@2"]
    assert refusal(server.http.delete(f"/v1/models/{name}@1"), 409)["code"] == "version_has_alias"
    assert refusal(move(server, name, 2, expected_version=2), 409)["code"] == "alias_moved"
    assert ok(move(server, name, 2, expected_version=1))["previous_version"] == 1
    assert server.predict(name, ROWS)["model"] == f"{name}@2"
    assert ok(server.http.post(f"{alias}/rollback"))["version"] == 1
    assert server.predict(f"{name}@production", ROWS)["model"] == f"{name}@1"
    assert ok(server.http.get(f"/v1/models/{name}/aliases")) == {"aliases": {"production": 1}}
    assert server.http.delete(alias).status_code == 204
    assert [entry["version"] for entry in ok(server.http.get(f"{alias}/history"))["items"]] == [None, 1, 2, 1]
    assert server.predict(name, ROWS)["model"] == f"{name}@2"


@pytest.mark.parametrize(
    ("successor", "cause"), [(CLASSIFIER, "task"), (REGRESSOR | {"features": ["length", "width"]}, "'depth'")]
)
def test_a_move_that_would_break_callers_needs_force(server, flowers, name, successor, cause):
    server.train(name, flowers, **REGRESSOR)
    server.train(name, flowers, **successor)
    ok(move(server, name, 1))
    assert cause in refusal(move(server, name, 2), 409)["detail"]
    assert server.predict(name, ROWS)["model"] == f"{name}@1"
    assert ok(move(server, name, 2, force=True))["version"] == 2


@pytest.mark.parametrize("alias", ["latest", "3", "a b"])
def test_an_alias_cannot_look_like_another_ref(shared_server, models, alias):
    assert "'alias'" in refusal(move(shared_server, "api-regressor", 1, alias), 422)["detail"]


def test_of_racing_moves_from_one_version_one_wins(server, flowers, name):
    train_versions(server, name, flowers)
    ok(move(server, name, 1))
    with ThreadPoolExecutor(8) as pool:
        statuses = Counter(pool.map(lambda _: move(server, name, 2, expected_version=1).status_code, range(8)))
    assert statuses == {200: 1, 409: 7}


def test_training_takes_an_alias_only_if_it_is_no_worse(server, flowers, name):
    promote = {"alias": "production", "dataset": flowers["id"]}
    for C, holder in [(0.1, 1), (0.001, 1), (10, 3)]:
        server.train(name, flowers, **REGRESSOR, svm={"C": C}, promote=promote)
        assert server.predict(name, ROWS)["model"] == f"{name}@{holder}"


def test_a_hundred_moves_under_load_fail_no_request(keyed_server, name):
    def ask_until_done(_):
        with keyed_server.client(keyed_server.key) as http:
            replies = []
            while not done.is_set():
                replies.append(ok(http.post(f"/v1/models/{name}/predict", json={"rows": ROWS})))
            return replies

    train_versions(keyed_server, name, keyed_server.upload(FLOWERS))
    expected = {ref: keyed_server.predict(ref, ROWS) for ref in (f"{name}@1", f"{name}@2")}
    assert expected[f"{name}@1"]["predictions"] != expected[f"{name}@2"]["predictions"]
    done = threading.Event()
    with ThreadPoolExecutor(4) as pool:
        batches = pool.map(ask_until_done, range(4))
        try:
            for turn in range(100):
                ok(move(keyed_server, name, 1 + turn % 2))
        finally:
            done.set()
    replies = [reply for batch in batches for reply in batch]
    assert {reply["model"] for reply in replies} == expected.keys()
    assert all(reply == expected[reply["model"]] for reply in replies)


def test_every_process_sees_a_move_a_delete_and_a_revoked_key_within_a_second(keyed_server, name):
    def everywhere(ref, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        replies = [http.post(f"/v1/models/{ref}/predict", json={"rows": ROWS}, headers=headers) for http in clients]
        return [reply.json().get("model", reply.status_code) for reply in replies]

    train_versions(keyed_server, name, keyed_server.upload(FLOWERS))
    ok(move(keyed_server, name, 1))
    with keyed_server.client_of_each_process() as clients:
        key = ok(keyed_server.http.post("/v1/keys", json={"role": "predict"}))
        assert everywhere(name, key["key"]) == [f"{name}@1"] * 2
        ok(move(keyed_server, name, 2))
        assert keyed_server.http.delete(f"/v1/models/{name}@1").status_code == 204
        assert keyed_server.http.delete(f"/v1/keys/{key['id']}").status_code == 204
        time.sleep(1)
        assert everywhere(name) == [f"{name}@2"] * 2
        assert everywhere(f"{name}@1") == [404] * 2
        assert everywhere(name, key["key"]) == [401] * 2
