import bz2
import gzip
import io
import json
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from app.errors import ServiceError
from app.tables import profile, read_file, storage, to_chunks
from app.tables.formats import libsvm
from tests.tables.helpers import WRITERS, columns, npy, people, refused, types, upload, warning, written

PEOPLE = people()
EXPECTED = PEOPLE.with_columns(pl.col("joined").dt.strftime("%Y-%m-%dT%H:%M:%S")).to_dicts()


@pytest.mark.parametrize("compression", [None, "gzip", "bzip2"])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(name, compression, tmp_path):
    pack = {None: bytes, "gzip": gzip.compress, "bzip2": bz2.compress}[compression]
    (tmp_path / "file").write_bytes(pack(WRITERS[name](PEOPLE)))
    result = upload(tmp_path / "file")
    assert (result.reading.format, result.reading.compression, result.warnings) == (name, compression, ())
    assert list(types(result.table).values()) == ["number", "number", "category", "boolean", "datetime", "text"]
    assert result.table.records() == EXPECTED


def test_arrow_stream():
    assert upload(written(PEOPLE.write_ipc_stream, compression="zstd")).table.records() == EXPECTED


@pytest.mark.parametrize("orient", ["records", "split", "columns", "table"])
def test_json_as_pandas_writes_it(orient):
    frame = pd.DataFrame({"x": [1.5, None, 3.0], "y": ["a", "b", "a"]})
    found = columns(frame.to_json(orient=orient))
    assert (found["x"], found["y"]) == ([1.5, None, 3.0], ["a", "b", "a"])


def test_json_shapes():
    assert columns('{"rows": [{"x": 1}, {"y": "a"}]}') == {"x": [1, None], "y": [None, "a"]}
    assert columns('{"x": [1, 2], "y": ["a", "b"]}') == {"x": [1, 2], "y": ["a", "b"]}
    assert columns('[[1, "a"], [2, "b"]]') == {"column_1": [1, 2], "column_2": ["a", "b"]}
    assert columns('[{"a": {"b": 1}}, {"a": null}]') == {"a.b": [1, None]}
    assert columns(json.dumps([{"x": float("nan"), "y": "NaN cake"}])) == {"x": [None], "y": ["NaN cake"]}
    assert columns('[{"tags": ["a", "b"]}, {"tags": []}]') == {"tags": ["a b", None]}
    assert "line 3" in refused("bad_json", upload, '{"x": 1}\n\n{"x": }\n')
    assert "Row 2" in refused("bad_row", upload, '[{"x": 1}, 5]')


@pytest.mark.parametrize("name", ["json", "parquet", "arrow"])
def test_vectors(name):
    frame = pl.DataFrame({"v": [[1.0, 2.5], None, [3.0, 4.0]], "y": [1, 2, 3]})
    assert columns(WRITERS[name](frame)) == frame.to_dict(as_series=False)
    assert "Row 2, column 'v'" in refused("bad_value", upload, WRITERS[name](pl.DataFrame({"v": [[1.0, 2.0], [3.0]]})))


def test_vectors_in_csv():
    assert columns('v,y\n"[1, 2.5]",a\n,b\n"[3, 4e-1]",a\n')["v"] == [[1, 2.5], None, [3, 0.4]]


def test_sparse_struct():
    rows = [{"size": 5, "indices": [4, 0], "values": [2.0, 1.0]}, {"size": 5, "indices": [], "values": []}]
    block = upload(WRITERS["arrow"](pl.DataFrame({"v": rows}))).table.vectors["v"]
    assert block.toarray().tolist() == [[1, 0, 0, 0, 2], [0] * 5]
    rows[0]["indices"] = [5, 0]
    refused("bad_column", upload, WRITERS["arrow"](pl.DataFrame({"v": rows})))


def test_parquet_types():
    frame = pl.DataFrame(
        {
            "price": [Decimal("1.50")],
            "day": [date(2024, 1, 31)],
            "wait": [timedelta(minutes=1)],
            "kind": pl.Series(["a"], dtype=pl.Categorical),
            "place": [{"x": 1}],
            "nothing": [None],
            "zoned": pl.Series(["2024-01-31T01:00:00+01:00"]).str.to_datetime(time_zone="Europe/Oslo"),
        }
    )
    midnight = "2024-01-31T00:00:00"
    assert upload(WRITERS["parquet"](frame)).table.records() == [
        {"price": 1.5, "day": midnight, "wait": 60, "kind": "a", "place.x": 1, "nothing": None, "zoned": midnight}
    ]


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "f2", "u1", ">i8"])
@pytest.mark.parametrize("order", "CF")
def test_npy(dtype, order):
    assert columns(npy(np.array([[1, 2], [3, 4]], dtype, order=order))) == {"column_1": [1, 3], "column_2": [2, 4]}


def test_npy_with_names_and_without_pickles():
    assert columns(npy(np.array([(1.5, "a")], [("x", "f8"), ("y", "U3")]))) == {"x": [1.5], "y": ["a"]}
    refused("bad_array", upload, npy(np.array([{}], dtype=object)))
    refused("bad_array", upload, npy(np.zeros((2, 2, 2))))


def test_workbook_with_notes_titles_and_totals():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("Data")
        rows = [["Sales report"], [], ["shop", "zip", "share"], ["a", "01234", 1e-12], [], ["b", "99501", 1 / 3]]
        for number, row in enumerate([*rows, ["Total", None, 1 / 3]], 1):
            sheet.write_row(number, 1, row)
    assert columns(file.getvalue()) == {"shop": ["a", "b"], "zip": ["01234", "99501"], "share": [1e-12, 1 / 3]}
    assert "'Data'" in warning(upload(file.getvalue()), "several_sheets")
    assert "'Notes'" in refused("unknown_sheet", upload, file.getvalue(), sheet="Other")


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_equals_scikit_learn_bit_for_bit(zero_based, monkeypatch):
    monkeypatch.setattr(libsvm, "BLOCK_BYTES", 5000)
    r = np.random.default_rng(0)
    X = sparse.random_array((300, 40), density=0.2, rng=r, format="csr")
    X.data = (r.normal(size=X.nnz) * 10.0 ** r.integers(-8, 8, X.nnz)).round(12)
    X.data[::3] = X.data[::3].round(3)
    text = written(lambda file: dump_svmlight_file(X, r.normal(size=300), file, zero_based=zero_based, comment="made"))
    theirs, labels = load_svmlight_file(io.BytesIO(text))
    table = upload(text).table
    assert np.array_equal(table.vectors["features"].toarray(), theirs.toarray())
    assert np.array_equal(table.numbers("label"), labels)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_libsvm_as_people_write_it(end):
    text = end.join(["\ufeff# made by hand", "-1", "+1 qid:7 3:.5\t1:2. # unsorted", "", "2 2:1E2 "])
    assert columns(text) == {"label": [-1, 1, 2], "features": [{}, {"1": 2, "3": 0.5}, {"2": 100}]}


@pytest.mark.parametrize(
    "line", ["1 2:nan", "1 2:inf", "1 2:1e999", "1 2:", "1 2", "1 -2:1", "1 2:1:3", "a 2:1", "1,2 2:1", "1 2:é"]
)
def test_libsvm_names_the_bad_line(line):
    assert refused("bad_value", upload, f"1 1:1\n\n{line}\n1 1:1\n").startswith("Line 3 ")


def test_libsvm_repeated_index():
    assert refused("repeated_index", upload, "1 1:1 2:1\n1 2:1\n1 2:1 1:1 2:3\n").startswith("Line 3 gives index 2")


@pytest.mark.parametrize("content", [b"", b" \n\n", b"a,b\n", b"[]", b'{"rows": []}', npy(np.zeros((0, 2)))])
def test_no_rows(content):
    refused("no_rows", upload, content)


def test_other_files_and_options_are_refused():
    refused("unknown_format", upload, b"\x89PNG\r\n\x1a\n" + np.random.default_rng(0).bytes(3000))
    refused("bad_file", upload, gzip.compress(b"a,b\n1,2\n" * 100)[:-12])
    refused("bad_file", upload, b"a,b\n1,2\n", format="parquet")
    refused("bad_option", upload, b"a,b\n1,2\n", sheet="Data")


@pytest.mark.parametrize("name", [*WRITERS, "npy", "libsvm"])
def test_a_damaged_file_is_read_or_refused_but_never_crashes(name):
    others = {"npy": npy(np.ones((4, 3))), "libsvm": b"1 1:0.5 3:2\n-1 2:1e-3\n" * 4}
    content, r = others.get(name) or WRITERS[name](people(8)), np.random.default_rng(0)
    for trial in range(40):
        damaged = bytearray(content)
        damaged[r.integers(len(content))] = r.integers(256)
        with suppress(ServiceError):
            assert len(upload(bytes(damaged[: r.integers(len(content))] if trial % 4 == 0 else damaged)).table)


def test_a_wrong_length_in_an_arrow_file_does_not_end_the_process():
    content = written(pl.DataFrame({"x": np.arange(777.0)}).write_ipc, compression="zstd")
    for length in (777, 777 * 8):
        with pytest.raises(ServiceError):
            read_file(content.replace(length.to_bytes(8, "little"), (1 << 50).to_bytes(8, "little")))


def test_profile():
    found = profile(read_file(b"x,kind,day\n1,a,2024-01-02\n3,b,2024-01-01\n,a,\n").table)
    x, kind, day = found.columns
    assert (x.missing, x.distinct, x.min, x.max, x.mean, x.std) == (1, 2, 1, 3, 2, 1)
    assert [(top.value, top.count) for top in kind.top] == [("a", 2), ("b", 1)]
    assert (day.min, day.max) == ("2024-01-01T00:00:00", "2024-01-02T00:00:00")
    assert found.preview[2] == {"x": None, "kind": "a", "day": None}


def test_profile_of_many_rows():
    r = np.random.default_rng(0)
    values = np.column_stack([r.normal(1e9, 1, 150_000), r.integers(0, 7, 150_000), r.integers(-3, 3, 150_000) / 2])
    varied, *few = profile(read_file(npy(values)).table).columns
    assert varied.distinct_is_estimate and varied.distinct == pytest.approx(150_000, rel=0.05)
    assert varied.std == pytest.approx(values[:, 0].std())
    for column, cells in zip(few, values.T[1:], strict=True):
        assert {top.value: top.count for top in column.top} == dict(
            zip(*np.unique(cells, return_counts=True), strict=True)
        )


def test_any_run_of_chunks_is_a_table(monkeypatch):
    monkeypatch.setattr(storage, "CHUNK_BYTES", 1000)
    chunks = list(to_chunks(upload(WRITERS["csv"](PEOPLE)).table))
    assert len(chunks) > 3
    assert [row for chunk in chunks for row in storage.from_chunks([chunk]).records()] == EXPECTED
