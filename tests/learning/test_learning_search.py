import pickle

import numpy as np
import pytest

from app.learning import budget
from app.learning.evaluate import evaluate
from app.learning.features import Pipeline
from app.learning.train import train
from tests.learning.support import FIXED, blobs, fit, request_for, table_of, warned

X, Y = blobs(150, spread=2)
HOLDOUT = {"holdout": 0.3}


def noise(rows, seed):
    random = np.random.default_rng(seed)
    return table_of(random.normal(size=(rows, 8)), y=random.permutation(rows) % 2)


def test_lists_are_a_grid_and_every_point_keeps_both_scores():
    card = fit(table_of(X, y=Y), svm={"C": [0.1, 1, 100], "gamma": [0.1, 1000]}, metric="accuracy").card
    trials = {(trial.svm.C, trial.svm.gamma): trial for trial in card.search.trials}
    assert set(trials) == {(C, gamma) for C in (0.1, 1, 100) for gamma in (0.1, 1000)}
    assert trials[100, 1000].train_score > 0.98 > 0.8 > trials[100, 1000].validation_score
    assert card.search.trials[card.search.best].svm == card.svm
    assert card.svm.gamma == 0.1
    assert card.validation.selection == "other_folds"
    assert np.sum(card.validation.confusion_matrix) == card.validation.rows == 150
    assert 0 < card.validation.spread["accuracy"] < 0.15
    assert card.validation.baseline["accuracy"] == 0.5


def test_a_value_is_fixed_and_a_given_gamma_leaves_the_columns_alone():
    model = fit(table_of(np.exp(X), y=Y), svm={"gamma": 0.5}, validation=HOLDOUT)
    trials = model.card.search.trials
    assert {(trial.svm.gamma, trial.weighting, trial.reshaped) for trial in trials} == {(0.5, 0, False)}
    assert len({trial.svm.C for trial in trials}) > 2
    assert model.pipeline.affine() is not None


@pytest.mark.parametrize(
    ("rows", "options"),
    [(100, {}), (2400, {}), (200, {"svm": {"C": [0.1, 1, 10, 100], "gamma": [0.01, 0.1, 1, 10]}})],
)
def test_labels_of_pure_noise_score_at_chance_and_warn(rows, options):
    card = fit(noise(rows, seed=rows), **options).card
    assert card.validation.metrics["accuracy"] < 0.5 + 2.5 * 0.5 / np.sqrt(card.validation.rows)
    assert card.validation.metrics["log_loss"] > 0.68
    assert "no_better_than_baseline" in warned(card)


def test_no_pipeline_of_a_search_sees_the_rows_that_judge_it(monkeypatch):
    sets = []
    original = Pipeline.fit
    table = table_of(X, y=Y, when=np.arange(150) * 60.0)

    def spy(rows, *arguments):
        sets.append(rows.numbers("when"))
        return original(rows, *arguments)

    monkeypatch.setattr(Pipeline, "fit", spy)
    fit(table, validation={"holdout": 0.2, "time": "when"}, ignore=["when"])
    _sizing, *searching, final = sets
    assert len(searching) > budget.INNER_FOLDS
    assert max(times.max() for times in searching) < 120 * 60 <= final.max()


def test_repeated_rows_and_groups_do_not_flatter_the_score():
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(80, 4)).repeat(4, axis=0), (np.arange(80) % 2).repeat(4)
    memorising = {"C": 100, "gamma": 5}
    assert fit(table_of(rows, y=labels), svm=memorising).card.validation.metrics["accuracy"] < 0.7

    visits = table_of(rows + random.normal(size=rows.shape) / 100, person=np.arange(80).repeat(4), y=labels)
    assert fit(visits, svm=memorising, ignore=["person"]).card.validation.metrics["accuracy"] > 0.95
    grouped = fit(visits, svm=memorising, validation={"folds": 5, "group": "person"}).card
    assert grouped.validation.metrics["accuracy"] < 0.7
    assert "person" not in [given.name for given in grouped.inputs]


def test_a_second_dataset_gives_the_figures_of_evaluate():
    other_X, other_y = blobs(80, spread=3, seed=1)
    second = table_of(other_X, y=other_y)
    model = fit(table_of(X, y=Y), second, validation={"dataset": "other"})
    assert (model.card.validation.scheme, model.card.validation.rows) == ("dataset", 80)
    assert model.card.validation.metrics == pytest.approx(evaluate(model, second).metrics)


def test_learned_weights_find_the_columns_that_matter():
    random = np.random.default_rng(0)
    X = random.normal(size=(2200, 15))
    table = table_of(X, y=np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] > 0)
    model = fit(table.take(slice(1200)), validation=HOLDOUT)
    weights = model.card.fit.column_weights
    assert set(sorted(weights, key=weights.get)[-3:]) == {"x0", "x1", "x2"}
    assert evaluate(model, table.take(slice(1200, None))).metrics["accuracy"] > 0.92


def test_a_fine_pattern_in_two_columns_is_found_among_noise():
    X = np.random.default_rng(0).uniform(-1, 1, (3000, 20))
    table = table_of(X, y=np.sin(6 * X[:, 0]) * np.sin(6 * X[:, 1]) > 0)
    model = fit(table.take(slice(2200)), validation=HOLDOUT)
    assert evaluate(model, table.take(slice(2200, None))).metrics["accuracy"] > 0.9


def test_a_search_is_repeatable_wherever_its_tasks_run_and_shows_progress():
    table = table_of(X, y=np.sin(X[:, 0]) + X[:, 1])
    fractions = []

    def elsewhere(task, shared, items, watch):
        task, shared, items = pickle.loads(pickle.dumps((task, shared, items)))
        return [task(shared, item, None) for item in items]

    here = train(table, request_for(table, validation=HOLDOUT), watch=fractions.append)
    there = train(table, request_for(table, validation=HOLDOUT), spread=elsewhere)
    assert here.card.svm == there.card.svm
    assert here.predict(table).values == pytest.approx(there.predict(table).values, abs=1e-9)
    assert max(fractions) <= 1
    assert len({round(fraction, 1) for fraction in fractions}) > 5
    assert fit(table, validation=HOLDOUT, seed=1).card.validation.metrics != here.card.validation.metrics


@pytest.mark.parametrize("options", [{}, {"svm": {"C": [1, 10], "gamma": [0.1, 1]}}])
def test_a_time_limit_gives_the_best_so_far_and_says_so(options):
    card = fit(table_of(X, y=Y), time_limit=1e-6, **options).card
    assert card.search.stopped_early
    assert "time_limit" in warned(card)
    assert card.validation.metrics["accuracy"] > 0.85


def test_a_watch_that_raises_stops_the_search():
    def cancel(fraction):
        if fraction > 0.05:
            raise InterruptedError

    table = table_of(X, y=Y)
    with pytest.raises(InterruptedError):
        train(table, request_for(table), watch=cancel)


@pytest.mark.parametrize("rows", [2, 3, 4, 8])
def test_a_handful_of_rows_still_gives_the_right_labels(rows):
    X, y = blobs(rows, spread=0.3)
    assert fit(table_of(X, y=y)).predict(table_of(X)).predictions == list(y)


def test_an_unvalidated_model_that_learned_nothing_warns():
    table = table_of(X, y=np.arange(150) % 10 == 0)
    assert "no_better_than_baseline" in warned(fit(table, validation="none", svm={"C": 0.01}).card)
    assert not fit(table_of(X, y=Y), svm=FIXED).card.warnings
