import itertools
import math

import numpy as np
import polars as pl
import pytest

from app.errors import TooLarge
from app.exchange import export_model, import_model
from app.learning.explain import Explainer
from app.learning.explain.shapley import Walks
from tests.exchange.made import frame_of, libsvm_text, mixed, numbers, rows_for, table_of, trained, trained_on_mixed

X, TARGETS = numbers()
NEW = numbers(20, seed=1)[0]


def shares_of(found):
    return np.array([list(row.values()) for row in found])


def assert_adds_up(model, table):
    found = Explainer(model).explain(table)
    if model.card.task == "anomaly":
        expected = model.score(table).scores
    elif model.machine.class_counts is None:
        result = model.predict(table, decision_values=True)
        values = result.decision_values
        expected = values if values.ndim == 1 else values[np.arange(len(table)), result.values]
    else:
        classes, decision = model.machine.n_classes, model.machine.decision(model.pipeline.transform(table)[0])
        contests = np.zeros((len(table), classes, classes))
        contests[:, *np.triu_indices(classes, 1)] = decision
        margins = (contests.sum(axis=2) - contests.sum(axis=1)) / (classes - 1)
        expected = margins[np.arange(len(table)), model.predict(table).values]
    np.testing.assert_allclose(found.outputs, expected, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(found.base_values + shares_of(found.contributions).sum(axis=1), expected, atol=1e-8)
    assert list(found.contributions[0]) == [given.name for given in model.card.inputs]
    return found


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "exponential"])
@pytest.mark.parametrize("target", ["two", "many", "amount", None])
def test_shares_add_up_in_the_users_columns(target, kernel):
    found = assert_adds_up(trained_on_mixed(target, svm={"kernel": kernel}), table_of(mixed(12, seed=1)))
    assert {row["id"] for row in found.contributions} == {0}


@pytest.mark.parametrize(
    "request_",
    [
        {"svm": {"multiclass": "ovr"}},
        {"svm": {"type": "perceptron"}},
        {"max_support_vectors": 20},
        {"polynomial_features": 2, "svm": {"kernel": "linear"}, "features": ["size", "plan"]},
        {"types": {"town": "text"}},
        {"types": {"town": "text"}, "svm": {"kernel": "linear"}},
    ],
)
def test_every_kind_of_model_adds_up(request_):
    assert_adds_up(trained_on_mixed("many", **request_), table_of(mixed(12, seed=1)))


def test_precomputed_wide_and_single_column_models_add_up():
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    wide = np.hstack([Z, np.random.default_rng(0).normal(size=(len(Z), 120))])
    for rows, kernel in ((Z @ Z.T, "precomputed"), (wide, "rbf"), (Z[:, :1], "rbf")):
        model = trained(frame_of(rows, TARGETS["two"]), svm={"kernel": kernel})
        assert_adds_up(model, rows_for(model, rows[:5]))


def test_a_linear_share_is_the_slope_times_the_distance_from_the_mean():
    model = trained(frame_of(X, TARGETS["amount"]), svm={"kernel": "linear"})
    explainer, at_mean = Explainer(model), model.predict(rows_for(model, X.mean(axis=0)[None])).values
    slopes = model.predict(rows_for(model, X.mean(axis=0) + np.eye(4))).values - at_mean
    found = explainer.explain(rows_for(model, NEW))
    assert explainer.method == "exact"
    np.testing.assert_allclose(shares_of(found.contributions), slopes * (NEW - X.mean(axis=0)), atol=1e-8)
    np.testing.assert_allclose(found.base_values, at_mean[0])


def shapley_by_definition(function, row, typical):
    columns = len(row)
    worth = {
        given: function(np.where(given, row, typical)).mean() for given in itertools.product([0, 1], repeat=columns)
    }
    shares = np.zeros(columns)
    for given, column in itertools.product(worth, range(columns)):
        if not given[column]:
            gain = worth[(*given[:column], 1, *given[column + 1 :])] - worth[given]
            shares[column] += gain / columns / math.comb(columns - 1, sum(given))
    return shares


def test_walks_are_exact_where_columns_interact_in_pairs():
    random = np.random.default_rng(0)
    form, typical, rows = random.normal(size=(5, 5)), random.normal(size=(20, 5)), random.normal(size=(3, 5))

    def function(points, _=None):
        return ((points @ form) * np.sin(points)).sum(axis=1)

    walks = Walks.through(typical, typical, 5)
    found = walks.shares(function, rows, np.arange(5), np.tile(function(walks.starts), (3, 1)), function(rows))
    np.testing.assert_allclose(found, [shapley_by_definition(function, row, typical) for row in rows], atol=1e-12)


def test_sampled_shares_are_close_to_shapley_values_over_all_training_rows():
    model = trained(frame_of(X, TARGETS["amount"]), svm={"C": 10})
    exact = [shapley_by_definition(lambda rows: model.predict(rows_for(model, rows)).values, row, X) for row in NEW]
    found = shares_of(Explainer(model).explain(rows_for(model, NEW)).contributions)
    assert np.abs(found - exact).mean() < 0.05 * np.abs(exact).mean()


def test_a_rows_shares_do_not_depend_on_its_batch(monkeypatch):
    model = trained(frame_of(X, TARGETS["many"]))
    alone = [Explainer(model).explain(rows_for(model, row[None])).contributions[0] for row in NEW[:6]]
    monkeypatch.setattr("app.learning.explain.shapley.BATCH_VALUES", 1100)
    together = Explainer(model).explain(rows_for(model, NEW[:6])).contributions
    np.testing.assert_allclose(shares_of(together), shares_of(alone), atol=1e-12)


@pytest.mark.parametrize("distance", [6, 1000])
def test_an_anomaly_is_blamed_on_the_column_that_is_off(distance):
    model = trained(frame_of(X), None, svm={"nu": 0.1})
    found = Explainer(model).explain(rows_for(model, X[:4] + distance * np.diag(X.std(axis=0))))
    shares = shares_of(found.contributions)
    assert (shares.diagonal() > 0.7 * np.abs(shares).sum(axis=1)).all()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("target", ["two", "many", "amount"])
def test_importance_ranks_signal_above_noise(target, kernel):
    found = Explainer(trained(frame_of(X, TARGETS[target]), svm={"kernel": kernel})).importance.importance
    assert list(found)[:2] == ["x1", "x2"]
    assert sum(found.values()) == pytest.approx(1)
    assert found["x4"] < found["x1"] / 3


def test_importance_sees_columns_that_matter_only_together():
    rows = np.random.default_rng(0).normal(size=(300, 3))
    found = Explainer(trained(frame_of(rows, rows[:, 0] * rows[:, 2] > 0), svm={"C": 10})).importance.importance
    assert found["x2"] < min(found["x1"], found["x3"]) / 2


def test_a_sole_vector_is_split_over_its_positions_also_after_an_import():
    model = trained(libsvm_text(X, TARGETS["two"]), "label")
    for own in (model, import_model(export_model(model, "libsvm"), export_model(model, "libsvm-range"))):
        found = assert_adds_up(own, rows_for(own, NEW))
        assert list(found.positions[0]) == [f"features[{index}]" for index in (1, 2, 3, 4)]
        np.testing.assert_allclose(shares_of(found.positions).sum(axis=1), shares_of(found.contributions)[:, 0])
        assert next(iter(Explainer(own).importance.positions)) == "features[1]"


@pytest.mark.parametrize("target", ["two", "many", "amount"])
def test_influences_are_the_terms_of_the_output_by_uploaded_row(target):
    weights = pl.Series(np.arange(len(X)) % 3 > 0).cast(int)
    model = trained(frame_of(X, TARGETS[target]).with_columns(weight=weights), weight="weight")
    explainer = Explainer(model)
    found = explainer.explain(rows_for(model, NEW), support_vectors=len(X))
    sums = np.array([sum(term["influence"] for term in terms) for terms in found.support_vectors])
    chosen = model.predict(rows_for(model, NEW)).values if target == "many" else 0
    far_away = explainer.outputs.of(np.full((1, 4), 1e3))[0, chosen]
    np.testing.assert_allclose(sums + far_away, found.outputs, atol=5e-4 * model.target_scale.spread)
    assert all(term["row"] % 3 for terms in found.support_vectors for term in terms)
    top = explainer.explain(rows_for(model, NEW), support_vectors=2).support_vectors
    assert top == [terms[:2] for terms in found.support_vectors]


def test_too_many_rows_are_refused_with_the_limit():
    model = trained(frame_of(X, TARGETS["two"]))
    with pytest.raises(TooLarge, match="at most 100,000 rows"):
        Explainer(model).explain(rows_for(model, np.zeros((100_001, 4))))
