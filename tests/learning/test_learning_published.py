"""Published results, and the quality of the least request on public tables."""

import numpy as np
import pytest

from app.learning.evaluate import evaluate
from app.tables import ReadOptions, read_file
from tests.learning.support import RAW, fifths, fit, table_of, warned


def read(path, **options):
    return read_file(path.read_bytes(), ReadOptions(**options)).table


def guide(real_data, name):
    return [read(real_data / f"textbook/{name}.{part}.csv", header=True) for part in ("train", "test")]


LINE = [[12, 32], [-250, 32], [120, 43]], [1, 0, 1]
CURVE = [[-130, 110], [-170, -160], [80, 90], [-280, 20]], [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("name", "svm", "accuracy", "probes"),
    [
        ("linear-2d", {"kernel": "linear", "C": 0.0001}, 0.992908, LINE),
        ("linear-2d", {"kernel": "linear", "C": 0.001}, 0.992908, LINE),
        ("linear-2d", {"kernel": "linear", "C": 1}, 1, LINE),
        ("linear-2d", {"kernel": "linear", "C": 10}, 1, LINE),
        ("poly-2d", {"kernel": "poly", "gamma": "auto"}, 1, CURVE),
    ],
)
def test_the_two_dimensional_examples(real_data, name, svm, accuracy, probes):
    table = read(real_data / f"textbook/{name}.csv")
    model = fit(table, target="column_3", svm=svm, **RAW)
    assert round(evaluate(model, table).metrics["accuracy"], 6) == accuracy
    first, second = np.transpose(probes[0])
    assert model.predict(table_of(column_1=first, column_2=second)).predictions == probes[1]


def test_the_least_request_on_svmguide1(real_data):
    training, test = guide(real_data, "svmguide1")
    assert evaluate(fit(training, target="0"), test).metrics["accuracy"] >= 0.967


@pytest.mark.parametrize(
    ("file", "target", "metric", "least"),
    [
        ("telco.csv", "Churn", "roc_auc", 0.83),
        ("housing.csv", "median_house_value", "r2", 0.81),
        ("sms.tsv", "column_1", "accuracy", 0.985),
    ],
)
def test_the_least_request_on_raw_tables(real_data, file, target, metric, least):
    training, test = fifths(read(real_data / "tables" / file))
    model = fit(training, target=target)
    score = evaluate(model, test).metrics[metric]
    assert score >= least
    assert model.card.validation.metrics[metric] == pytest.approx(score, abs=0.03)


def test_shuttle_keeps_its_false_alarm_rate(real_data):
    table = read(real_data / "speed/shuttle.parquet")
    labels = table.numbers("label")
    values, counts = np.unique(labels, return_counts=True)
    strange, early = labels != values[counts.argmax()], np.arange(len(table)) < 43_500
    model = fit(table.take(early & ~strange), task="anomaly", ignore=["label"], false_alarm_rate=0.01)
    later = table.take(~early)
    test = table_of(**{name: later.numbers(name) for name in table.names}, strange=strange[~early])
    metrics = evaluate(model, test, "strange").metrics
    assert 0.005 <= metrics["false_alarm_rate"] <= 0.015
    assert metrics["roc_auc"] >= 0.99


def test_a_drifting_pump_raises_few_alarms_and_its_fault_is_found(real_data):
    normal, faulty = (read(real_data / f"tables/pump-{name}.csv") for name in ("normal", "valve-fault"))
    model = fit(normal.take(slice(2000)), task="anomaly")
    assert "Thermocouple" in warned(model.card)["drift"]
    assert model.score(normal.take(slice(2000, 4000))).is_anomaly.mean() < 0.1
    assert evaluate(model, faulty, "anomaly").metrics["recall"] > 0.95
