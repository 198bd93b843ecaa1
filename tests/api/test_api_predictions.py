import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from tests.api.samples import INPUTS, ROWS, SPECIES, X, csv, flowers
from tests.support.server import ok

NAMED = [dict(zip(INPUTS, row, strict=True)) for row in ROWS]
CSV = csv(INPUTS, *np.array(ROWS).T)


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def binary_reply(server, path, rows):
    reply = server.http.post(path, json={"rows": rows}, headers={"Accept": "application/x-npz"})
    assert reply.headers["content-type"] == "application/x-npz"
    arrays = {name: values.tolist() for name, values in np.load(io.BytesIO(reply.content)).items()}
    return arrays | {"warnings": json.loads(arrays["warnings"])}


@pytest.mark.parametrize(
    "sent",
    [
        {"json": {"rows": NAMED}},
        {"json": NAMED},
        {"json": {"rows": [dict(reversed(row.items()), note="extra") for row in NAMED]}},
        {"content": b"\xef\xbb\xbf\r\n" + json.dumps({"rows": ROWS}, indent=2).encode()},
        {"content": "\n".join(map(json.dumps, NAMED))},
        {"content": CSV},
        {"content": gzip.compress(CSV.encode())},
        {"files": {"file": ("rows.csv", CSV)}},
        {"content": written(pl.DataFrame(NAMED).write_parquet)},
        {"content": written(lambda file: np.save(file, ROWS))},
    ],
    ids=["named", "bare", "reordered", "typed", "lines", "csv", "gzip", "multipart", "parquet", "npy"],
)
def test_every_form_of_the_same_rows_gets_the_same_reply(shared_server, models, sent):
    reply = shared_server.http.post(f"/v1/models/{models.calibrated}/predict?decision_values=true", **sent)
    assert ok(reply) == shared_server.predict(models.calibrated, ROWS, decision_values=True)


def test_the_label_is_the_likeliest_class(shared_server, models):
    reply = shared_server.predict(models.calibrated, ROWS)
    assert list(reply) == ["model", "predictions", "classes", "probabilities", "warnings"]
    assert reply["classes"] == SPECIES
    assert reply["predictions"] == [SPECIES[best] for best in np.argmax(reply["probabilities"], axis=1)]
    np.testing.assert_allclose(np.sum(reply["probabilities"], axis=1), 1)


def test_a_row_gets_the_same_answer_alone_and_in_a_large_batch(shared_server, models):
    rows = flowers(20_000, seed=2)[0].tolist()
    together = shared_server.predict(models.regressor, rows)["predictions"]
    assert len(together) == len(rows)
    for place in (0, 7777, 19_999):
        assert shared_server.predict(models.regressor, [rows[place]])["predictions"] == [together[place]]


def test_the_false_alarm_rate_moves_the_threshold_alone(shared_server, models):
    rows = flowers(600, seed=3)[0].tolist()
    strict, loose = (shared_server.score(models.detector, rows, false_alarm_rate=rate) for rate in (0.05, 0.4))
    assert (strict["scores"], strict["p_values"]) == (loose["scores"], loose["p_values"])
    assert np.mean(strict["is_anomaly"]) < 0.15 < 0.25 < np.mean(loose["is_anomaly"]) < 0.55


@pytest.mark.parametrize("labels", [[False, True], ["01", "é <b>"], [2**53, 2**53 + 1], [1.2, 1.7], [-1, 1]])
def test_labels_come_back_as_uploaded(shared_server, name, labels):
    records = [{"x": x + 0.5, "y": labels[x > 0]} for x in range(-10, 10)]
    shared_server.train(name, shared_server.upload(json.dumps(records)), target="y", validation="none")
    rows = [[-8], [8]]
    assert repr(shared_server.predict(name, rows)["predictions"]) == repr(labels)
    assert repr(binary_reply(shared_server, f"/v1/models/{name}/predict", rows)["predictions"]) == repr(labels)


@pytest.mark.parametrize(
    ("kind", "route"), [("calibrated", "predict"), ("regressor", "predict"), ("detector", "score")]
)
def test_the_binary_reply_holds_what_the_json_does(shared_server, models, kind, route):
    path, rows = f"/v1/models/{getattr(models, kind)}/{route}?decision_values=true", [*ROWS, [None, 1, 2]]
    expected = ok(shared_server.http.post(path, json={"rows": rows}))
    assert "length" in expected["warnings"][0]["detail"]
    assert binary_reply(shared_server, path, rows) == expected


def test_one_row_is_read_with_the_training_types(shared_server, name):
    codes = np.array(["01234", "1234A", "NA", "None"])[np.arange(150) % 4]
    dataset = shared_server.upload(csv(["postcode", "x", "y"], codes, X[:, 0], np.char.add("at ", codes)))
    shared_server.train(name, dataset, target="y", validation="none")
    for code in codes[:4]:
        for rows in ([{"postcode": code, "x": 10}], f"postcode,x\n{code},10\n"):
            reply = shared_server.predict(name, rows)
            assert (reply["predictions"], reply["warnings"]) == ([f"at {code}"], [])
    (warning,) = shared_server.predict(name, [{"postcode": "99999", "x": 10}])["warnings"]
    assert (warning["code"], "postcode" in warning["detail"]) == ("unseen_category", True)


def test_concurrent_requests_get_what_they_would_alone(shared_server, models):
    def ask(number):
        rows = flowers(1 + number**3, seed=number)[0].tolist()
        if number % 2:
            return shared_server.score(models.detector, rows, false_alarm_rate=0.02 + number / 50)
        return shared_server.predict(models.calibrated, rows, decision_values=number % 4 == 0)

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(ask, range(20))) == list(map(ask, range(20)))
