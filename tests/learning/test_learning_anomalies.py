from datetime import datetime, timedelta

import numpy as np
import pytest

from app.errors import Invalid
from app.learning.evaluate import evaluate
from tests.learning.support import blobs, fit, table_of, warned

X, _ = blobs(12_000, classes=3)


@pytest.fixture(scope="module", params=["one_class", "svdd"])
def detector(request):
    return fit(table_of(X[:2000]), task="anomaly", false_alarm_rate=0.05, svm={"type": request.param})


def test_unseen_normal_rows_are_flagged_at_the_stated_rate(detector):
    unseen = table_of(X[2000:])
    scores = detector.score(unseen)
    assert scores.is_anomaly.mean() == pytest.approx(0.05, abs=0.015)
    assert list(scores.is_anomaly) == list(scores.p_values <= 0.05)
    assert np.quantile(scores.p_values, [0.25, 0.5, 0.75]) == pytest.approx([0.25, 0.5, 0.75], abs=0.08)
    assert detector.score(unseen, false_alarm_rate=0.01).is_anomaly.mean() == pytest.approx(0.01, abs=0.005)


def test_far_rows_rank_by_how_far(detector):
    scores = detector.score(table_of([[10.0**power, 0.0] for power in range(1, 9)]))
    assert scores.is_anomaly.all()
    assert (np.diff(scores.scores) > 0).all()


def test_a_rate_too_small_for_the_data_says_how_many_rows_it_needs(detector):
    with pytest.raises(Invalid, match="9999 held-out rows"):
        detector.score(table_of(X[:1]), false_alarm_rate=1e-4)
    few = fit(table_of(X[:39]), task="anomaly").card
    assert few.false_alarm_rate == 1 / 40
    assert "99" in warned(few)["too_few_rows"]


@pytest.mark.parametrize("labels", [(0, 1), (False, True), ("normal", "leak"), (1, -1)])
def test_labels_give_precision_recall_and_roc_auc(detector, labels):
    table = table_of(np.vstack([X[2000:3000], X[:50] + 20]), label=[labels[0]] * 1000 + [labels[1]] * 50)
    metrics = evaluate(detector, table, "label").metrics
    assert metrics["roc_auc"] == metrics["recall"] == 1
    assert metrics["precision"] == pytest.approx(50 / (50 + 1000 * metrics["false_alarm_rate"]))


def test_identical_rows_are_not_flagged():
    table = table_of(np.ones((20, 2)))
    model = fit(table, task="anomaly", scale="none")
    assert not model.score(table).is_anomaly.any()
    assert model.score(table_of([[1.0, 9.0]])).is_anomaly.all()


@pytest.mark.parametrize(("start", "validation"), [(datetime(2024, 1, 1), "auto"), (1.7e9, {"holdout": 0.3})])
def test_time_ordered_rows_are_calibrated_on_later_ones_and_drift_is_named(start, validation):
    random = np.random.default_rng(0)
    readings = random.normal(size=(3000, 3))
    readings[2900:, 0] += 8
    times = [start + (timedelta(seconds=second) if validation == "auto" else second) for second in range(3000)]
    table = table_of(readings, time=times, warmth=np.arange(3000) / 100 + random.normal(size=3000) / 5)
    model = fit(table.take(slice(1500)), task="anomaly", validation=validation)
    assert model.card.validation.time == "time"
    assert [given.name for given in model.card.inputs if not given.used] == ["time"]
    assert "warmth" in warned(model.card)["drift"]
    assert "x0" not in warned(model.card)["drift"]
    flagged = model.score(table).is_anomaly
    assert flagged[1500:2900].mean() < 0.05
    assert flagged[2900:].mean() > 0.95
