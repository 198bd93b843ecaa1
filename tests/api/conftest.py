from types import SimpleNamespace

import pytest

from tests.api.samples import CLASSIFIER, DETECTOR, FLOWERS, REGRESSOR
from tests.support.server import Server

FIXED = {"svm": {"kernel": "rbf", "C": 1, "gamma": 0.3}, "validation": {"folds": 3}}


@pytest.fixture(scope="session")
def flowers(server):
    return server.upload(FLOWERS)


@pytest.fixture(scope="session")
def models(shared_server):
    """A version of each kind on the shared server, as refs, and the dataset that they came from."""
    dataset = shared_server.upload(FLOWERS)
    requests = {
        "classifier": CLASSIFIER,
        "calibrated": CLASSIFIER | FIXED,
        "regressor": REGRESSOR,
        "detector": DETECTOR | {"svm": {"nu": 0.1, "gamma": 0.3}, "validation": "auto"},
    }
    refs = {kind: shared_server.train(f"api-{kind}", dataset, **request)["ref"] for kind, request in requests.items()}
    return SimpleNamespace(dataset=dataset, **refs)


@pytest.fixture(scope="session")
def keyed_server(tmp_path_factory):
    """Two API processes behind an admin key."""
    with Server(tmp_path_factory.mktemp("keyed"), workers=2, api_key="the-admin-key", job_workers=1) as running:
        yield running
