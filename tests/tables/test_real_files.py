"""Public files, through the running service: upload, train from the least request, predict from raw lines."""

import gzip

import polars as pl
import pytest

from app.tables import read_file
from tests.tables.helpers import WRITERS, types

FILES = {
    "telco.csv": (7043, "Churn", {"customerID": "category", "TotalCharges": "number", "Churn": "category"}),
    "housing.csv": (20_640, "median_house_value", {"total_bedrooms": "number", "ocean_proximity": "category"}),
    "titanic.csv": (891, "Survived", {"Name": "text", "Age": "number", "Ticket": "category", "Cabin": "category"}),
    "sms.tsv": (5574, "column_1", {"column_1": "category", "column_2": "text"}),
    "pump-normal.csv": (9405, None, {"datetime": "datetime", "Voltage": "number"}),
}
TRAINING_ROWS = 400


@pytest.mark.parametrize("file", FILES)
def test_upload_train_and_predict(file, shared_server, real_data, name):
    rows, target, expected_types = FILES[file]
    path = real_data / "tables" / file
    dataset = shared_server.upload(path)
    assert (dataset["rows"], dataset["warnings"]) == (rows, [])
    assert {column["name"]: column["type"] for column in dataset["columns"]}.items() >= expected_types.items()

    lines = path.read_bytes().splitlines(keepends=True)
    header = int(dataset["reading"]["header"])
    sample = shared_server.upload(b"".join(lines[:TRAINING_ROWS]))
    shared_server.train(name, sample, **({"target": target} if target else {"task": "anomaly"}))

    def answers(body):
        if target:
            return shared_server.predict(name, body)["predictions"]
        return shared_server.score(name, body)["scores"]

    raw = b"".join(lines[: header + 80])
    expected = answers(raw)
    assert len(expected) == 80 and len(set(expected)) > 1
    assert answers(lines[header + 5]) == [expected[5]]
    assert answers(gzip.compress(raw)) == expected
    separator = dataset["reading"]["separator"]
    frame = pl.read_csv(raw, separator=separator, has_header=bool(header), quote_char='"' if header else None)
    frame.columns = [column["name"] for column in dataset["columns"]]
    for write in WRITERS.values():
        assert answers(write(frame)) == expected
        assert types(read_file(write(frame)).table) == types(read_file(raw).table)
