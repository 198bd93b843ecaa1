"""One fit as its two-sided problems: one for each pair of classes, one for each class, or just one."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Floats, Ints
from solver.spec import CLASSIFIERS, Spec


@dataclass(frozen=True)
class Task:
    """A classifier's `positives` come first, with the target 1; the rest have −1."""

    row: Ints
    target: Floats
    weight: Floats
    positives: int = 0


def class_factors(spec: Spec, y: Ints, weight: Floats) -> Floats:
    totals = np.bincount(y, weight)
    if spec.class_weight == "balanced":
        return np.asarray(totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf))
    return np.ones(len(totals)) if spec.class_weight is None else np.array(spec.class_weight, np.float64)


def is_pairwise(spec: Spec, classes: int) -> bool:
    return classes > 2 and spec.multiclass == "ovo" and spec.landmarks is None


def tasks_of(spec: Spec, y: NDArray[Any] | None, weight: Floats, kept: Ints, classes: int) -> list[Callable[[], Task]]:
    """Each is made when its turn comes, as all of them together can be many times the size of the data."""
    if spec.type not in CLASSIFIERS:
        return [lambda: Task(kept, np.empty(0) if y is None else y[kept], weight[kept])]
    assert y is not None
    labels = y[kept]

    def contest(positive: Ints, negative: Ints) -> Task:
        row = np.concatenate([positive, negative])
        target = np.ones(len(row))
        target[len(positive) :] = -1.0
        return Task(row, target, weight[row], len(positive))

    def against_rest(own: int) -> Task:
        return contest(kept[labels == own], kept[labels != own])

    if not is_pairwise(spec, classes):
        return [partial(against_rest, own) for own in range(classes == 2, classes)]
    ordered, ends = kept[np.argsort(labels, kind="stable")], np.cumsum(np.bincount(labels)).tolist()
    members = [ordered[start:end] for start, end in itertools.pairwise([0, *ends])]
    return [partial(contest, *pair) for pair in itertools.combinations(members, 2)]
