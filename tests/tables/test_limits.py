import bz2
import gzip
import io
import sys
import tracemalloc
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from app.errors import TooLarge
from app.settings import Settings
from app.tables import Field, Limits, Schema, read_body, read_file
from benchmarks.upload import peak_memory, write_csv
from tests.tables.helpers import WRITERS, npy, refused, written

SMALL = Limits(max_bytes=1 << 20, max_columns=10, max_cell_length=100, max_feature_index=1000, max_json_depth=4)


def test_each_limit_is_a_setting():
    settings = Settings(
        max_decompressed_mb=1, max_columns=10, max_cell_length=100, max_feature_index=1000, max_json_depth=4
    )
    assert Limits.of(settings) == SMALL


@pytest.mark.parametrize("name", WRITERS)
def test_columns_and_cells_up_to_the_limit_and_no_further(name):
    def file(width, length):
        return WRITERS[name](pl.DataFrame({f"c{n}": [1, 2] for n in range(width - 1)} | {"t": ["a", "b" * length]}))

    assert len(read_file(file(10, 100), limits=SMALL).table.names) == 10
    assert "SVMD_MAX_COLUMNS" in refused("too_many_columns", read_file, file(11, 100), limits=SMALL)
    assert "SVMD_MAX_CELL_LENGTH" in refused("cell_too_long", read_file, file(10, 101), limits=SMALL)


def test_feature_index():
    assert read_file(b"1 1000:1\n", limits=SMALL).table.schema.vectors[0].width == 1000
    for index in (1001, 10**30):
        assert "Line 2" in refused("index_too_large", read_file, b"1 1:1\n1 %d:1\n" % index, limits=SMALL)


@pytest.mark.parametrize("depth", [5, 1000, 100_000])
def test_json_nesting(depth):
    assert read_file(b'[{"x": {"a": [1]}}]', limits=SMALL).table.names == ["x.a"]
    for opening, closing in ((b"[", b"]"), (b'{"a":', b"}")):
        body = b'[{"x":' + opening * (depth - 2) + b"1" + closing * (depth - 2) + b"}]"
        refused("too_deep", read_file, body, limits=SMALL)
        refused("too_deep", read_body, body, Schema([Field("x", "number")]), limits=SMALL)


def far_corner():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    return file.getvalue()


def unplaced_cells():
    file, original = io.BytesIO(), zipfile.ZipFile(io.BytesIO(far_corner()))
    with zipfile.ZipFile(file, "w") as archive:
        for name in original.namelist():
            archive.writestr(
                name, original.read(name).replace(b'<c r="XFD1048576">', b"<c><v>1</v></c>" * 9999 + b"<c>")
            )
    return file.getvalue()


SWELLING = {
    "gzip": lambda: gzip.compress(b"1,2\n" * 250_000) * 1000,
    "bzip2": lambda: bz2.compress(b"1,2\n" * 50_000) * 5000,
    "parquet rows": lambda: WRITERS["parquet"](pl.select(x=pl.repeat(1, 3_000_000))),
    "parquet text": lambda: WRITERS["parquet"](pl.select(x=pl.repeat("a" * 90, 100_000))),
    "arrow": lambda: written(pl.select(x=pl.lit("a" * 50_000_000)).write_ipc, compression="zstd"),
    "xlsx without cell names": unplaced_cells,
    "npy header": lambda: npy(np.zeros((1, 1))).replace(b"(1, 1), }" + b" " * 9, b"(9999999999, 1), }"),
    "xlsx": far_corner,
}


@pytest.mark.parametrize("name", SWELLING)
def test_a_small_file_that_would_swell_is_refused_in_little_memory(name):
    content = SWELLING[name]()
    tracemalloc.start()
    try:
        assert "SVMD_MAX_DECOMPRESSED_MB" in refused("too_large", read_file, content, limits=SMALL)
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("line", [b"1,", b"a", b"1 "])
@pytest.mark.parametrize("above", [b"", b"x,y\n" + b"1,a\n" * 100_000], ids=["first", "later"])
def test_an_endless_line(above, line):
    with pytest.raises(TooLarge):
        read_file(above + line * ((70 << 20) // len(line)))


def test_blank_lines_below_a_wide_row_take_no_room():
    assert len(read_file((b"1," * 4999 + b"1\n") * 9 + b"\n" * 300_000).table) == 9


def test_the_defaults_admit_wide_and_long_data():
    wide = ",".join(["1.5"] * 5000) + "\n"
    assert len(read_file(wide.encode() * 3).table.names) == 5000
    assert len(read_file(b"x,text\n1,short\n2," + b"word " * 150_000 + b"\n").table) == 2
    assert read_file(b"1 30000000:1\n").table.schema.vectors[0].width == 30_000_000


@pytest.mark.skipif(sys.platform != "linux", reason="Reads the peak from /proc.")
def test_a_million_rows_take_under_three_times_the_files_size(tmp_path):
    assert 0.5 < peak_memory(write_csv(tmp_path / "table.csv", 1_000_000)) < 3
