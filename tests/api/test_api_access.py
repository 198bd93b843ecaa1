"""Who is let in: with no key, and with keys of each role."""

import re

import pytest
from fastapi.routing import iter_route_contexts

from app.api import application
from tests.api.samples import CLASSIFIER, FLOWERS, ROWS
from tests.support.server import ok, refusal

HEALTH = {"/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready"}
OPEN = HEALTH | {"/", "/docs", "/docs/customers.csv", "/openapi.json"}
OPEN_FOLDERS = {"/static", "/docs/static"}
FOR_PREDICT_KEYS = {
    "GET /metrics",
    "GET /v1/models",
    "GET /v1/models/{ref}",
    "GET /v1/models/{name}/versions",
    "GET /v1/models/{name}/aliases",
    "GET /v1/models/{name}/aliases/{alias}/history",
    "POST /v1/models/{ref}/predict",
    "POST /v1/models/{ref}/score",
    "POST /v1/models/{ref}/explain",
    "GET /v1/models/{ref}/importance",
    "GET /v2",
    "GET /v2/models/{ref}",
    "GET /v2/models/{ref}/ready",
    "POST /v2/models/{ref}/infer",
    "GET /v2/models/{ref}/versions/{version}",
    "GET /v2/models/{ref}/versions/{version}/ready",
    "POST /v2/models/{ref}/versions/{version}/infer",
}


@pytest.fixture(scope="module")
def routes():
    """From the application itself, so that a route left out of the OpenAPI document is walked too."""
    found = list(iter_route_contexts(application.routes().routes))
    assert {route.path for route in found if not route.methods} == OPEN_FOLDERS
    return [(method, route.path) for route in found for method in route.methods or ()]


def call(http, method, path, **options):
    return http.request(method, re.sub(r"\{\w+\}", "absent", path), **options)


@pytest.mark.parametrize("authorization", [None, "Bearer wrong", "Bearer", "Basic the-admin-key", "the-admin-key"])
def test_every_route_is_closed_unless_it_is_listed_as_open(keyed_server, routes, authorization):
    headers = {"Authorization": authorization} if authorization else {}
    assert {path for _, path in routes} > OPEN
    with keyed_server.client() as http:
        for method, path in [*routes, ("GET", "/no/such/route"), ("PATCH", "/v1/datasets"), ("GET", "/docs/")]:
            reply = call(http, method, path, headers=headers, params=None if path in OPEN else {"bad": "option"})
            if path in OPEN:
                assert reply.status_code != 401, path
            else:
                assert (reply.status_code, reply.headers.get("www-authenticate")) == (401, "Bearer"), path


@pytest.mark.parametrize("role", ["predict", "train", "admin"])
def test_each_role_reaches_its_routes_and_no_other(keyed_server, routes, role):
    closed = {f"{method} {path}" for method, path in routes if path not in OPEN}
    for_train_keys = {route for route in closed if "/v1/keys" not in route}
    with keyed_server.client(ok(keyed_server.http.post("/v1/keys", json={"role": role}))["key"]) as http:
        statuses = {route: call(http, *route.split()).status_code for route in closed}
    assert set(statuses.values()) <= {200, 403, 404, 422}
    reached = {route for route, status in statuses.items() if status != 403}
    assert reached == {"predict": FOR_PREDICT_KEYS, "train": for_train_keys, "admin": closed}[role]


@pytest.mark.parametrize(
    "path", ["/static/%2e%2e/v1/datasets", "/static/%2e%2e/access.py", "/docs/static/%2e%2e/core.py"]
)
def test_the_open_folders_lead_nowhere_else(keyed_server, path):
    with keyed_server.client() as http:
        refusal(http.get(path), 404)


def test_the_open_pages_tell_nothing_of_what_is_stored(keyed_server, name):
    dataset = keyed_server.upload(FLOWERS)
    keyed_server.train(name, dataset, **CLASSIFIER)
    keyed_server.predict(name, ROWS)
    with keyed_server.client() as http:
        shown = "".join(http.get(path).text for path in OPEN)
    assert name not in shown and dataset["id"] not in shown


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "svmd.example"}, "foreign_host"),
        ({"Host": "localhost.example:8000"}, "foreign_host"),
        ({"Host": "127.0.0.1.example"}, "foreign_host"),
        ({"Origin": "https://page.example"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
        ({"Origin": "http://localhost:1"}, "foreign_origin"),
        ({"X-Forwarded-For": "127.0.0.1"}, "forwarded_request"),
        ({"X-Forwarded-Uri": "/"}, "forwarded_request"),
        ({"Forwarded": "for=192.0.2.1"}, "forwarded_request"),
        ({"X-Real-IP": "192.0.2.1"}, "forwarded_request"),
        ({"Via": "1.1 proxy"}, "forwarded_request"),
    ],
)
def test_without_a_key_only_this_machines_user_is_served(shared_server, keyed_server, models, headers, code):
    for method, path in [("GET", "/v1/datasets"), ("POST", f"/v1/models/{models.classifier}/predict")]:
        assert refusal(shared_server.http.request(method, path, headers=headers), 403)["code"] == code
    ok(keyed_server.http.get("/v1/datasets", headers=headers))


@pytest.mark.parametrize("host", ["localhost", "LocalHost", "127.0.0.1", "[::1]"])
def test_the_servers_own_page_is_served_without_a_key(shared_server, host):
    authority = f"{host}:{shared_server.port}"
    ok(shared_server.http.get("/v1/datasets", headers={"Host": authority, "Origin": f"http://{authority}"}))


def test_the_first_key_closes_the_server_for_good(start_server):
    server = start_server(job_workers=0)
    made = ok(server.http.post("/v1/keys", json={"name": "ops", "role": "admin"}))
    assert refusal(server.http.get("/v1/models"), 401)["code"] == "missing_key"
    with server.client(made["key"]) as admin:
        (listed,) = ok(admin.get("/v1/keys"))["items"]
        assert (listed["name"], "key" in listed) == ("ops", False)
        assert admin.delete(f"/v1/keys/{made['id']}").status_code == 204
        assert refusal(admin.get("/v1/keys"), 401)["code"] == "wrong_key"
    refusal(server.http.get("/v1/models"), 401)
    written = b"".join(path.read_bytes() for path in server.folder.rglob("*") if path.is_file())
    assert made["id"].encode() in written and made["key"].encode() not in written


def test_an_address_that_is_not_known_for_loopback_gets_a_key_that_is_shown_once(start_server):
    server = start_server(host="127.1", job_workers=0)  # The system reads it as loopback, so nothing is exposed.
    refusal(server.http.get("/v1/models"), 401)
    (key,) = re.findall(r"svmd_[\w-]{40,}", server.restart().log)
    with server.client(key) as admin:
        assert [listed["role"] for listed in ok(admin.get("/v1/keys"))["items"]] == ["admin"]
