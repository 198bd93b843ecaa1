"""Each kind of data reaches the server as the same table."""

import io
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from svmd import SvmdError, payloads

FORMS = {
    "text path": str,
    "bytes": lambda path: path.read_bytes(),
    "open file": lambda path: io.StringIO(path.read_text()),
    "pandas": pd.read_csv,
    "pandas, nullable types": lambda path: pd.read_csv(path).convert_dtypes().astype({"contract": "category"}),
    "pandas, objects": lambda path: pd.read_csv(path).astype(object),
    "polars": pl.read_csv,
    "polars, lazy": pl.scan_csv,
    "records": lambda path: pl.read_csv(path).to_dicts(),
    "pandas rows": lambda path: [row for _, row in pd.read_csv(path).iterrows()],
    "named tuples": lambda path: list(pd.read_csv(path).itertuples()),
    "lists": lambda path: pl.read_csv(path).drop("Churn").rows(),
    "object array": lambda path: pd.read_csv(path).drop(columns="Churn").to_numpy(),
    "structured array": lambda path: pd.read_csv(path).to_records(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_files_answers(churn, examples, form):
    expected = churn.predict_proba(examples["churn"])
    np.testing.assert_allclose(churn.predict_proba(FORMS[form](examples["churn"])), expected, atol=1e-9)


def test_one_row_of_a_pandas_frame(churn, examples):
    frame = pd.read_csv(examples["churn"])
    np.testing.assert_allclose(churn.predict_proba(frame.iloc[7]), churn.predict_proba(frame)[7:8], atol=1e-9)


@pytest.mark.parametrize("with_pyarrow", [True, False])
def test_pandas_keeps_its_types_and_gaps(client, monkeypatch, with_pyarrow):
    if not with_pyarrow:
        monkeypatch.setattr("polars._utils.construction.series._PYARROW_AVAILABLE", False)
    frame = pd.DataFrame(
        {
            "id": pd.array([2**53 + 1, None, 3], "Int64"),
            "code": pd.array(["01234", None, "A"], "string"),
            "mixed": [1, np.nan, "b"],
            "flag": pd.array([True, None, False], "boolean"),
            "when": pd.to_datetime(["2024-01-02 03:00+01:00", None, "2024-01-03 00:00+01:00"]),
            "day": [date(2024, 5, 6), None, date(2024, 5, 7)],
            "embedding": [np.array([0.5, 1.0]), np.array([1.0, 2.0]), np.array([1.5, 3.0])],
        }
    )
    dataset = client.upload(frame)
    assert [column["missing"] for column in dataset.columns] == [1, 1, 1, 1, 1, 1, 0]
    assert dataset["preview"][0] == {
        "id": 2**53 + 1,
        "code": "01234",
        "mixed": "1",
        "flag": True,
        "when": "2024-01-02T02:00:00",
        "day": "2024-05-06T00:00:00",
        "embedding": [0.5, 1.0],
    }


def test_rows_may_hold_the_values_of_numpy_and_pandas(client):
    row = {"a": np.float32(0.5), "b": pd.Timestamp(datetime(2024, 1, 2)), "c": pd.NA, "d": np.str_("x")}
    assert client.upload([row])["preview"] == [{"a": 0.5, "b": "2024-01-02T00:00:00", "c": None, "d": "x"}]


def test_sparse_and_dense_arrays_train_the_same_model(client, name):
    random = np.random.default_rng(0)
    rows = random.normal(size=(120, 9)) * (random.random((120, 9)) < 0.3)
    rows[[0, 50, -1]], rows[:, -1] = 0, 0
    labels, weights = rows[:, 0] + rows[:, 1] > 0, random.uniform(0.5, 2, 120)
    request = {"weight": weights, "scale": "none", "validation": "none", "svm": {"gamma": 0.2, "tol": 1e-6}}
    models = [client.train(name, data, labels, **request) for data in (rows, sparse.coo_array(rows))]
    assert [given["type"] for given in models[1].inputs] == ["vector"]
    expected = models[0].decision_function(rows)
    for model in models:
        assert model.predict(rows).dtype == bool
        for data in (rows, np.asfortranarray(rows), sparse.csr_matrix(rows), sparse.csc_array(rows)):
            np.testing.assert_allclose(model.decision_function(data), expected, atol=1e-3)
    assert models[1].evaluate(sparse.csr_array(rows), labels).metrics["accuracy"] == np.mean((expected > 0) == labels)


def test_a_large_prediction_is_split_and_one_version_answers_it_all(client, examples, name, monkeypatch):
    first = client.train(name, examples["moons"], "moon", validation="none")
    rows = np.random.default_rng(0).normal(size=(1000, 2))
    expected, encode, sent = first.predict(rows), payloads._encode, []

    def encode_and_retrain(part):
        if len(sent) == 1:
            client.train(name, client.upload(b"a,b,y\n0.5,1,p\n1.5,2,p\n2.5,4,q\n3.5,7,q\n"), "y", validation="none")
        sent.append(encode(part))
        return sent[-1]

    monkeypatch.setattr(payloads, "PART_ROWS", 150)
    monkeypatch.setattr(payloads, "_encode", encode_and_retrain)
    assert client.predict(name, rows).tolist() == expected.tolist()
    assert [body[:6] for body in sent] == [b"\x93NUMPY"] * 7
    assert client.model(name).version == 2


def test_an_error_in_a_later_part_says_where_it_counts_from(moons, monkeypatch):
    monkeypatch.setattr(payloads, "PART_ROWS", 10)
    rows = np.zeros((30, 2))
    rows[22, 1] = np.inf
    with pytest.raises(SvmdError, match="Counting from row 21: Row 3"):
        moons.predict(rows)
    assert len(moons.explain(rows[:22]).contributions) == 22


@pytest.mark.parametrize(
    ("data", "target", "cause"),
    [
        (np.zeros(3), [0, 1, 0], "reshape"),
        (np.zeros((3, 2)), [0, 1], "each of the 3 rows"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "a", "two columns named 'a'"),
        (pl.DataFrame({"target": [1, 2]}), [0, 1], "already has a column 'target'"),
        (b"x\n1\n2\n", [0, 1], "name of that column"),
        (7, "y", "int cannot be sent"),
    ],
)
def test_unusable_data_is_refused_with_its_cause(client, name, data, target, cause):
    with pytest.raises(SvmdError, match=cause):
        client.train(name, data, target)
