"""The text of a LIBSVM model: a header of `key values` lines, the line `SV`, and a line for each support vector."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from app.errors import Invalid
from app.tables.spelling import quote
from solver.arrays import Floats, Ints
from solver.spec import Kernel

TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNELS = {"linear": "linear", "polynomial": "poly", "rbf": "rbf", "sigmoid": "sigmoid", "precomputed": "precomputed"}
KERNEL_KEYS = {"poly": ("degree", "gamma", "coef0"), "rbf": ("gamma",), "sigmoid": ("gamma", "coef0")}
MOST_INDEX = 20_000_000
MOST_CLASSES = 1_000
LARGEST_LABEL = 2**31 - 1
_KEYS = "svm_type kernel_type degree gamma coef0 nr_class total_sv rho label probA probB prob_density_marks nr_sv"


@dataclass(frozen=True)
class ModelFile:
    """In LIBSVM's own conventions: a pair's decision value is its sum minus `rho`, positive for its first label."""

    type: str
    kernel: Kernel
    coef: Floats  # (labels - 1, vectors), or one row
    vectors: Any  # CSR, whose column numbers are the file's indices
    rho: Floats
    labels: list[int] | None = None
    counts: Ints | None = None
    platt: tuple[Floats, Floats] | None = None


def write(file: ModelFile) -> bytes:
    kernel = file.kernel
    header: dict[str, Any] = {
        "svm_type": [file.type],
        "kernel_type": [theirs for theirs, ours in KERNELS.items() if ours == kernel.name],
        **{key: [getattr(kernel, key)] for key in KERNEL_KEYS.get(kernel.name, ())},
        "nr_class": [len(file.coef) + 1],
        "total_sv": [file.vectors.shape[0]],
        "rho": file.rho,
        "label": file.labels,
        "probA": file.platt and file.platt[0],
        "probB": file.platt and file.platt[1],
        "nr_sv": file.counts,
    }
    lines = [" ".join([key, *map(str, values)]) for key, values in header.items() if values is not None]
    return "\n".join([*lines, "SV", _vector_lines(file.coef, file.vectors)]).encode()


def _vector_lines(coef: Floats, vectors: Any) -> str:
    count, lead = vectors.shape[0], len(coef)
    starts = vectors.indptr[:-1] + lead * np.arange(count)
    is_coef = np.zeros(coef.size + vectors.nnz, dtype=bool)
    is_coef[(starts[:, None] + np.arange(lead)).ravel()] = True
    values, indices, ends_line = np.empty(len(is_coef)), np.zeros(len(is_coef), np.int64), np.zeros_like(is_coef)
    values[is_coef], values[~is_coef], indices[~is_coef] = coef.T.ravel(), vectors.data, vectors.indices
    ends_line[starts - 1] = True
    words = pl.DataFrame({"is_coef": is_coef, "index": indices, "value": values, "ends_line": ends_line})
    word = pl.concat_str(
        pl.when("is_coef").then(pl.lit("")).otherwise(pl.format("{}:", "index")),
        pl.col("value").cast(pl.String).str.strip_suffix(".0"),
        pl.when("ends_line").then(pl.lit("\n")).otherwise(pl.lit(" ")),
    )
    return str(words.select(word.str.join("")).item())


def read(text: str) -> ModelFile:
    header = _Header(text)
    svm_type = header.choice("svm_type", TYPES)
    name = KERNELS[header.choice("kernel_type", tuple(KERNELS))]
    options: dict[str, Any] = {}
    for key in KERNEL_KEYS.get(name, ()):
        options[key] = header.wholes(key, 1, 0, 1000)[0] if key == "degree" else float(header.numbers(key, 1)[0])
    if options.get("gamma", 1) <= 0:
        raise _bad("has a gamma that is not positive")
    classifies = svm_type in TYPES[:2]
    (classes,) = header.wholes("nr_class", 1, 2, MOST_CLASSES if classifies else 2)
    (total,) = header.wholes("total_sv", 1, 0, LARGEST_LABEL)
    pairs = math.comb(classes, 2)
    rho = header.numbers("rho", pairs)
    labels = counts = platt = None
    if classifies:
        labels = header.wholes("label", classes, -LARGEST_LABEL - 1, LARGEST_LABEL)
        counts = np.array(header.wholes("nr_sv", classes, 0, total))
        if len(set(labels)) < classes:
            raise _bad("lists a label twice")
        if counts.sum() != total:
            raise _bad(f"has an nr_sv that adds up to {counts.sum()}, and a total_sv of {total}")
        if header.values.keys() & {"probA", "probB"}:
            platt = header.numbers("probA", pairs), header.numbers("probB", pairs)
    coef, vectors = _read_vectors(text[header.end :], header.lines, total, classes - 1)
    return ModelFile(svm_type, Kernel(name, **options), coef, vectors, rho, labels, counts, platt)


class _Header:
    def __init__(self, text: str) -> None:
        self.values: dict[str, list[str]] = {}
        self.end = self.lines = 0
        while self.end < len(text):
            rest = text[self.end : self.end + 4096]
            start = self.end + len(rest) - len(rest.lstrip())
            stop = text.find("\n", start) + 1 or len(text)
            self.lines += text.count("\n", self.end, start) + 1
            self.end = stop
            key, *values = text[start:stop].split(maxsplit=MOST_CLASSES**2) or ["SV"]
            if key == "SV" and self.values:
                return
            if key not in _KEYS.split() or key in self.values:
                if not self.values:
                    break
                raise _bad(f"has an unknown or repeated key, {quote(key)}, on line {self.lines}")
            self.values[key] = values
        if self.values:
            raise _bad("ends before its line SV")
        hint = " LIBLINEAR's models are not read." if text.startswith("solver_type") else ""
        raise Invalid(
            "bad_model",
            f"This is neither a file that svmd exported nor a LIBSVM model, which starts with svm_type.{hint}",
        )

    def words(self, key: str, count: int) -> list[str]:
        if key not in self.values:
            raise _bad(f"lacks the line {key}")
        if len(self.values[key]) != count:
            raise _bad(f"has {len(self.values[key])} values for {key}, where {count} belong")
        return self.values[key]

    def choice(self, key: str, choices: tuple[str, ...]) -> str:
        (word,) = self.words(key, 1)
        if word not in choices:
            raise _bad(f"has the {key} {quote(word)}, which is none of {', '.join(choices)}")
        return word

    def numbers(self, key: str, count: int) -> Floats:
        values = as_numbers(pl.Series(self.words(key, count), dtype=pl.String))
        if not np.isfinite(values).all():
            raise _bad(f"has a value for {key} that is not a finite number")
        return values

    def wholes(self, key: str, count: int, least: int, most: int) -> list[int]:
        values = self.numbers(key, count)
        if ((values % 1 != 0) | (values < least) | (values > most)).any():
            raise _bad(f"has a value for {key} that is not a whole number from {least:,} to {most:,}")
        return [int(value) for value in values]


def as_numbers(words: pl.Series) -> Floats:
    """NaN for a word that is no number."""
    return words.cast(pl.Float64, strict=False).to_numpy(writable=True)


def _read_vectors(text: str, lines_before: int, total: int, lead: int) -> tuple[Floats, Any]:
    """Each line is `lead` coefficients, and then `index:value` pairs."""
    lines = pl.Series([text.rstrip()]).str.split("\n").explode(empty_as_null=False).str.strip_chars()
    filled = lines != ""
    if filled.sum() != total:
        raise _bad(f"has {filled.sum():,} support vectors, and a total_sv of {total:,}")
    lists = lines.filter(filled).str.replace_all("\t", " ", literal=True).str.split(" ")
    words = lists.explode(empty_as_null=False)
    given = words != ""
    line = np.repeat(np.arange(total), lists.list.len().to_numpy())[given.to_numpy()]
    before, after = words.filter(given).str.splitn(":", 2).struct.unnest()
    is_coef, first, second = after.is_null().to_numpy(), as_numbers(before), as_numbers(after)
    sizes = np.bincount(line, minlength=total)
    place = np.arange(len(line)) - (np.cumsum(sizes) - sizes)[line]

    def refuse(wrong: Any, lines_of: Ints, fault: str) -> None:
        if wrong.any():
            raise _bad(f"{fault} on line {lines_before + 1 + filled.arg_true()[int(lines_of[wrong.argmax()])]}")

    shape = f"does not have {lead} coefficient{'s' * (lead > 1)} and then index:value pairs"
    refuse((is_coef != (place < lead)) | (sizes[line] < lead), line, shape)
    refuse(~np.isfinite(first) | ~(is_coef | np.isfinite(second)), line, "has a value that is not a finite number")
    line, index = line[~is_coef], first[~is_coef]
    refuse((index % 1 != 0) | (index < 0) | (index > MOST_INDEX), line, f"has an index outside 0 to {MOST_INDEX:,}")
    refuse((np.diff(index) <= 0) & (np.diff(line) == 0), line, "has indices that do not rise")
    parts = second[~is_coef], index.astype(np.int32), np.append(0, np.cumsum(sizes - lead))
    vectors = sparse.csr_array(parts, shape=(total, int(index.max(initial=1)) + 1))
    return np.ascontiguousarray(first[is_coef].reshape(total, lead).T), vectors


def _bad(fault: str) -> Invalid:
    return Invalid("bad_model", f"The LIBSVM model {fault}. Send the whole file, as svm-train wrote it.")
