"""A training request that asks for an alias."""

import pytest

from tests.support.jobs import PLAIN, rows
from tests.support.server import ok, refusal

GOOD = {**PLAIN, "svm": {"kernel": "rbf"}}
POOR = {**PLAIN, "svm": {"kernel": "linear"}}  # the classes are a ball and its shell


@pytest.fixture
def compete(shared_server, name):
    training, judging = (shared_server.upload(rows(200, seed))["id"] for seed in (0, 1))

    def compete(request, **promote):
        body = {"dataset": training, **request, "promote": {"alias": "production", "dataset": judging, **promote}}
        return shared_server.http.post(f"/v1/models/{name}/train?wait=60", json=body)

    return compete


def verdict(reply):
    return ok(reply)["result"]["promotion"]


def test_the_alias_goes_to_a_version_that_is_no_worse(shared_server, name, compete):
    verdicts = [verdict(compete(request)) for request in (POOR, GOOD, POOR, GOOD)]
    assert [(one["promoted"], one["holder"]) for one in verdicts] == [(True, None), (True, 1), (False, 2), (True, 2)]
    assert verdicts[2]["score"] < verdicts[2]["holder_score"] == verdicts[1]["score"]
    assert shared_server.predict(name, [[0, 0, 0, 0]])["model"] == f"{name}@4"


def test_an_error_metric_is_better_when_lower(compete):
    rough, close = ({"target": "a", "validation": "none", "svm": {"C": cost}} for cost in (300, 0.1))
    verdicts = [verdict(compete(request, metric="rmse")) for request in (rough, close, rough)]
    assert verdicts[1]["score"] < verdicts[1]["holder_score"]
    assert [one["promoted"] for one in verdicts] == [True, True, False]


def test_a_version_that_would_break_callers_is_kept_but_not_promoted(shared_server, name, compete):
    compete({**POOR, "features": ["a", "b"]})
    lost = verdict(compete(GOOD))
    assert (lost["promoted"], "'c'" in lost["detail"]) == (False, True)
    assert shared_server.predict(f"{name}@2", [[0, 0, 0, 0]])["predictions"] == ["near"]


def test_a_contest_that_cannot_be_held_is_refused_at_once(compete):
    assert "rmse" in refusal(compete(GOOD, metric="rmse"), 422)["detail"]
    assert "promote.target" in refusal(compete({"task": "anomaly"}), 422)["detail"]
    compete(GOOD)
    assert "regression" in refusal(compete({"target": "a"}), 422)["detail"]
