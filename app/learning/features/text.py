"""Free text as TF-IDF over words, word pairs and the character n-grams inside words.

A term is known by a 31-bit hash, so counting is one compiled loop and a vocabulary is one sorted array.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from app.tables import Table
from app.tables.spelling import fold, straighten
from solver.arrays import Floats, Ints
from solver.compiled import compiled

MOST_TERMS = 100_000
_SHORTEST_GRAM, _LONGEST_GRAM = 2, 4
_VOCABULARY_CHARACTERS = 10_000_000
_BATCH_CHARACTERS = 1_000_000
_FEW_TEXTS = 200
_TOKEN = re.compile(r"\w+|[^\w\s]")
_SPACE = 32
_PRIME = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class TextFeatures:
    """`(1 + log count) * idf` for each known term, each row scaled to length 1."""

    name: str
    terms: Ints
    idf: Floats

    @classmethod
    def fit(cls, table: Table, name: str, weight: Floats) -> "TextFeatures":
        texts, rows = _texts(table, name)
        repeats = np.bincount(rows, weight, len(texts))
        stride = 1 + sum(map(len, texts)) // _VOCABULARY_CHARACTERS
        texts, repeats = texts[::stride], repeats[::stride]
        hashes, _, starts = _count_terms(*_code_points(texts))
        terms, slots = np.unique(hashes, return_inverse=True)
        frequency = np.bincount(slots, np.repeat(repeats, np.diff(starts)), len(terms))
        # A term seen once only tells its own row apart, unless there is so little text that every term is rare.
        common = np.flatnonzero(frequency >= (2 if repeats.sum() > _FEW_TEXTS else 0))
        kept = np.sort(common[np.argsort(-frequency[common], kind="stable")[:MOST_TERMS]])
        return cls(name, terms[kept], np.log((1 + repeats.sum()) / (1 + frequency[kept])) + 1)

    def __len__(self) -> int:
        return len(self.terms)

    def transform(self, table: Table) -> tuple[Any, int]:
        """The features, and how many rows have no text."""
        texts, rows = _texts(table, self.name)
        step = max(1, _BATCH_CHARACTERS * len(texts) // max(1, sum(map(len, texts))))
        parts = []
        for start in range(0, len(texts), step):
            batch = texts[start : start + step]
            weighed = _weigh(*_count_terms(*_code_points(batch)), self.terms, self.idf)
            parts.append(sparse.csr_array(weighed, shape=(len(batch), len(self))))
        block = parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")
        return (block if len(rows) == 1 else block[rows]), int(np.count_nonzero(table.missing(self.name)))


def _texts(table: Table, name: str) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct texts, a missing one being empty, and which of them each row holds."""
    codes, rows = np.unique(np.nan_to_num(table.numbers(name), nan=-1).astype(np.intp), return_inverse=True)
    levels = table.levels[name]
    return [levels[code] if code >= 0 else "" for code in codes.tolist()], rows


def _code_points(texts: Sequence[str]) -> tuple[NDArray[np.uint32], Ints]:
    """All the texts, each as its tokens between single spaces, and where each ends."""
    spaced = [" ".join(["", *_TOKEN.findall(straighten(fold(text))), ""]) for text in texts]
    points = np.frombuffer(bytearray("".join(spaced), "utf-32-le", "replace"), np.uint32)
    return points, np.cumsum([len(text) for text in spaced], dtype=np.int64)


@compiled
def _mix(state: Any, value: Any) -> Any:
    state = (np.uint64(state) ^ np.uint64(value)) * _PRIME
    return state ^ (state >> np.uint64(29))


@compiled
def _count_terms(points: NDArray[np.uint32], ends: Ints) -> tuple[Ints, Ints, Ints]:
    """Each text's distinct term hashes in order, their counts, and where each text's begin."""
    room = len(points) * (_LONGEST_GRAM - _SHORTEST_GRAM + 3)
    hashes, counts = np.empty(room, np.int64), np.empty(room, np.int64)
    starts = np.zeros(len(ends) + 1, np.int64)
    begin = 0
    for text, end in enumerate(ends):
        size = starts[text]
        word = previous = np.uint64(1)
        for at in range(begin, end):
            gram = np.uint64(2)
            for length in range(1, min(_LONGEST_GRAM, end - at) + 1):
                point = points[at + length - 1]
                gram = _mix(gram, point)
                if length >= _SHORTEST_GRAM:
                    hashes[size] = gram >> np.uint64(33)
                    size += 1
                    if point == _SPACE:
                        break
            if points[at] != _SPACE:
                word = _mix(word, points[at])
            elif at > begin:
                hashes[size], hashes[size + 1] = word >> np.uint64(33), _mix(_mix(previous, 0), word) >> np.uint64(33)
                size += 2
                word, previous = np.uint64(1), word
        found = np.sort(hashes[starts[text] : size])
        size = starts[text]
        for index in range(len(found)):
            if index == 0 or found[index] != found[index - 1]:
                hashes[size], counts[size] = found[index], 0
                size += 1
            counts[size - 1] += 1
        starts[text + 1], begin = size, end
    return hashes[: starts[-1]], counts[: starts[-1]], starts


@compiled
def _weigh(hashes: Ints, counts: Ints, starts: Ints, terms: Ints, idf: Floats) -> tuple[Floats, Any, Any]:
    data, indices = np.empty(len(hashes)), np.empty(len(hashes), np.int32)
    ends = np.zeros(len(starts), np.int32)
    size = 0
    for text in range(len(starts) - 1):
        squares = 0.0
        for at in range(starts[text], starts[text + 1]):
            term = np.searchsorted(terms, hashes[at])
            if term < len(terms) and terms[term] == hashes[at]:
                data[size], indices[size] = (1 + np.log(counts[at])) * idf[term], term
                squares += data[size] ** 2
                size += 1
        for at in range(ends[text], size):
            data[at] /= np.sqrt(squares)
        ends[text + 1] = size
    return data[:size].copy(), indices[:size].copy(), ends
