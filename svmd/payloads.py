"""Users' data as request bodies. NumPy and Polars are imported only for data that needs them."""

import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias

from svmd.connection import to_json
from svmd.errors import SvmdError

Data: TypeAlias = Any
"""A path, a file's bytes, an open file, a pandas or Polars frame, a NumPy or SciPy array, or a list of rows."""

File: TypeAlias = str | os.PathLike[str] | bytes | IO[bytes]

PART_BYTES = 4 * 2**20
PART_ROWS = 200_000
_FEW_ROWS = 100


def is_file(data: Data) -> bool:
    return isinstance(data, str | os.PathLike | bytes | io.IOBase)


def file_body(file: File) -> Path | bytes:
    """A path is streamed. Anything that can be read only once is read now, so that a retry can send it again."""
    if isinstance(file, str | os.PathLike):
        path = Path(file).expanduser()
        return path if path.is_file() else path.read_bytes()
    content = file if isinstance(file, bytes) else file.read()
    return content.encode() if isinstance(content, str) else content


def dataset_body(data: Data, labels: Mapping[str, Any]) -> Path | bytes:
    """`labels` are further columns, such as the target of an array."""
    if not is_file(data):
        return _encode(_labelled(_table(data), labels) if labels else _table(data))
    if labels:
        raise SvmdError("bad_data", f"A file holds its own {next(iter(labels))}: give the name of that column.")
    return file_body(data)


def parts(data: Data) -> tuple[int, Iterator[tuple[int, Path | bytes]]]:
    """How many bodies the data makes, and each with the number of rows before it. A file goes whole."""
    if is_file(data):
        return 1, iter([(0, file_body(data))])
    table = _table(data)
    rows = _length(table)
    step = max(1, min(PART_ROWS, PART_BYTES * rows // max(1, _size(table))))
    starts = range(0, max(1, rows), step)
    return len(starts), ((start, _encode(table[start : start + step])) for start in starts)


def _library(data: Data) -> str:
    roots = (kind.__module__.partition(".")[0] for kind in type(data).__mro__)
    return next((root for root in roots if root in ("pandas", "polars", "numpy", "scipy")), "")


def _table(data: Data) -> Any:
    """A list of rows, a 2-D array of numbers, a CSR matrix or a Polars frame."""
    match _library(data):
        case "pandas" if data.ndim == 1 and data.index.inferred_type == "string" and not isinstance(data.name, str):
            return [data.to_dict()]  # one row, as from `iloc[0]`
        case "pandas":
            return _from_pandas(data.to_frame() if data.ndim == 1 else data)
        case "polars":
            return (data.to_frame() if hasattr(data, "to_frame") else data).lazy().collect()
        case "scipy":
            return data.reshape(-1, data.shape[-1]).tocsr()
        case "numpy":
            return _from_numpy(data)
    if isinstance(data, Mapping):
        return [dict(data)]
    if isinstance(data, list | tuple):
        return [_named(row) for row in data]
    raise SvmdError(
        "bad_data",
        f"A {type(data).__name__} cannot be sent as rows. "
        "Give a path, a pandas or Polars frame, a NumPy or SciPy array, or a list of rows.",
    )


def _named(row: Any) -> Any:
    """A pandas row or a named tuple keeps its names."""
    return row._asdict() if hasattr(row, "_asdict") else row.to_dict() if hasattr(row, "to_dict") else row


def _from_numpy(array: Any) -> Any:
    import numpy as np

    if array.dtype.names:
        return _frame({name: array[name] for name in array.dtype.names})
    if np.ma.isMaskedArray(array):
        array = np.ma.filled(array.astype(float), np.nan)
    if array.ndim == 1 and array.dtype.kind in "OUT":
        array = array[:, None]
    if array.ndim != 2:
        raise SvmdError(
            "bad_data",
            f"The array has the shape {array.shape}, but rows need two dimensions. "
            "Use reshape(1, -1) for one row, or reshape(-1, 1) for one column.",
        )
    return np.asarray(array) if array.dtype.kind in "biuf" else _frame(_numbered(array.T))


def _from_pandas(frame: Any) -> Any:
    columns = [column for _, column in frame.items()]
    if list(frame.columns) == list(range(len(columns))):
        return _frame(_numbered(columns))
    names = list(map(str, frame.columns))
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise SvmdError("bad_data", f"The frame has two columns named {repeated!r}. Rename or drop one.")
    return _frame(dict(zip(names, columns, strict=True)))


def _numbered(columns: Any) -> dict[str, Any]:
    """The names that the server gives to columns with no header."""
    return {f"column_{number}": column for number, column in enumerate(columns, 1)}


def _frame(columns: Mapping[str, Any]) -> Any:
    import polars as pl

    return pl.DataFrame([_series(values).alias(name) for name, values in columns.items()])


def _series(values: Any) -> Any:
    import numpy as np
    import polars as pl

    if _library(values) == "pandas":
        if values.dtype != object:
            try:
                return pl.from_pandas(values)
            except ImportError:  # Polars needs pyarrow for all but NumPy's own types.
                pass
        values = values.to_numpy(object, na_value=None)
    if isinstance(values, np.ndarray) and values.dtype.kind in "OST":
        values = values.astype(str) if values.dtype.kind == "S" else values
        values = [None if isinstance(value, float) and np.isnan(value) else value for value in values.tolist()]
    return pl.Series(values, strict=False)


def _labelled(table: Any, labels: Mapping[str, Any]) -> Any:
    import numpy as np
    import polars as pl

    if isinstance(table, list):
        named = table and isinstance(table[0], Mapping)
        table = (
            pl.DataFrame(table, infer_schema_length=None, strict=False) if named else _table(np.array(table, object))
        )
    frame = _as_frame(table)
    for name, values in labels.items():
        if name in frame.columns:
            raise SvmdError("bad_data", f"The data already has a column {name!r}. Rename it, or pass {name}={name!r}.")
        if np.ndim(values) != 1 or len(values) != len(frame):
            detail = f"The {name} has the shape {np.shape(values)}. Give one value for each of the {len(frame):,} rows."
            raise SvmdError("bad_data", detail)
        frame = frame.hstack([_series(values).alias(name)])
    return frame


def _as_frame(table: Any) -> Any:
    match _library(table):
        case "numpy":
            return _frame(_numbered(table.T))
        case "scipy":
            return _sparse_frame(table)
    return table


def _sparse_frame(matrix: Any) -> Any:
    """One column of `{size, indices, values}`."""
    import numpy as np
    import polars as pl

    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    rows = pl.Series("row", np.arange(matrix.shape[0]))
    owners = np.repeat(rows.to_numpy(), np.diff(matrix.indptr))
    entries = pl.DataFrame({"row": owners, "indices": matrix.indices, "values": matrix.data.astype(np.float64)})
    filled = entries.set_sorted("row").group_by("row").agg("indices", "values")
    lists = rows.to_frame().join(filled, "row", how="left", maintain_order="left")
    size = pl.lit(matrix.shape[1]).alias("size")
    return lists.select(features=pl.struct(size, pl.col("indices", "values").fill_null([])))


def _length(table: Any) -> int:
    return len(table) if isinstance(table, list) else int(table.shape[0])


def _size(table: Any) -> int:
    match _library(table):
        case "numpy":
            return int(table.nbytes)
        case "scipy":
            return int(12 * table.nnz)
        case "polars":
            return int(table.estimated_size())
    return len(to_json(table[:_FEW_ROWS])) * len(table) // _FEW_ROWS if len(table) > _FEW_ROWS else 0


def _encode(table: Any) -> bytes:
    if isinstance(table, list):
        return to_json({"rows": table})
    body = io.BytesIO()
    if _library(table) == "numpy":
        import numpy as np

        np.save(body, table, allow_pickle=False)
    else:
        _as_frame(table).write_ipc(body)
    return body.getvalue()
