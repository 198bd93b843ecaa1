"""Metrics and logs, on a server with two API processes."""

import json
import time

from prometheus_client.parser import text_string_to_metric_families

from tests.api.samples import DETECTOR, FLOWERS, ROWS
from tests.support.server import ok, refusal


def samples(http):
    return [sample for family in text_string_to_metric_families(http.get("/metrics").text) for sample in family.samples]


def total(found, name, **labels):
    return sum(sample.value for sample in found if sample.name == name and labels.items() <= sample.labels.items())


def test_every_process_reports_the_sums_of_all(keyed_server, name):
    keyed_server.train(name, keyed_server.upload(FLOWERS), **DETECTOR)
    path = f"/v1/models/{name}/score"
    with keyed_server.client_of_each_process() as clients:
        replies = [ok(http.post(path, json={"rows": ROWS})) for http in clients for _ in range(3)]
        for http in clients:
            refusal(http.post(path, json={"rows": [[1]]}), 422)
            ok(http.get("/health/live"))  # A request is counted just after its reply.
        for found in map(samples, clients):
            assert total(found, "svmd_requests_total", model=name, status="200") == 6
            assert total(found, "svmd_requests_total", model=name, status="422") == 2
            assert total(found, "svmd_request_seconds_count", model=name, route="/v1/models/{ref}/score") == 8
            assert total(found, "svmd_rows_total", model=name) == 6 * len(ROWS)
            assert total(found, "svmd_anomalies_total", model=name) == 6 * sum(replies[0]["is_anomaly"]) > 0
            assert total(found, "svmd_jobs", kind="train", state="succeeded") >= 1
            assert [sample.value for sample in found if sample.name == "svmd_queue_depth"] == [0]


def test_callers_cannot_make_new_series(shared_server):
    for path in ("/v1/models/made-up/predict", "/made-up", "/v1/jobs/made-up/cancel"):
        refusal(shared_server.http.post(path), 404)
    found = samples(shared_server.http)
    assert total(found, "svmd_requests_total", route="/v1/jobs/{id}/cancel", status="404") >= 1
    assert "made-up" not in repr(found)


def test_the_log_is_json_with_request_ids_and_neither_rows_nor_keys(keyed_server, name):
    keyed_server.train(name, keyed_server.upload(FLOWERS), **DETECTOR)
    path, secret = f"/v1/models/{name}/score", "Ada Lovelace"
    good = keyed_server.http.post(path, json={"rows": [[123456.789, 1, 2]]}, headers={"X-Request-ID": f"own-{name}"})
    bad = keyed_server.http.post(path, json={"rows": [[secret, 1, 2]]}, headers={"X-Request-ID": 'no "identifier"'})
    assert good.headers["x-request-id"] == f"own-{name}" and secret in bad.text
    deadline = time.monotonic() + 30
    while f'"{bad.headers["x-request-id"]}"' not in keyed_server.log and time.monotonic() < deadline:
        time.sleep(0.05)
    log = keyed_server.log
    lines = {line.get("request_id"): line for line in map(json.loads, log.splitlines())}
    assert lines[f"own-{name}"].items() >= {"path": path, "status": 200, "model": f"{name}@1"}.items()
    assert lines[bad.headers["x-request-id"]]["code"] == bad.json()["code"]
    assert not [text for text in (secret, "123456.789", keyed_server.key, "identifier") if text in log]
