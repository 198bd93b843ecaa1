"""A model's contributions, importance and influential support vectors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse

from app.errors import Notice, TooLarge
from app.learning.card import Label
from app.learning.explain.known_rows import known_rows
from app.learning.explain.outputs import Outputs
from app.learning.explain.shapley import BATCH_VALUES, Walks, batches, mean_row, mix
from app.learning.model import Model
from app.tables import Table
from solver.arrays import Floats, Ints, Matrix

Method = Literal["exact", "sampled"]
Shares = dict[str, float]

MOST_ROWS = 100_000
MOST_SHARES = 2_000_000
MOST_WORK = 1e12  # multiplications for one request
MOST_POSITIONS = 1024
_KERNEL_WORK = 20  # what a kernel value costs beside its dot product
_TYPICAL_ROWS = 512
_SWAPS = 20_000


@dataclass(frozen=True)
class Explanation:
    """Every field but `warnings` has an entry for each row, or is None."""

    outputs: Floats
    base_values: Floats
    contributions: list[Shares]
    positions: list[Shares] | None
    predictions: list[Label] | None
    toward: list[Label] | None
    support_vectors: list[list[dict[str, float]]] | None
    warnings: list[Notice]


@dataclass(frozen=True)
class Importance:
    """Shares of 1, largest first."""

    importance: Shares
    positions: Shares | None


class Explainer:
    """Keeps what all the explanations of one model share.

    Rows are mixed as plain features, before products and weights. `columns` are what gets a share: the used inputs, or
    the positions of a vector that is the only one.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.outputs = Outputs(model)
        self._plain = plain = replace(model.pipeline, degree=1, weights=None)
        used = [field for field in plain.schema.fields if field.used]
        self._inputs = [field.name for field in used]
        self._by_position = [field.type for field in used] == ["vector"] and used[0].width <= MOST_POSITIONS
        if self._by_position:
            self.columns, self._owners = plain.feature_names, np.arange(plain.n_features)
        else:
            self.columns = self._inputs
            self._owners = (np.cumsum([field.used for field in plain.schema.fields]) - 1)[plain.owners]
        linear = model.machine.kernel.name in ("linear", "precomputed") and model.pipeline.degree == 1
        self.method: Method = "exact" if linear and model.card.task != "anomaly" else "sampled"

    def explain(self, table: Table, support_vectors: int = 0) -> Explanation:
        if len(table) > self.most_rows:
            raise TooLarge(
                "too_many_rows",
                f"This model explains at most {self.most_rows:,} rows at a time, and got {len(table):,}. Send fewer.",
            )
        rows, warnings = self._plain.transform(table)
        labels, chosen = self._predicted(table)
        outputs = self._at(rows, chosen)
        base_values, shares = self._exact(rows, chosen) if self.method == "exact" else self._walk(rows, chosen, outputs)
        contributions, positions = self._named(shares)
        toward = labels if self.outputs.name != "decision_value" else [self.model.classes.labels[1]] * len(table)
        influential = self._influential(rows, chosen, support_vectors) if support_vectors else None
        return Explanation(outputs, base_values, contributions, positions, labels, toward, influential, warnings)

    @cached_property
    def importance(self) -> Importance:
        """How far the output moves, on average, when a column takes its value from another training row."""
        rows, columns = self._typical, len(self.columns)
        count = min(rows.shape[0], max(16, _SWAPS // columns))
        probes, donors = np.random.default_rng(0).permutation(rows.shape[0])[:count], np.roll(np.arange(count), 1)
        rows, chosen = rows[probes], self._predicted(self._typical_table.take(probes))[1]
        before, moved = self._at(rows, chosen), np.zeros(columns)
        for batch in batches(count * columns, rows, rows):
            row, column = np.divmod(batch, columns)
            swapped = mix(column[:, None] == np.arange(columns), self._owners, rows[donors[row]], rows[row])
            moved += np.bincount(column, np.abs(self._at(swapped, chosen[row]) - before[row]), columns)
        by_input, by_position = self._named(moved[None] / (moved.sum() or 1.0))
        return Importance(_largest_first(by_input[0]), _largest_first(by_position[0]) if by_position else None)

    @cached_property
    def most_rows(self) -> int:
        machine = self.model.machine
        work = machine.vectors.size + machine.coef.size + _KERNEL_WORK * len(machine.support)
        if self.method == "sampled":
            work *= self._walks.places.size
        return int(max(1, min(MOST_ROWS, MOST_SHARES // len(self.columns), MOST_WORK // (1 + work))))

    @cached_property
    def _typical_table(self) -> Table:
        table = known_rows(self.model).table
        if self.method == "exact" or len(table) <= _TYPICAL_ROWS:
            return table
        return table.take(np.random.default_rng(0).permutation(len(table))[:_TYPICAL_ROWS])

    @cached_property
    def _typical(self) -> Matrix:
        return self._plain.transform(self._typical_table)[0]

    @cached_property
    def _walks(self) -> Walks:
        return Walks.through(self._typical, self._expanded(self._typical), len(self.columns))

    def _predicted(self, table: Table) -> tuple[list[Label] | None, Ints]:
        """A classifier's labels, and which output is explained for each row."""
        first = np.zeros(len(table), np.int64)
        if self.model.card.task != "classification":
            return None, first
        result = self.model.predict(table)
        return list(result.predictions), result.values if self.outputs.name == "class_margin" else first

    def _all_at(self, rows: Matrix) -> Floats:
        return self.outputs.of(self._expanded(rows))

    def _at(self, rows: Matrix, chosen: Ints) -> Floats:
        return np.asarray(self._all_at(rows)[np.arange(len(chosen)), chosen])

    def _expanded(self, rows: Matrix) -> Matrix:
        pipeline = self.model.pipeline
        return rows if pipeline.weights is None and pipeline.degree == 1 else pipeline.expand(rows.copy())

    def _walk(self, rows: Matrix, chosen: Ints, outputs: Floats) -> tuple[Floats, Floats]:
        walks = self._walks
        first = self._all_at(walks.starts).T[chosen]
        shares = walks.shares(lambda mixed, row: self._at(mixed, chosen[row]), rows, self._owners, first, outputs)
        return first.mean(axis=1), shares

    def _exact(self, rows: Any, chosen: Ints) -> tuple[Floats, Floats]:
        """A feature's share is its weight times its distance from the training mean."""
        centre, width = mean_row(self._typical), len(self._owners)
        shares = np.empty((len(chosen), len(self.columns)))
        for output in np.unique(chosen).tolist():
            weights = sparse.csr_array(
                (self._weights(output), (np.arange(width), self._owners)), (width, shares.shape[1])
            )
            own = chosen == output
            if sparse.issparse(rows):
                shares[own] = (rows[own] @ weights).toarray() - centre @ weights
            else:
                shares[own] = (rows[own] - centre) @ weights
        return self._all_at(self._typical).mean(axis=0)[chosen], shares

    def _weights(self, output: int) -> Floats:
        machine, scale = self.model.machine, self.model.pipeline.weights
        if machine.weights is None:
            weights = np.bincount(machine.support, self.outputs.coefficients(output), machine.n_features)
        else:
            weights = (self.outputs.mixing[[output]] @ machine.weights)[0]
        return np.asarray(weights if scale is None else weights * scale, np.float64)

    def _influential(self, rows: Matrix, chosen: Ints, count: int) -> list[list[dict[str, float]]]:
        """The support vectors with the largest terms in each row's sum."""
        machine = self.model.machine
        count = min(count, len(machine.support))
        found: list[list[dict[str, float]]] = [[] for _ in chosen]
        size = max(1, BATCH_VALUES // max(1, len(machine.support)))
        for output in np.unique(chosen).tolist() if count else []:
            coefficients, own = self.outputs.coefficients(output), np.flatnonzero(chosen == output)
            for part in np.split(own, range(size, len(own), size)):
                terms = machine.kernel_values(self._expanded(rows[part])) * coefficients
                top = np.argpartition(-np.abs(terms), count - 1, axis=1)[:, :count]
                values = np.take_along_axis(terms, top, axis=1)
                for row, numbers, sizes in zip(part, machine.support[top].tolist(), values.tolist(), strict=True):
                    ranked = sorted(zip(numbers, sizes, strict=True), key=lambda term: (-abs(term[1]), term[0]))
                    found[row] = [{"row": number, "influence": term} for number, term in ranked if term]
        return found

    def _named(self, shares: Floats) -> tuple[list[Shares], list[Shares] | None]:
        """By input, the unused ones included, and by position where the shares are."""
        names = self._plain.schema.names
        by_input = np.zeros((len(shares), len(names)))
        used = [field.used for field in self._plain.schema.fields]
        by_input[:, used] = shares.sum(axis=1, keepdims=True) if self._by_position else shares
        return _records(names, by_input), _records(self.columns, shares) if self._by_position else None


def _records(names: list[str], values: Floats) -> list[Shares]:
    return [dict(zip(names, row, strict=True)) for row in values.tolist()]


def _largest_first(shares: Shares) -> Shares:
    return dict(sorted(shares.items(), key=lambda item: -item[1]))
