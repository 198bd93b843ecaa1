"""A batch job's rows as a file, streamed so that memory stays flat."""

import io
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from app.store import Database, blobs
from app.store.jobs import Job

FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"  # noqa: RUF001
NUMBER = r"^[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def as_csv(db: Database, job: Job) -> Iterator[bytes]:
    for position, chunk in enumerate(_chunks(db, job)):
        frame = pl.read_ipc(chunk)
        if position == 0:
            yield _csv(pl.DataFrame([frame.columns], orient="row"))
        yield _csv(frame)


def as_parquet(db: Database, job: Job) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory(prefix="svmd-") as folder:
        parts = []
        for position, chunk in enumerate(_chunks(db, job)):
            part = Path(folder, f"{position}.arrow")
            part.write_bytes(chunk)
            parts.append(pl.scan_ipc(part, glob=False))
        result = Path(folder, "result.parquet")
        # Relaxed, since a kept number column is text in a chunk where it holds a stray word.
        pl.concat(parts, how="vertical_relaxed").sink_parquet(result, compression="snappy")
        with result.open("rb") as file:
            yield from iter(partial(file.read, 2**20), b"")


def _chunks(db: Database, job: Job) -> Iterator[bytes]:
    assert job.blob_id, "only a batch job that succeeded has rows"
    return blobs.read(db, job.blob_id)


def _csv(frame: pl.DataFrame) -> bytes:
    """Text that a spreadsheet would run gets a leading apostrophe."""
    columns = [column.alias(str(place)) for place, column in enumerate(frame)]  # Polars reads some names as patterns
    text = pl.col(pl.String)
    defused = pl.when(text.str.contains(FORMULA) & ~text.str.contains(NUMBER)).then("'" + text).otherwise(text)
    file = io.BytesIO()
    pl.DataFrame(columns).with_columns(defused.name.keep()).write_csv(
        file, include_header=False, datetime_format="%Y-%m-%dT%H:%M:%S%.f"
    )
    return file.getvalue()
