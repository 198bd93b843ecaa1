import numpy as np
import pytest

from app.learning import budget
from tests.learning.support import RAW, blobs, dry_run, refusal, table_of, warned

X, Y = blobs()


@pytest.fixture(scope="module")
def table():
    return table_of(X, y=Y)


@pytest.mark.parametrize(
    ("target", "task", "doubtful"),
    [
        (["a", "b", "c"] * 40, "classification", False),
        ([1.2, 1.7] * 60, "classification", False),
        (list(range(10)) * 12, "classification", True),
        (list(range(40)) * 3, "regression", False),
        (X.sum(axis=1), "regression", False),
    ],
)
def test_the_task_follows_from_the_target(target, task, doubtful):
    report = dry_run(table_of(X, y=target))
    assert report.task == task
    assert ("task_guessed" in warned(report)) == doubtful


def test_a_dry_run_lists_what_is_used_and_what_is_dropped():
    table = table_of(
        X,
        id=[f"c{row}" for row in range(120)],
        same=[0.1] * 120,
        colour=["red", "green", "blue"] * 40,
        y=[None, *Y[1:].tolist()],
    )
    report = dry_run(table)
    assert {given.name: given.reason for given in report.inputs if not given.used} == {
        "id": "identifier",
        "same": "constant",
    }
    assert (report.rows, report.features, report.classes, report.method) == (119, 5, [0, 1], "exact")
    assert "left out: 1." in warned(report)["missing_target"]


def test_a_column_that_gives_the_target_away_is_named():
    noise = np.random.default_rng(0).normal(size=(300, 3))
    labels = np.arange(300) // 150  # sorted by class, which must not make ties look like a leak
    flags = np.random.default_rng(1).integers(2, size=300)
    report = dry_run(table_of(noise, flag=flags, outcome=np.array(["stay", "left"])[labels], y=labels))
    assert [warning.detail.split("'")[1] for warning in report.warnings] == ["outcome"]

    amounts = noise[:, 0] + noise[:, 1]
    report = dry_run(table_of(noise, with_tax=1.2 * amounts, y=amounts))
    assert [warning.detail.split("'")[1] for warning in report.warnings] == ["with_tax"]


@pytest.mark.parametrize(
    ("options", "code", "named"),
    [
        ({"target": None}, "no_target", "target"),
        ({"target": None, "task": "regression"}, "no_target", "regression"),
        ({"target": "z"}, "unknown_column", "'z'"),
        ({"ignore": ["z"]}, "unknown_column", "'z'"),
        ({"features": ["x0", "y"]}, "bad_column", "'y'"),
        ({"features": ["x0"], "ignore": ["x0"]}, "bad_column", "'x0'"),
        ({"weight": "x0"}, "bad_weight", "'x0'"),
        ({"svm": {"type": "nu_svr"}}, "wrong_task", "nu_svr"),
        ({"svm": {"kernel": "linear", "gamma": 1}}, "no_effect", "svm.gamma"),
        ({"svm": {"nu": 0.5}}, "no_effect", "svm.nu"),
        ({"svm": {"epsilon": 0.5}}, "no_effect", "svm.epsilon"),
        ({"svm": {"type": "hard_margin", "C": 1}}, "no_effect", "svm.C"),
        ({"svm": {"type": "perceptron", "kernel": "rbf"}}, "bad_kernel", "perceptron"),
        ({"svm": {"class_weight": {"7": 2}}}, "unknown_class", "7"),
        ({"svm": {"kernel": "precomputed"}}, "bad_kernel", "square"),
        ({"svm": {"C": list(range(1, 51)), "gamma": list(range(1, 51))}}, "grid_too_large", "2,000"),
        ({"svm": {"C": [1, 2]}, "validation": "none"}, "no_effect", "svm.C"),
        ({"probability": True, "validation": "none"}, "no_effect", "probability"),
        ({"time_limit": 5, "validation": "none"}, "no_effect", "time_limit"),
        ({"probability": True, "task": "regression"}, "no_effect", "probability"),
        ({"false_alarm_rate": 0.1}, "no_effect", "false_alarm_rate"),
        ({"metric": "r2"}, "bad_metric", "r2"),
        ({"method": "exact", "max_support_vectors": 10}, "no_effect", "max_support_vectors"),
        ({"method": "approximate", "svm": {"kernel": "linear"}}, "no_effect", "linear"),
        ({"validation": {"folds": 5, "group": "y"}}, "bad_column", "validation.group"),
        ({"task": "anomaly", "false_alarm_rate": 0.001}, "too_few_rows", "999"),
    ],
)
def test_a_wrong_request_is_refused_with_its_cause(table, options, code, named):
    error = refusal(table, **options)
    assert error.code == code
    assert named in error.detail


def test_unusable_targets_are_refused_before_any_work():
    assert refusal(table_of(X, y=["a"] * 120)).code == "one_class"
    assert refusal(table_of(X, y=[f"id{row}" for row in range(120)])).code == "too_many_classes"


def test_too_few_groups_for_the_folds_are_refused():
    error = refusal(table_of(X, site=np.arange(120) % 3, y=Y), validation={"folds": 5, "group": "site"})
    assert error.code == "too_few_rows"
    assert "only 3" in error.detail


def test_auto_is_exact_until_the_data_is_large(table, monkeypatch):
    assert dry_run(table).method == "exact"
    assert dry_run(table, max_support_vectors=50).method == "approximate"
    assert dry_run(table, max_support_vectors=500).method == "exact"
    monkeypatch.setattr(budget, "EXACT_WORK", 1.0)
    large = dry_run(table)
    assert large.method == "approximate"
    assert "120" in large.method_reason
    for options in (RAW, {"method": "exact"}, {"svm": {"kernel": "linear"}}):
        assert dry_run(table, **options).method == "exact"
