"""The file that `svm-scale -s` saves: the interval to scale to, and each index's least and greatest value."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from app.errors import Invalid
from app.exchange.libsvm.model_file import as_numbers
from solver.arrays import Floats, Ints

MOST_INDEX = 1_000_000


@dataclass(frozen=True)
class Scaling:
    """`x * factor + offset` at each of `indices`; svm-scale gives 0 at any other. `target` is the same pair for y."""

    indices: Ints
    factor: Floats
    offset: Floats
    target: tuple[float, float] | None = None


def write(scaling: Scaling) -> bytes:
    # Every index is listed, since older svm-scales scale one that is not by the file at hand. An empty range drops it.
    least, greatest = (
        np.divide(end - scaling.offset, scaling.factor, out=np.zeros(len(scaling.factor)), where=scaling.factor != 0)
        for end in (-1, 1)
    )
    lines = pl.DataFrame({"index": scaling.indices, "least": least, "greatest": greatest})
    return ("x\n-1 1\n" + lines.write_csv(separator=" ", include_header=False)).encode()


def read(text: str) -> Scaling:
    words, target = text.split(maxsplit=3 * MOST_INDEX + 12), None
    if words[:1] == ["y"] and len(words) >= 5:
        lower, upper, least, greatest = _numbers(words[1:5])
        (factor,), (offset,) = _affine(lower, upper, np.array([least]), np.array([greatest]))
        if not factor > 0:
            raise _bad("has an empty range for y")
        words, target = words[5:], (float(factor), float(offset))
    if words[:1] != ["x"] or len(words) % 3:
        raise _bad("is not the line x, a line of two limits, and lines of an index and two values")
    numbers = _numbers(words[1:])
    indices, least, greatest = numbers[2:].reshape(-1, 3).T
    if ((indices % 1 != 0) | (indices < 0) | (indices > MOST_INDEX)).any() or len(set(indices)) < len(indices):
        raise _bad(f"has an index that is repeated, or is not a whole number from 0 to {MOST_INDEX:,}")
    return Scaling(indices.astype(np.int64), *_affine(numbers[0], numbers[1], least, greatest), target)


def _affine(lower: float, upper: float, least: Floats, greatest: Floats) -> tuple[Floats, Floats]:
    with np.errstate(all="ignore"):
        factor = np.where(least == greatest, 0.0, (upper - lower) / (greatest - least))
        # Taken from the middles, the offset of a range about zero is exactly zero, and sparse rows stay sparse.
        offset = np.where(least == greatest, 0.0, (lower + upper) / 2 - (least + greatest) / 2 * factor)
    if not (lower < upper and np.isfinite(factor).all() and np.isfinite(offset).all()):
        raise _bad("has limits that are in the wrong order, or too extreme to scale by")
    return factor, offset


def _numbers(words: list[str]) -> Floats:
    numbers = as_numbers(pl.Series(words, dtype=pl.String))
    if not np.isfinite(numbers).all():
        raise _bad("has a value that is not a finite number")
    return numbers


def _bad(fault: str) -> Invalid:
    return Invalid("bad_range", f"The range file {fault}. Send the file that svm-scale -s wrote.")
