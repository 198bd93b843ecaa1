"""LIBSVM text: `label index:value index:value ...`, read by one compiled loop."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from app.errors import Invalid, TooLarge
from app.tables.context import Context, no_rows
from app.tables.schema import Field
from app.tables.source import File
from app.tables.spelling import quote
from app.tables.table import Column, Table
from solver.arrays import Floats
from solver.compiled import compiled

BLOCK_BYTES = 1 << 22
Bytes = NDArray[np.uint8]
_SPACE, _NEWLINE, _RETURN, _HASH, _COLON, _MINUS, _PLUS, _POINT, _ZERO, _Q = b" \n\r#:-+.0q"
_POWERS = np.array([float(10**power) for power in range(19)])
_LABEL = -1


def read_libsvm(file: File, context: Context) -> Table:
    blocks, line = [], 1
    while block := file.read(BLOCK_BYTES) + file.readline():
        *parts, line = _read_block(block + b"\n"[block.endswith(b"\n") :], line, context)
        blocks.append(parts)
    if not any(len(parts[0]) for parts in blocks):
        raise no_rows()
    labels, lines, counts, indices, values = map(np.concatenate, zip(*blocks, strict=True))
    del blocks
    first_index = int(indices.min(initial=1))
    indices -= first_index
    starts = np.append(0, np.cumsum(counts)).astype(np.int32 if len(indices) < 2**31 else np.int64)
    matrix = sparse.csr_array((values, indices, starts), shape=(len(labels), int(indices.max(initial=0)) + 1))
    matrix.sort_indices()
    if not matrix.has_canonical_format:
        again = np.flatnonzero(np.diff(matrix.indices) == 0) + 1
        at = again[~np.isin(again, starts)][0]
        line, index = lines[np.searchsorted(starts, at, "right") - 1], matrix.indices[at] + first_index
        raise Invalid("repeated_index", f"Line {line} gives index {index} twice. Keep one of the values.")
    matrix.eliminate_zeros()
    known = labels[~np.isnan(labels)]
    label = Field("label", "number", whole=bool((known % 1 == 0).all() and (np.abs(known) < 2**53).all()))
    features = Field("features", "vector", width=matrix.shape[1], first_index=first_index)
    return Table.of([Column(label, labels), Column(features, matrix)])


def _read_block(block: bytes, line: int, context: Context) -> tuple[Any, ...]:
    text = np.frombuffer(block, np.uint8)
    rows, pairs = np.count_nonzero((text == _NEWLINE) | (text == _RETURN)), np.count_nonzero(text == _COLON)
    numbers, indices = np.empty(rows + pairs), np.empty(pairs, np.int32)
    lines, counts = np.empty((2, rows), np.int64)
    hard_text, hard_slots = np.empty(len(text) + 1, np.uint8), np.empty(rows + pairs, np.int64)
    limit = min(context.limits.max_feature_index, 2**31 - 2)
    fault, line, row, pair, hard, size = _scan(
        text, line, limit, numbers, indices, lines, counts, hard_text, hard_slots
    )
    if fault >= 0:
        token = block[fault : fault + 100].split()[0].decode(errors="replace")
        if token.partition(":")[0].isdecimal() and ":" in token and int(token.partition(":")[0]) > limit:
            raise TooLarge(
                "index_too_large",
                f"Line {line} has {quote(token)}, past the largest index, {limit:,}. "
                "Number the features from 1, or raise SVMD_MAX_FEATURE_INDEX.",
            )
        raise _bad_token(line, token)
    if hard:
        tokens = pl.Series([hard_text[: size - 1].tobytes().decode()]).str.split("\n")[0]
        parsed = tokens.cast(pl.Float64, strict=False).to_numpy()
        if not (finite := np.isfinite(parsed)).all():
            slot = hard_slots[bad := int(finite.argmin())]
            raise _bad_token(
                lines[slot if slot < rows else np.searchsorted(np.cumsum(counts[:row]), slot - rows, "right")],
                tokens[bad],
            )
        numbers[hard_slots[:hard]] = parsed
    return numbers[:row], lines[:row], counts[:row], indices[:pair], numbers[rows : rows + pair], line


def _bad_token(line: int, token: str) -> Invalid:
    return Invalid(
        "bad_value",
        f"Line {line} holds {quote(token)}. A line is one label, then `index:value` pairs, all finite numbers.",
    )


@compiled
def _scan(
    text: Bytes,
    line: int,
    limit: int,
    numbers: Floats,
    indices: NDArray[np.int32],
    lines: NDArray[np.int64],
    counts: NDArray[np.int64],
    hard_text: Bytes,
    hard_slots: NDArray[np.int64],
) -> tuple[int, int, int, int, int, int]:
    """Fills `numbers` with the labels and, from `len(lines)` on, the values. `text` must end with a newline.

    A number that one division does not give exactly is copied to `hard_text`, for a full parser to read.
    Returns where the first bad token starts (or -1), the line reached, and how much of each output is filled.
    """
    at = rows = pairs = hard = size = 0
    fresh = True
    while at < len(text):
        byte = text[at]
        if byte == _HASH:
            while text[at] != _NEWLINE and text[at] != _RETURN:
                at += 1
            continue
        if byte <= _SPACE:
            at += 1
            if byte == _NEWLINE or (byte == _RETURN and text[at] != _NEWLINE):
                line, fresh = line + 1, True
            continue
        if byte == _Q and not fresh and at + 3 < len(text) and text[at + 3] == _COLON:  # a ranking file's `qid:`
            while text[at] > _SPACE:
                at += 1
            continue

        start, index = at, 0
        while _ZERO <= text[at] <= _ZERO + 9 and index <= limit:
            index = 10 * index + (text[at] - _ZERO)
            at += 1
        is_pair = text[at] == _COLON and at > start and index <= limit
        if fresh:
            numbers[rows], lines[rows], counts[rows] = np.nan, line, 0
            rows += 1
        if is_pair:
            slot, indices[pairs] = len(lines) + pairs, index
            counts[rows - 1] += 1
            pairs, at = pairs + 1, at + 1
        elif fresh:
            slot, at = rows - 1, start
        else:
            return start, line, rows, pairs, hard, size
        fresh = False

        begin, sign = at, -1.0 if text[at] == _MINUS else 1.0
        if text[at] == _MINUS or text[at] == _PLUS:
            at += 1
        mantissa, digits, point, easy = 0, 0, -1, True
        while text[at] > _SPACE and text[at] != _HASH:
            byte = text[at]
            if _ZERO <= byte <= _ZERO + 9:
                mantissa, digits = 10 * mantissa + (byte - _ZERO), digits + 1
            elif byte == _POINT and point < 0:
                point = digits
            elif byte == _COLON:
                return start, line, rows, pairs, hard, size
            else:
                easy = False
            at += 1
        if at == begin:
            return start, line, rows, pairs, hard, size
        if easy and 0 < digits <= 18 and mantissa < 2**53:
            numbers[slot] = sign * mantissa / _POWERS[0 if point < 0 else digits - point]
        else:
            for source in range(begin, at):
                hard_text[size] = text[source]
                size += 1
            hard_text[size], hard_slots[hard] = _NEWLINE, slot
            size, hard = size + 1, hard + 1
    return -1, line, rows, pairs, hard, size
