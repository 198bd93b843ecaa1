"""Which rows to fit and which to hold out: stratified, with groups kept whole, or forward in time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from app.errors import Invalid
from app.learning.examples import Examples
from app.learning.features import Recipe
from app.learning.request import Task
from app.tables import Table
from solver.arrays import Floats, Ints

_SPLITTING_TYPES = {"group": ("category", "number", "text", "boolean", "datetime"), "time": ("datetime", "number")}


@dataclass(frozen=True)
class Split:
    train: Ints
    test: Ints


@dataclass(frozen=True)
class Splitter:
    """Its arrays cover all rows, and its methods split any subset of them."""

    strata: Ints  # class indices, or all zero
    groups: Ints
    times: Floats | None
    seed: int

    @classmethod
    def of(cls, examples: Examples, recipe: Recipe, task: Task, group: str | None, time: str | None, seed: int) -> Self:
        strata = examples.y if task == "classification" else np.zeros(len(examples), dtype=np.int64)
        table, times = examples.table, None
        for option, name in (("group", group), ("time", time)):
            if name is not None and table.schema.field(name).type not in _SPLITTING_TYPES[option]:
                kinds = " or ".join(_SPLITTING_TYPES[option])
                raise Invalid("bad_column", f"validation.{option} needs a column of type {kinds}, and {name!r} is not.")
        if time is not None:
            times = np.nan_to_num(table.numbers(time), nan=-np.inf)  # a row with no time is never held out
            groups = np.arange(len(table))
        elif group is not None:
            groups = np.unique(table.numbers(group), return_inverse=True, equal_nan=False)[1]
        else:
            used = [offered.name for offered in recipe.inputs if offered.used]
            groups = repeat_groups(table, used, None if task == "anomaly" else examples.y)
        return cls(strata, groups, times, seed)

    def folds(self, rows: Ints, count: int) -> list[Split]:
        """Fewer than `count` where the rows allow no more."""
        if self.times is not None:
            period = np.floor(self._elapsed(rows) * (count + 1))
            splits = [Split(rows[period < own], rows[period == own]) for own in range(1, count + 1)]
        else:
            turn, _, pinned = self._deal(rows, largest_first=True)
            fold = np.where(pinned, -1, turn % count)
            splits = [Split(rows[fold != own], rows[fold == own]) for own in range(count)]
        return list(filter(self._is_usable, splits))

    def holdout(self, rows: Ints, share: float) -> list[Split]:
        """One split, or none where the rows allow none."""
        if self.times is not None:
            held = self._elapsed(rows) >= 1 - share - 1e-12
        else:
            _, place, pinned = self._deal(rows, largest_first=False)
            held = (place < max(share, place[~pinned].min(initial=1) + 1e-12)) & ~pinned
        return list(filter(self._is_usable, [Split(rows[~held], rows[held])]))

    def sample(self, rows: Ints, size: int) -> Ints:
        """About `size` rows. A rare class gets more than its share, so that it can still be learned."""
        if len(rows) <= size:
            return rows
        shuffled = np.random.default_rng(self.seed).permutation(rows)
        shuffled = shuffled[np.argsort(self.strata[shuffled], kind="stable")]
        counts = np.bincount(self.strata[rows])
        quotas = np.maximum(counts * (size / len(rows)), max(4, size / (10 * len(counts))))
        within = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
        return np.asarray(np.sort(shuffled[within < np.repeat(quotas, counts)]))

    def _elapsed(self, rows: Ints) -> Floats:
        """For each row, the share of the rows that are strictly earlier."""
        assert self.times is not None
        _, moments, counts = np.unique(self.times[rows], return_inverse=True, return_counts=True)
        return np.asarray((np.cumsum(counts) - counts)[moments] / len(rows))

    def _deal(self, rows: Ints, largest_first: bool) -> tuple[Ints, Floats, NDArray[np.bool_]]:
        """Line the groups up at random, class by class.

        For each row: its group's turn, how far through its class that is, and whether it must stay in training because
        no other group has its class.
        """
        _, first, group, sizes = np.unique(
            self.groups[rows], return_index=True, return_inverse=True, return_counts=True
        )
        strata = self.strata[rows[first]]
        chance = np.random.default_rng(self.seed).permutation(len(sizes))
        order = chance[np.lexsort((-sizes[chance] * largest_first, strata[chance]))]
        turn = np.empty_like(order)
        turn[order] = np.arange(len(order))
        totals = np.bincount(strata, sizes)
        before = np.cumsum(sizes[order])[turn] - (np.cumsum(totals) - totals)[strata]
        place = (before - sizes / 2) / totals[strata]

        own_strata = self.strata[rows]
        some_group = np.zeros(own_strata.max() + 1, dtype=np.int64)
        some_group[own_strata] = group
        elsewhere = np.bincount(own_strata, group != some_group[own_strata]) > 0
        return turn[group], place[group], np.isin(group, group[~elsewhere[own_strata]])

    def _is_usable(self, split: Split) -> bool:
        if not len(split.train) or not len(split.test):
            return False
        return bool(np.ptp(self.strata[split.train]) > 0 or not self.strata.any())


def repeat_groups(table: Table, names: list[str], y: NDArray[Any] | None) -> Ints:
    """A number for each row, the same for rows whose features repeat.

    Where the columns have so few values that chance alone would repeat about as many rows, new rows will repeat old
    ones too. Keeping the repeats apart would then test a harder job than the model has, so each row is its own group.
    """
    random = np.random.default_rng(0)
    columns = [_fingerprints(table, name, random) for name in names]
    _, first, groups = np.unique(_combine(columns), return_index=True, return_inverse=True)
    if len(first) == len(table):
        return np.arange(len(table))
    if y is not None:
        columns.append(y.astype(np.float64))
    repeats = len(table) - len(np.unique(_combine(columns)))
    by_chance = len(table) - len(np.unique(_combine([random.permutation(column) for column in columns])))
    return np.arange(len(table)) if by_chance > 0.75 * repeats else first[groups]


def _fingerprints(table: Table, name: str, random: np.random.Generator) -> Floats:
    if name not in table.vectors:
        return table.numbers(name)
    block = table.vectors[name]
    factors = random.uniform(1, 2, block.shape[1])
    # BLAS may round equal rows differently, by their place in its tiles.
    return np.asarray(block @ factors if sparse.issparse(block) else np.einsum("ij,j->i", block, factors))


def _combine(columns: list[Floats]) -> NDArray[np.uint64]:
    hashes = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in columns:
        hashes ^= np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        for _ in range(2):
            hashes ^= hashes >> np.uint64(32)
            hashes *= np.uint64(0x9E3779B97F4A7C15)
    return hashes
