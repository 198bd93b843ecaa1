"""The OpenAPI document says all there is to say, and the server keeps to it."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from app.api import application
from tests.api.samples import CLASSIFIER, FLOWERS
from tests.support.server import Server

DOCUMENT = application.routes().openapi()
OPERATIONS = [(method.upper(), path) for path, methods in DOCUMENT["paths"].items() for method in methods]
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def test_every_operation_parameter_and_field_is_described():
    described = {}
    for method, path in OPERATIONS:
        operation = DOCUMENT["paths"][path][method.lower()]
        described[path, method] = operation
        described |= {(path, parameter["name"]): parameter for parameter in operation.get("parameters", ())}
    for name, schema in DOCUMENT["components"]["schemas"].items():
        described |= {(name, field): about for field, about in schema.get("properties", {}).items()}
    assert len(described) > 300
    schemas = {f"#/components/schemas/{name}": schema for name, schema in DOCUMENT["components"]["schemas"].items()}
    resolved = {what: schemas.get(about.get("$ref"), {}) | about for what, about in described.items()}
    assert [what for what, about in resolved.items() if not about.get("description")] == []


@pytest.fixture(scope="module")
def fuzzed(tmp_path_factory):
    """A server to wreck, with a model, and the names that take a request past its first 404."""
    with Server(tmp_path_factory.mktemp("fuzzed"), api_key="fuzz", job_workers=1) as server:
        dataset = server.upload(FLOWERS)
        version = server.train("flowers", dataset, **CLASSIFIER | {"validation": {"folds": 2}, "svm": {"C": 1}})
        yield server, dataset["id"], version["job_id"]


@pytest.mark.parametrize(("method", "path"), sorted(OPERATIONS, key=lambda operation: operation[0] == "DELETE"))
def test_generated_requests_get_no_5xx_and_no_reply_outside_the_schema(fuzzed, method, path):
    server, dataset, job = fuzzed
    real = {"name": "flowers", "ref": "flowers@1", "version": "1", "alias": "canary"}
    real["id"] = dataset if "datasets" in path else job
    if "/v2" in path:
        real["ref"] = "flowers"
    operation = schemathesis.openapi.from_dict(DOCUMENT)[path][method]
    cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode])

    @settings(
        max_examples=20,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, st.integers(0, 3))
    def check(case, unchanged_if_3):
        if unchanged_if_3 < 3:
            case.path_parameters = {part: real.get(part, value) for part, value in case.path_parameters.items()}
            if isinstance(case.body, dict) and "dataset" in case.body:
                case.body["dataset"] = dataset
        case.query.pop("wait", None)
        for framing in ("content-length", "transfer-encoding"):  # with a made-up one it is no HTTP request
            (case.headers or {}).pop(framing, None)
        case.call_and_validate(server.url, headers={"Authorization": "Bearer fuzz"}, checks=CHECKS)

    check()
