"""Batch jobs, through a real server."""

import csv
import io

import numpy as np
import polars as pl
import pytest

from app.store import Database, blobs, datasets
from tests.support.jobs import PLAIN, frame, rows
from tests.support.server import ok, refusal


@pytest.fixture(scope="module")
def classifier(shared_server):
    dataset = shared_server.upload(rows(200))
    shared_server.train("batch", dataset, target="y", svm={"kernel": "rbf", "C": 1, "gamma": 0.3})
    return "batch"


def batch(server, ref, data, **request):
    job = server.job(f"/v1/models/{ref}/batch", dataset=server.upload(data)["id"], **request)
    assert job["state"] == "succeeded", job
    return job


def download(server, job, **options):
    reply = server.http.get(f"/v1/jobs/{job['id']}/result", params=options)
    assert reply.status_code == 200, reply.text
    return reply.content


def test_many_chunks_come_back_in_order_with_the_answers_of_predict(shared_server, classifier):
    table = frame(400_000, seed=1).drop("y").with_row_index("id")
    job = batch(shared_server, classifier, table.write_csv(), keep=["id"])
    db = Database(f"sqlite:///{shared_server.folder}/svmd-data/svmd.db")
    assert blobs.count_chunks(db, datasets.page(db, 1).items[0].blob_id) > 1
    db.close()
    assert job["result"] == {"rows": len(table), "errors": 0, "warnings": []}

    result = pl.read_parquet(download(shared_server, job, format="parquet"))
    assert result.columns == ["id", "prediction", "probability_far", "probability_near", "error"]
    assert pl.read_csv(download(shared_server, job), schema=result.schema).equals(result)
    assert result["id"].equals(table["id"])
    expected = shared_server.predict(classifier, table.gather_every(997).write_csv())
    assert result["prediction"].gather_every(997).to_list() == expected["predictions"]
    np.testing.assert_allclose(result[::997, 2:4].to_numpy(), expected["probabilities"], rtol=1e-12)


def test_regressors_and_detectors_have_their_own_columns(server, name):
    data = frame(100).drop("y").write_csv()
    dataset = server.upload(data)
    server.train(name, dataset, target="d", validation="none")
    result = pl.read_csv(download(server, batch(server, name, data)))
    assert result["prediction"].to_list() == server.predict(name, data)["predictions"]

    server.train(name, dataset, task="anomaly", validation="none")
    result, expected = pl.read_csv(download(server, batch(server, name, data))), server.score(name, data)
    assert (result["score"].to_list(), result["is_anomaly"].to_list()) == (expected["scores"], expected["is_anomaly"])


def test_bad_rows_get_an_error_cell_and_the_others_their_answers(shared_server, name):
    shared_server.train(name, shared_server.upload(rows(100)), **PLAIN, svm={"kernel": "poly", "degree": 3})
    clean = frame(300, seed=2).drop("y").cast(pl.String)
    spoilt = clean.clone()
    spoilt[7, "b"], spoilt[200, "c"] = "broken", "1e200"
    job = batch(shared_server, name, spoilt.write_csv(), keep=["b"])
    result = pl.read_csv(download(shared_server, job), infer_schema=False)

    expected = shared_server.predict(name, clean.write_csv())["predictions"]
    expected[7] = expected[200] = None
    assert result["prediction"].to_list() == expected
    assert result["error"].is_not_null().arg_true().to_list() == [7, 200]
    assert "'b'" in result[7, "error"]
    assert (result[7, "b"], job["result"]["errors"]) == ("broken", 2)


def test_text_cannot_become_a_formula_in_csv_and_is_untouched_in_parquet(shared_server, name):
    notes = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "-5", 'say "hi", twice', "plain", "a=b"]
    table = frame(80).with_columns(pl.col("y").replace({"near": "=near"}), pl.Series("=note", notes * 10))
    shared_server.train(name, shared_server.upload(table.write_csv()), **PLAIN, ignore=["=note"])
    job = batch(shared_server, name, table.write_csv(), keep=["=note"])

    header, *lines = csv.reader(io.StringIO(download(shared_server, job).decode()))
    assert header[0] == "'=note"
    assert [line[0] for line in lines[:8]] == ["'" + note for note in notes[:4]] + notes[4:]
    assert {line[1] for line in lines} == {"'=near", "far"}
    assert pl.read_parquet(download(shared_server, job, format="parquet"))["=note"].equals(table["=note"])


def test_kept_ids_come_back_as_they_were_uploaded(shared_server, classifier):
    kept = {"postcode": ["01234", "00501", "98765"], "^id$": [str(2**53 + n) for n in (1, 3, 5)], "*": ["x", "é", "z"]}
    table = pl.DataFrame([*frame(3).drop("y"), *pl.DataFrame(kept)])
    job = batch(shared_server, classifier, table.write_csv(), keep=list(kept))
    for result in (
        pl.read_csv(download(shared_server, job), infer_schema=False),
        pl.read_parquet(download(shared_server, job, format="parquet")),
    ):
        assert {column.name: column.cast(pl.String).to_list() for column in list(result)[:3]} == kept


@pytest.mark.parametrize(
    ("data", "keep", "named"),
    [
        ("a,b,c\n1,2,3\n4,5,6\n", [], "'d'"),
        (rows(5), ["nope"], "'nope'"),
        (rows(5), ["a", "a"], "'a'"),
        (rows(5).replace(",y", ",prediction"), ["prediction"], "'prediction'"),
    ],
    ids=["missing input", "unknown column", "kept twice", "name of an answer"],
)
def test_what_cannot_work_is_refused_before_it_is_queued(shared_server, classifier, data, keep, named):
    request = {"dataset": shared_server.upload(data)["id"], "keep": keep}
    assert named in refusal(shared_server.http.post(f"/v1/models/{classifier}/batch", json=request), 422)["detail"]


def test_a_batch_result_outlives_its_dataset_and_goes_with_its_job(shared_server, classifier):
    dataset = shared_server.upload(rows(5))
    job = shared_server.job(f"/v1/models/{classifier}/batch", dataset=dataset["id"])
    assert shared_server.http.delete(f"/v1/datasets/{dataset['id']}").status_code == 204
    assert len(pl.read_csv(download(shared_server, job))) == 5
    assert shared_server.http.delete(f"/v1/jobs/{job['id']}").status_code == 204
    refusal(shared_server.http.get(f"/v1/jobs/{job['id']}/result"), 404)


def test_an_evaluation_agrees_with_predict(shared_server, classifier):
    table = frame(200, seed=3)
    job = shared_server.job(f"/v1/models/{classifier}/evaluate", dataset=shared_server.upload(table.write_csv())["id"])
    right = table["y"] == pl.Series(shared_server.predict(classifier, table.write_csv())["predictions"])
    assert ok(shared_server.http.get(f"/v1/jobs/{job['id']}/result"))["metrics"]["accuracy"] == pytest.approx(
        right.mean()
    )
