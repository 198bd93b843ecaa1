"""Tables as JSON plus arrays: in independent chunks of rows for the store, and whole inside a model file."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import orjson
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy import sparse

from app.errors import Invalid
from app.tables.schema import Field, Schema
from app.tables.table import Table, objects
from solver.arrays import Matrix

CHUNK_BYTES = 8 << 20
_FIELD_PARTS = [part.name for part in fields(Field)]
Arrays = dict[str, NDArray[Any]]


class _Header(BaseModel):
    fields: list[Field]
    levels: dict[str, list[str]]
    originals: dict[str, list[str | int | float | None]]


def to_chunks(table: Table) -> Iterator[bytes]:
    rows = max(1, CHUNK_BYTES * len(table) // max(1, _size(table)))
    for start in range(0, len(table), rows):
        meta, arrays = table_to_state(table.take(slice(start, start + rows)))
        yield safetensors.numpy.save(arrays | {"header": np.frombuffer(orjson.dumps(meta), np.uint8)})


def from_chunks(chunks: Iterable[bytes]) -> Table:
    """The table that these chunks, or any run of them, make up."""
    loaded = map(safetensors.numpy.load, chunks)
    return Table.concat([table_from_state(orjson.loads(arrays["header"].data), arrays) for arrays in loaded])


def table_to_state(table: Table) -> tuple[dict[str, Any], Arrays]:
    table = table.compact()
    columns = table.cells.T
    with np.errstate(over="ignore"):
        singles = columns.astype(np.float32, order="C")
    # Codes, counts and flags lose nothing in half the bytes.
    narrow = ((singles == columns) | np.isnan(singles)).all(axis=1)
    arrays: Arrays = {"narrow": narrow, "singles": singles[narrow], "doubles": columns[~narrow]}
    for number, field in enumerate(table.schema.vectors):
        block = table.vectors.get(field.name, sparse.csr_array((len(table), field.width)))
        parts = ("data", "indices", "indptr") if sparse.issparse(block) else ()
        arrays |= {f"{part}{number}": getattr(block, part) for part in parts} or {f"vector{number}": block}
    meta = {
        "fields": [{name: getattr(field, name) for name in _FIELD_PARTS} | {"levels": ()} for field in table.fields],
        "levels": table.levels,
        "originals": {name: values.tolist() for name, values in table.originals.items()},
    }
    return meta, {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def table_from_state(meta: Any, arrays: Mapping[str, NDArray[Any]]) -> Table:
    try:
        header = _Header.model_validate(meta)
        schema, narrow = Schema(header.fields), arrays["narrow"].astype(bool)
        columns = np.empty((len(schema.scalars), arrays["doubles"].shape[1]))
        columns[narrow], columns[~narrow] = arrays["singles"], arrays["doubles"]
        rows = columns.shape[1]
        vectors = {f.name: _vector(arrays, number, (rows, f.width)) for number, f in enumerate(schema.vectors)}
        originals = {name: objects(values) for name, values in header.originals.items()}
        table = Table(schema, columns.T, header.levels, vectors, originals)
        _check(table)
    except (ValueError, KeyError, IndexError, TypeError, OverflowError) as error:
        raise Invalid("bad_table", "The stored rows are damaged: their parts do not fit together.") from error
    return table


def _vector(arrays: Mapping[str, NDArray[Any]], number: int, shape: tuple[int, int]) -> Matrix:
    if f"vector{number}" in arrays:
        return arrays[f"vector{number}"].astype(np.float64, copy=False).reshape(shape)
    parts = tuple(arrays[f"{part}{number}"] for part in ("data", "indices", "indptr"))
    block = sparse.csr_array(parts, shape=shape, dtype=np.float64)
    block.check_format(full_check=True)
    return block


def _check(table: Table) -> None:
    if table.levels.keys() != table.schema.levels.keys() or len(table.names) != len(table.fields):
        raise ValueError("columns")
    for name, levels in table.levels.items():
        if ((table.numbers(name) < 0) | (table.numbers(name) > len(levels) - 1)).any():
            raise ValueError("codes")
    if np.isinf(table.cells).any() or any(len(values) != len(table) for values in table.originals.values()):
        raise ValueError("cells")


def _size(table: Table) -> int:
    blocks = sum(12 * block.nnz if sparse.issparse(block) else block.nbytes for block in table.vectors.values())
    return int(table.cells.nbytes + blocks + sum(sum(map(len, levels)) for levels in table.levels.values()))
