import io

import numpy as np
import orjson
import polars as pl
import pytest

from app.errors import ServiceError
from app.tables import ReadOptions, from_chunks, profile, read_file, to_chunks


def upload(content, **options):
    """Reads, profiles and stores, as the service does."""
    result = read_file(content.encode() if isinstance(content, str) else content, ReadOptions(**options))
    orjson.dumps(profile(result.table).model_dump(mode="json"))
    assert from_chunks(to_chunks(result.table)).records() == result.table.records()
    return result


def columns(content, **options):
    table = upload(content, **options).table
    return {name: table.values(name) for name in table.names}


def types(table):
    return {field.name: field.type for field in table.fields}


def warning(result, code):
    (detail,) = [notice.detail for notice in result.warnings if notice.code == code]
    return detail


def refused(code, action, *arguments, **options):
    with pytest.raises(ServiceError) as caught:
        action(*arguments, **options)
    assert caught.value.code == code, caught.value.detail
    return caught.value.detail


def written(write, *arguments, **options):
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def npy(array):
    return written(np.save, array)


WRITERS = {
    "csv": lambda frame: written(frame.write_csv),
    "tsv": lambda frame: written(frame.write_csv, separator="\t"),
    "json": lambda frame: written(frame.write_json),
    "jsonl": lambda frame: written(frame.write_ndjson),
    "parquet": lambda frame: written(frame.write_parquet),
    "arrow": lambda frame: written(frame.write_ipc),
    "xlsx": lambda frame: written(frame.write_excel),
}


def people(rows=60):
    r = np.random.default_rng(0)
    start = np.datetime64("2024-01-13T08:30:00", "us")
    return pl.DataFrame(
        {
            "age": r.integers(18, 90, rows),
            "income": pl.Series(r.normal(2000, 1500, rows).round(2)).scatter([3], None),
            "city": r.choice(["Zürich", "São Paulo", "Oslo, Norway"], rows),
            "member": r.random(rows) < 0.5,
            "joined": start + r.integers(0, 400 * 86_400, rows).astype("timedelta64[s]"),
            "note": [f'parcel {row} came "late" and was left outside' for row in range(rows)],
        }
    )
