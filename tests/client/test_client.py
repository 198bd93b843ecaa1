import re
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from svmd import Client, JobFailed, SvmdError, SvmdWarning

FIXED = {"kernel": "rbf", "C": 1, "gamma": 0.02}


def test_telco_from_upload_to_a_batch_download(client, real_data, name, tmp_path):
    frame = pd.read_csv(real_data / "tables/telco.csv")
    dataset = client.upload(real_data / "tables/telco.csv")
    assert (dataset.name, dataset.rows) == ("telco.csv", len(frame))

    model = client.train(name, dataset, target="Churn", svm=FIXED, validation={"holdout": 0.2})
    assert model.validation["metrics"]["roc_auc"] > 0.78
    predictions = model.predict(frame)
    assert model.evaluate(dataset).metrics["accuracy"] == pytest.approx(np.mean(predictions == frame["Churn"]))

    result = pd.read_csv(model.batch(dataset, keep=["customerID"]).download(tmp_path / "result.csv"))
    assert result["customerID"].tolist() == frame["customerID"].tolist()
    assert result["prediction"].tolist() == predictions.tolist()
    np.testing.assert_allclose(result["probability_Yes"], model.predict_proba(frame)[:, 1], atol=1e-9)


def test_a_sensor_file_from_upload_to_scores(client, examples, name):
    model = client.train(name, examples["sensor"], task="anomaly")
    later = pl.read_csv(examples["sensor-fault"])
    scored, fault = model.score(later), later["fault"].to_numpy()
    assert scored.is_anomaly[fault].mean() > 0.9
    assert scored.is_anomaly[~fault].mean() < 0.05
    assert client.score(name, later, false_alarm_rate=0.3).is_anomaly[~fault].mean() > 0.15
    assert model.decision_function(later)[fault].max() < 0
    assert model.evaluate(later, "fault").metrics["roc_auc"] > 0.98


def test_the_houses_example_is_learnable(client, examples, name):
    model = client.train(name, examples["houses"], "price", svm={"kernel": "rbf", "C": 3, "gamma": 0.05})
    assert model.validation["metrics"]["r2"] > 0.85


def test_explanations_plots_and_files(client, moons, examples, name, tmp_path):
    explanation = moons.explain([[0.0, 1.0]])
    total = explanation.base_values[0] + sum(explanation.contributions[0].values())
    assert total == pytest.approx(moons.decision_function([[0.0, 1.0]])[0], abs=1e-3)
    assert set(moons.importance()) == {"x1", "x2"}
    assert len(moons.support_vectors().rows) == moons.fit["support_vectors"]
    assert "boundary" in moons.plots()
    assert moons.plot("boundary", tmp_path / "plot.svg") == (tmp_path / "plot.svg").read_bytes()
    assert b"<svg" in (tmp_path / "plot.svg").read_bytes()

    moons.export(tmp_path / "copy.svmd")
    copy = client.import_model(name, tmp_path / "copy.svmd")
    assert np.array_equal(copy.decision_function(examples["moons"]), moons.decision_function(examples["moons"]))


def test_a_handle_keeps_its_version_while_a_name_follows_the_alias(client, name):
    rows = np.array([[0.0], [1.5], [3.2], [4.1]])
    first = client.train(name, rows, ["a", "a", "b", "b"], validation="none")
    client.train(name, rows, ["b", "b", "a", "a"], validation="none")
    assert (first.predict([[0.0]])[0], client.predict(name, [[0.0]])[0]) == ("a", "b")

    client.set_alias(name, "production", 1)
    assert client.predict(name, [[0.0]])[0] == "a"
    with pytest.raises(SvmdError) as refusal:
        client.set_alias(name, "production", 2, expected_version=2)
    assert refusal.value.status == 409
    client.set_alias(name, "production", 2, expected_version=1)
    assert client.roll_back_alias(name, "production").version == 1
    assert [move.version for move in client.alias_history(name, "production")] == [1, 2, 1]
    client.delete_alias(name, "production")
    assert client.aliases(name) == {}

    first.delete()
    assert [version.ref for version in client.versions(name)] == [f"{name}@2"]
    client.delete_model(name, all_versions=True)
    assert name not in [model.name for model in client.models()]


def test_lists_run_over_every_page(client, monkeypatch):
    made = [client.upload([{"x": number}]).id for number in range(5)]
    monkeypatch.setattr("svmd.connection.PAGE_SIZE", 2)
    assert [dataset.id for dataset in client.datasets() if dataset.id in made] == made[::-1]


def test_a_refusal_carries_the_servers_code_and_sentence_and_leaves_no_dataset(client, examples, name):
    before = {dataset.id for dataset in client.datasets()}
    with pytest.raises(SvmdError, match="no column 'sun'") as refusal:
        client.train(name, examples["moons"], target="sun")
    assert (refusal.value.code, refusal.value.status) == ("unknown_column", 422)
    assert client.dry_run(name, examples["moons"], "moon").classes == ["lower", "upper"]
    assert {dataset.id for dataset in client.datasets()} == before


def test_a_failed_job_raises_its_error(client, examples, name):
    job = client.start_training(
        name, examples["moons"], "moon", svm={"type": "hard_margin", "kernel": "linear"}, validation="none"
    )
    with pytest.raises(JobFailed, match="separa") as failure:
        job.wait()
    assert failure.value.code == client.job(job.id).error["code"]
    assert [listed.id for listed in client.jobs(name=name, state="failed")] == [job.id]
    job.delete()
    assert list(client.jobs(name=name)) == []


def test_warnings_point_at_the_callers_line(churn, examples):
    row = pl.read_csv(examples["churn"]).row(0, named=True) | {"contract": "Weekly"}
    with pytest.warns(SvmdWarning, match="contract") as caught:
        churn.predict(row)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("ref", ["client-moons/aliases/production", "..", ""])
def test_a_name_cannot_reach_another_route(client, ref):
    with pytest.raises(SvmdError) as refusal:
        client.delete_model(ref)
    assert (refusal.value.code, refusal.value.status) == ("bad_name", None)


def test_a_name_may_hold_what_an_address_would_read(client, examples, name):
    odd = f"{name} ?a=1#b %41 é"
    assert client.train(odd, examples["moons"], "moon", validation="none").name == odd


def test_keys(keyed_server):
    with Client(keyed_server.url, keyed_server.key) as admin:
        made = admin.create_key("predict", "shop")
        assert (next(admin.keys()).id, made.name) == (made.id, "shop")
        assert admin.live().live and admin.ready().workers == 0
        with Client(keyed_server.url, made.key) as shop:
            assert "svmd_" in shop.metrics()
            admin.revoke_key(made.id)
            with pytest.raises(SvmdError) as refusal:
                shop.metrics()
    assert (refusal.value.code, refusal.value.status) == ("wrong_key", 401)


def test_every_route_of_v1_is_in_the_client(shared_server, request):
    source = "".join(path.read_text() for path in (request.config.rootpath / "svmd").glob("*.py"))
    paths = [path for path in shared_server.http.get("/openapi.json").json()["paths"] if path.startswith("/v1/")]
    words = {word for path in paths for word in re.findall(r"/([a-z-]+)(?=/|$)", path)}
    assert len(words) > 15
    assert {word for word in words if f'"{word}"' not in source} == set()


@pytest.mark.parametrize(
    ("statement", "heavy"),
    [
        ("from svmd import Client", {"numpy", "polars", "pandas", "sklearn", "app", "solver"}),
        ("import svmd.cli", {"numpy", "httpx", "rich", "pydantic", "app", "solver"}),
    ],
)
def test_importing_loads_nothing_heavy(statement, heavy):
    code = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "svmd" in loaded
    assert heavy.isdisjoint(loaded)
