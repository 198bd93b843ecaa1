"""The Open Inference Protocol, as NVIDIA's own client speaks it."""

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.api.samples import CLASSIFIER, FLOWERS, LABELS, ROWS, X, csv
from tests.support.server import ok, refusal

MATRIX = np.array(ROWS)


@pytest.fixture
def client(shared_server):
    with triton.InferenceServerClient(f"127.0.0.1:{shared_server.port}") as connected:
        yield connected


def inputs(matrix, binary=True):
    tensor = triton.InferInput("any name", list(matrix.shape), np_to_triton_dtype(matrix.dtype))
    return [tensor.set_data_from_numpy(matrix, binary_data=binary)]


def outputs_of(result):
    arrays = {output["name"]: result.as_numpy(output["name"]) for output in result.get_response()["outputs"]}
    return {
        name: [value.decode() if isinstance(value, bytes) else value for value in array.tolist()]
        for name, array in arrays.items()
    }


def own_reply(server, ref, rows):
    reply = server.predict(ref, rows, "score" if "detector" in ref else "predict", decision_values=True)
    return {field: values for field, values in reply.items() if field not in ("model", "warnings")}


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("kind", ["classifier", "calibrated", "regressor", "detector"])
def test_the_answers_are_those_of_predict(shared_server, models, client, kind, binary):
    name = f"api-{kind}"
    offered = client.get_model_metadata(name)["outputs"]
    asked = None if binary else [triton.InferRequestedOutput(out["name"], binary_data=False) for out in offered]
    result = client.infer(name, inputs(MATRIX, binary), outputs=asked, request_id="r1")
    assert outputs_of(result) == own_reply(shared_server, name, ROWS)
    reply = result.get_response()
    assert (reply["model_name"], reply["model_version"], reply["id"]) == (name, "1", "r1")
    for promised, given in zip(offered, reply["outputs"], strict=True):
        assert given["shape"] == [len(ROWS) if size < 0 else size for size in promised["shape"]]
        assert (given["name"], given["datatype"]) == (promised["name"], promised["datatype"])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8, np.int64, np.uint16, np.bool_])
def test_each_numeric_type(shared_server, models, client, dtype):
    matrix = np.abs(MATRIX).astype(dtype)
    result = client.infer("api-regressor", inputs(matrix), model_version="1")
    assert outputs_of(result) == own_reply(shared_server, "api-regressor", matrix.astype(float).tolist())


@pytest.mark.parametrize("compression", ["gzip", "deflate"])
def test_a_large_compressed_request(shared_server, models, client, compression):
    matrix, asked = np.tile(MATRIX, (500, 1)), [triton.InferRequestedOutput("predictions")]
    result = client.infer("api-classifier", inputs(matrix), outputs=asked, request_compression_algorithm=compression)
    assert outputs_of(result) == {"predictions": 500 * shared_server.predict("api-classifier", ROWS)["predictions"]}


@pytest.mark.parametrize("binary", [True, False])
def test_rows_with_words_travel_as_bytes(shared_server, client, name, binary):
    dataset = shared_server.upload(csv(["species", "length", "width"], LABELS, X[:, 0], X[:, 1]))
    shared_server.train(name, dataset, target="width", validation="none")
    assert client.get_model_metadata(name)["inputs"] == [{"name": "rows", "datatype": "BYTES", "shape": [-1, 2]}]
    result = client.infer(name, inputs(np.array([["iris", "9.5"], ["rosé", "11"]], dtype=object), binary))
    assert outputs_of(result) == own_reply(shared_server, name, [["iris", 9.5], ["rosé", 11]])
    assert "rosé" in result.get_response()["parameters"]["unseen_category"]


def test_a_flat_tensor_is_one_row_or_the_only_column(shared_server, models, client, name):
    assert outputs_of(client.infer("api-regressor", inputs(MATRIX[0]))) == own_reply(
        shared_server, "api-regressor", ROWS[:1]
    )
    shared_server.train(name, models.dataset, **CLASSIFIER | {"features": ["length"]})
    assert outputs_of(client.infer(name, inputs(MATRIX[:, 0]))) == own_reply(
        shared_server, name, MATRIX[:, :1].tolist()
    )


def test_metadata_and_readiness(models, client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert client.is_model_ready("api-classifier") and client.is_model_ready("api-classifier", "1")
    assert not client.is_model_ready("api-classifier", "2") and not client.is_model_ready("absent")
    assert client.get_model_metadata("api-classifier", "1")["inputs"][0]["shape"] == [-1, 3]


@pytest.mark.parametrize(
    ("model", "matrix", "options", "cause"),
    [
        ("absent", MATRIX, {}, "no model 'absent'"),
        ("api-classifier", MATRIX[:, :2], {}, "takes 3"),
        ("api-classifier", np.array([[1, np.inf, 3]]), {}, "'width'"),
        ("api-classifier", MATRIX, {"outputs": [triton.InferRequestedOutput("scores")]}, "no output 'scores'"),
        ("api-classifier", MATRIX, {"parameters": {"false_alarm_rate": 0.1}}, "no effect"),
    ],
)
def test_the_client_can_read_our_errors(models, client, model, matrix, options, cause):
    with pytest.raises(InferenceServerException, match=cause):
        client.infer(model, inputs(matrix), **options)


def test_a_key_and_an_alias_apply_as_elsewhere(keyed_server, name):
    dataset = keyed_server.upload(FLOWERS)
    for _ in range(2):
        keyed_server.train(name, dataset, **CLASSIFIER)
    ok(keyed_server.http.put(f"/v1/models/{name}/aliases/production", json={"version": 1}))
    with triton.InferenceServerClient(f"127.0.0.1:{keyed_server.port}") as client:
        with pytest.raises(InferenceServerException, match="needs a key"):
            client.infer(name, inputs(MATRIX))
        result = client.infer(name, inputs(MATRIX), headers={"Authorization": f"Bearer {keyed_server.key}"})
    assert result.get_response()["model_version"] == "1"


@pytest.mark.parametrize(
    "headers",
    [{"Inference-Header-Content-Length": length} for length in ("9999", "-1", "ten", "5")]
    + [{"Content-Encoding": "gzip"}],
)
def test_headers_that_misdescribe_the_body(shared_server, models, headers):
    body = {"inputs": [{"name": "x", "shape": [1, 3], "datatype": "FP64", "data": [[1, 2, 3]]}]}
    ok(shared_server.http.post("/v2/models/api-classifier/infer", json=body))
    problem = refusal(shared_server.http.post("/v2/models/api-classifier/infer", json=body, headers=headers), 422)
    assert problem["error"] == problem["detail"]
