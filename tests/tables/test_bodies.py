"""Rows for a model are read with its training types."""

import sys

import numpy as np
import orjson
import polars as pl
import pytest

from app.learning.features import Pipeline, Recipe, choose_inputs
from app.tables import ReadOptions, conform_rows, read_body
from tests.tables.helpers import WRITERS, npy, people, refused, upload

SHOPS = "zip,land,size,label\n01234,NA,1.5,a\n99501,None,2.5,b\n01234,DE,4,a\n"


def fitted(content, target, **options):
    table = upload(content, **options).table
    pipeline = Pipeline.fit(table, Recipe(choose_inputs(table, reserved=[target], scale="none"), "none"))
    return pipeline, dense(pipeline.transform(table)[0])


def dense(X):
    return X if isinstance(X, np.ndarray) else X.toarray()


def ask(pipeline, body, **options):
    body = body.encode() if isinstance(body, str) else body if isinstance(body, bytes) else orjson.dumps(body)
    X, warnings = pipeline.transform(read_body(body, pipeline.schema, ReadOptions(**options)))
    return dense(X).tolist(), {notice.code: notice.detail for notice in warnings}


@pytest.mark.parametrize("rows", [1, 120])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_training_features(name, rows):
    frame = people(120)
    pipeline, X = fitted(WRITERS["csv"](frame), "member")
    shuffled = frame[:rows].select(*reversed(frame.columns), extra=pl.int_range(rows)).rename({"age": " AGE"})
    assert ask(pipeline, WRITERS[name](shuffled))[0] == X[:rows].tolist()


@pytest.mark.parametrize("copies", [1, 60])
@pytest.mark.parametrize(
    ("header", "line"), [("", "01234,NA,1.5,a\n"), ("", "01234,NA,1.5\n"), ("Size;ZIP;Land\n", "1,5;1234;na\n")]
)
def test_raw_lines_are_never_guessed_again(header, line, copies):
    pipeline, X = fitted(SHOPS, "label")
    assert ask(pipeline, header + line * copies) == ([X[0].tolist()] * copies, {})


def test_json_shapes():
    pipeline, X = fitted(SHOPS, "label")
    row = {"size": "2.5", "land": "None", "zip": 99501, "other": {"deep": [1]}}
    for body in ({"rows": [row]}, [row], row, {"rows": [["99501", "None", 2.5]]}, b" " + orjson.dumps([row])):
        assert ask(pipeline, body) == ([X[1].tolist()], {})
    assert "threshold" in refused("unknown_field", ask, pipeline, {"rows": [row], "threshold": 0.5})
    refused("no_rows", ask, pipeline, {"row": [row]})


def test_nested_objects_match_the_flattened_columns():
    pipeline, X = fitted('[{"a": {"b": 1}, "y": 0}, {"a": {"b": 2}, "y": 1}]', "y")
    assert ask(pipeline, [{"a": {"b": 2}}])[0] == [X[1].tolist()]


@pytest.mark.parametrize("copies", [1, 60])
@pytest.mark.parametrize("name", WRITERS)
def test_faults_name_row_and_column(name, copies):
    pipeline, _ = fitted(SHOPS, "label")
    frame = pl.DataFrame({"zip": "01234", "land": "DE", "size": ["1"] * copies + ["big"]})
    assert f"Row {copies + 1}, column 'size' holds 'big'" in refused("bad_value", ask, pipeline, WRITERS[name](frame))
    assert "'land'" in refused("missing_column", ask, pipeline, WRITERS[name](frame.drop("land")))
    _, warnings = ask(pipeline, WRITERS[name](frame.with_columns(land=pl.lit("FR"), size=None)))
    assert "'land'" in warnings["unseen_category"] and "'size'" in warnings["missing_value"]


@pytest.mark.parametrize("copies", [1, 60])
def test_the_training_files_habits_settle_a_lone_value(copies):
    pipeline, X = fitted("x;day;y\n1,234;01/02/2024;a\n0,5;13/02/2024;b\n", "y")
    assert ask(pipeline, "x;day\n" + "1,234;01/02/2024\n" * copies)[0] == [X[0].tolist()] * copies
    row = {"x": 1.234, "day": "02/01/2024"}
    assert ask(pipeline, [row], day_first=False)[0] == [X[0].tolist()]


@pytest.mark.parametrize("copies", [1, 60])
def test_a_model_of_one_text(copies):
    texts = ["hello, are you coming home today", "win a big prize; call us now", "see you at the station at six"]
    pipeline, X = fitted("".join(f"ham\t{text}\n" for text in texts), "column_1")
    for row, text in enumerate(texts):
        for body in (
            f"{text}\n" * copies,
            f"ham\t{text}\n" * copies,
            f"ham|{text}\n" * copies,
            f'ham,"{text}"\n' * copies,
            "column_2\n" + f"{text}\n" * copies,
            [text] * copies,
        ):
            assert ask(pipeline, body)[0] == [X[row].tolist()] * copies


def test_a_date_may_come_as_a_count():
    pipeline, X = fitted("day,y\n2024-01-31,a\n2024-02-01,b\n", "y")
    assert ask(pipeline, [[45322], ["45322"], [1706659200], [1706659200000]])[0] == [X[0].tolist()] * 4
    refused("bad_value", ask, pipeline, [[2024]])


def test_numbers_with_no_names():
    pipeline, _ = fitted("1,2,7,0\n3,5,7,1\n", "column_4")
    for body in ("1,2,7", "1,2,7,0", "1 1:1 2:2 3:7", [[1, 2, 7]], *map(npy, ([1, 2, 7], [[1, 2, 7]], [[1, 2, 7, 0]]))):
        assert ask(pipeline, body) == ([[1, 2, 7]], {})
    for body in ("1,2", "1,2,3,4,5", [[1, 2]], npy([[1, 2]])):
        refused("wrong_width", ask, pipeline, body)
    refused("bad_value", ask, pipeline, npy([[1, np.inf, 7]]))


def test_libsvm_indices_mean_the_same_in_every_file():
    pipeline, _ = fitted("1 0:5 2:7\n-1 1:6 3:8\n", "label")
    for body in (
        "1 2:7 1:6",
        "1:6 2:7",
        [{"features": {"2": 7, "1": 6}}],
        [[0, 6, 7, 0]],
        "0,6,7,0",
        npy([[0, 6, 7, 0]]),
    ):
        assert ask(pipeline, body) == ([[0, 6, 7, 0]], {})
    for body in ("1 1:6 9:1", [{"features": {"1": 6, "9": 1}}]):
        X, warnings = ask(pipeline, body)
        assert X == [[0, 6, 0, 0]] and "0 to 3" in warnings["unseen_index"]


def test_a_sparse_struct_counts_from_the_models_first_feature():
    body = WRITERS["arrow"](pl.DataFrame({"features": [{"size": 2, "indices": [0], "values": [5.0]}]}))
    for training, target in (("1 0:1\n2 1:1", "label"), ("1 1:1\n2 2:1", "label"), ("a,b,y\n1,2,3\n4,5,6", "y")):
        assert ask(fitted(training, target)[0], body) == ([[5, 0]], {})


def test_an_imported_model_can_count_values_past_its_width():
    pipeline = Pipeline.from_state(*Pipeline.for_libsvm(2, rest=True).to_state())
    for body in ("1 1:1 3:3 4:4", [[1, 0, 3, 4]], [{"features": {"1": 1, "3": 3, "4": 4}}], "1,0,3,4"):
        assert ask(pipeline, body) == ([[1, 0, 5]], {})


def test_a_vector_of_one_value_takes_bare_numbers():
    assert ask(Pipeline.for_libsvm(1), "1.25\n8.5\n") == ([[1.25], [8.5]], {})


def test_a_stored_dataset_gives_each_bad_row_a_sentence():
    pipeline, _ = fitted(SHOPS, "label")
    _, errors = conform_rows(upload("zip,land,size\n1,DE,1\n2,DE,big\n3,DE,\n4,DE,2\n").table, pipeline.schema)
    assert list(errors) == [1] and errors[1].startswith("Column 'size' holds 'big'")


@pytest.mark.parametrize("body", [b'{"rows": [{"zip": "01234", "land": "NA", "size": 1}]}', b"01234,NA,1.5,a\n"])
def test_one_row_never_calls_polars(body):
    pipeline, _ = fitted(SHOPS, "label")
    modules = set()
    sys.setprofile(lambda frame, *_: modules.add(frame.f_globals.get("__name__", "").partition(".")[0]))
    try:
        ask(pipeline, body)
    finally:
        sys.setprofile(None)
    assert "app" in modules and "polars" not in modules
