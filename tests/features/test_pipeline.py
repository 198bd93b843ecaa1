import numpy as np
import orjson
import polars as pl
import pytest
from scipy import sparse
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

from app.errors import Invalid
from app.learning.features import MISSING, UNKNOWN, Classes, Pipeline, Recipe, TargetScale, choose_inputs
from app.tables import read_rows, retype
from tests.tables.helpers import WRITERS, people, refused, upload

X = np.random.default_rng(0).normal([0, 1e3, -5], [1, 50, 1e-3], (200, 3))


def table_of(data, name="parquet"):
    return upload(WRITERS[name](pl.DataFrame(data))).table


def fit(table, weight=None, **options):
    inputs = choose_inputs(table, scale=options.get("scale", "standard"), anomaly=options.get("anomaly", False))
    return Pipeline.fit(table, Recipe(inputs, **options), weight)


def features(table, **options):
    return fit(table, **options).transform(table)[0]


def for_rows(pipeline, rows):
    return pipeline.transform(read_rows(rows, pipeline.schema))


def test_scaling_equals_scikit_learns():
    table = table_of(X)
    assert np.allclose(features(table), StandardScaler().fit_transform(X))
    assert np.allclose(features(table, scale="minmax"), MinMaxScaler((-1, 1)).fit_transform(X))
    assert np.array_equal(features(table, scale="none"), X)
    products = PolynomialFeatures(3, include_bias=False).fit_transform(StandardScaler().fit_transform(X))
    assert np.allclose(features(table, degree=3), products)


def test_a_weight_counts_as_copies():
    table, weight = table_of(people()), np.random.default_rng(0).integers(0, 4, 60)
    recipe = Recipe(choose_inputs(table), reshape=True)
    weighted = Pipeline.fit(table, recipe, weight.astype(float))
    copied = Pipeline.fit(table.take(np.repeat(np.arange(60), weight)), recipe)
    assert np.allclose(weighted.transform(table)[0].toarray(), copied.transform(table)[0].toarray())


def test_a_gap_gets_the_mean_and_a_mark():
    pipeline = fit(table_of({"x": [1.0, 3.0, None, 2.0]}))
    assert pipeline.feature_names == ["x", "x (missing)"]
    found, (warning,) = for_rows(pipeline, [{"x": None}, {"x": 2}])
    assert found.tolist() == [[0, 1], [0, 0]]
    assert warning.code == "missing_value" and "'x'" in warning.detail


def test_rare_and_unseen_categories_share_a_feature():
    pipeline = fit(table_of({"kind": ["a"] * 30 + ["b"] * 20 + [f"once{n}" for n in range(20)]}))
    assert pipeline.feature_names == ["kind=a", "kind=b", "kind (rare)"]
    found, (warning,) = for_rows(pipeline, [["b"], ["once3"], ["new"]])
    assert found.tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 1]]
    assert warning.code == "unseen_category" and "'new'" in warning.detail and "once3" not in warning.detail


def test_dates_give_their_cycles_and_anomaly_models_no_absolute_time():
    table = table_of(people().select("joined"))
    waves = ["joined (day sine)", "joined (day cosine)", "joined (week sine)", "joined (week cosine)"]
    assert fit(table).feature_names == ["joined", *waves]
    pipeline = fit(table, anomaly=True)
    assert pipeline.feature_names == waves
    monday, next_monday, tuesday = for_rows(pipeline, [["2024-01-01"], ["8 Jan 2024"], ["2024-01-02"]])[0]
    assert np.allclose(monday, next_monday) and not np.allclose(monday, tuesday)


@pytest.mark.parametrize("values", [np.append(X[:, 0], 1e9), np.exp(4 * X[:, 0])], ids=["outlier", "skewed"])
def test_extremes_do_not_flatten_the_other_rows(values):
    table = table_of({"x": values})
    straight, bent = (features(table, reshape=reshape)[:, 0] for reshape in (False, True))
    assert np.ptp(np.quantile(straight, [0.25, 0.75])) < 0.05 < 0.5 < np.ptp(np.quantile(bent, [0.25, 0.75]))
    assert np.array_equal(np.argsort(bent), np.argsort(values))


def test_useless_columns_are_left_out_with_a_reason():
    r = np.random.default_rng(0)
    columns = {
        "x": X[:, 0],
        "n": np.arange(200),
        "shuffled": r.permutation(200) + 900,
        "customerID": r.permutation(200) + 5000,
        "code": [f"k{n}" for n in range(200)],
        "epoch": np.full(200, 1.7e9),
        "tenth": np.linspace(1, 2, 200) * 0.1 / np.linspace(1, 2, 200),
        "nothing": [None] * 200,
    }
    table = table_of(columns)
    reasons = [None, "row_number", "row_number", "identifier", "identifier", "constant", "constant", "empty"]
    assert [offered.reason for offered in choose_inputs(table)] == reasons
    assert for_rows(fit(table), [{"x": 0}])[0].shape == (1, 1)
    assert [offered.used for offered in choose_inputs(table, features=["n", "x"])] == [True, True]
    assert "epoch (constant)" in refused("no_features", choose_inputs, table, features=["epoch"])


def test_text_is_sparse_and_similar_texts_are_close():
    texts = [f"{start} {n}" for n in range(20) for start in ("win a free prize now", "see you at home tonight")]
    pipeline = fit(table_of({"text": texts}))
    found, _ = for_rows(pipeline, ["FREE prizes", "win a free prize", "at home", [None]])
    assert sparse.issparse(found)
    similarity = (found @ found.T).toarray()
    assert np.allclose(similarity.diagonal(), [1, 1, 1, 0])
    assert similarity[0, 1] > 0.5 > 0.1 > similarity[0, 2]


def test_an_embedding_keeps_its_geometry():
    found = features(table_of({"v": X.tolist()}))
    ratios = np.linalg.norm(found[1:] - found[0], axis=1) / np.linalg.norm(X[1:] - X[0], axis=1)
    assert np.allclose(ratios, ratios[0])


@pytest.mark.parametrize("scale", ["standard", "minmax", "none"])
def test_sparse_stays_sparse(scale):
    table = upload("1 1:2 40000000:4\n-1 7:2\n").table.select(["features"])
    found = features(table, scale=scale)
    assert found.shape == (2, 40_000_000) and found.nnz == 3
    refused("too_many_features", fit, table, degree=2)


def test_a_stored_pipeline_gives_identical_features_row_by_row():
    table = table_of(people().with_columns(big=pl.col("age") + 123_456_789, v=pl.concat_list("age", "age")))
    pipeline = fit(table, reshape=True)
    pipeline = pipeline.with_weights(np.linspace(1, 2, pipeline.n_features))
    meta, arrays = pipeline.to_state()
    loaded = Pipeline.from_state(orjson.loads(orjson.dumps(meta)), arrays)
    one_by_one = sparse.vstack([for_rows(loaded, [row])[0] for row in table.records()])
    assert np.array_equal(one_by_one.toarray(), pipeline.transform(table)[0].toarray())
    assert len(loaded.owners) == len(loaded.feature_names) == one_by_one.shape[1]
    for name in ("source", "operation", "weights", "0.terms"):
        with pytest.raises(Invalid, match="damaged"):
            Pipeline.from_state(meta, arrays | {name: np.append(arrays[name][:-2], 99)})
    with pytest.raises(Invalid, match="damaged"):
        Pipeline.from_state(meta, arrays | {"source": arrays["source"] + 99})


@pytest.mark.parametrize("name", ["csv", "json", "parquet"])
@pytest.mark.parametrize(
    "labels", [[False, True], ["NA", "None"], [2**53, 2**53 + 1], [1.2, 1.7], ["01", "02"], [-1, 1]]
)
def test_labels_come_back_as_uploaded(labels, name):
    table = table_of({"x": [1, 2, 3, 4], "y": [labels[1], labels[0], None, labels[1]]}, name)
    classes = Classes.fit(table, "y")
    assert classes.encode(table, "y").tolist() == [1, 0, MISSING, 1]
    assert repr(classes.decode([0, 1])) == repr(labels)


def test_labels_that_json_holds_as_strings_stay_strings():
    for labels in (("1", "2"), ("false", "true")):
        assert Classes.fit(table_of({"y": labels}, "json"), "y").labels == labels


def test_another_files_labels_are_matched_by_value():
    assert Classes((1, 2)).encode(table_of({"y": [2.0, 1.0, 3.0]}), "y").tolist() == [1, 0, UNKNOWN]


def test_the_target_is_scaled_and_restored():
    scale = TargetScale.fit(X[:, 1])
    assert np.allclose([scale.encode(X[:, 1]).mean(), scale.encode(X[:, 1]).std()], [0, 1])
    assert np.allclose(scale.decode(scale.encode(X[:, 1])), X[:, 1])


def test_a_type_can_be_overridden():
    table = table_of({"grade": [1, 2, 1], "kind": ["5", "big", "small"]})
    assert fit(retype(table, {"grade": "category"}).select(["grade"])).feature_names == ["grade=1", "grade=2"]
    assert "Row 2, column 'kind'" in refused("bad_value", retype, table, {"kind": "number"})
