"""The fitted pipeline. The object that is fitted in training is the one that transforms rows for prediction."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from app.errors import Invalid, Notice
from app.learning.features import state
from app.learning.features.columns import fit_scalars
from app.learning.features.inputs import Input, Recipe
from app.learning.features.scalars import CYCLES, FEATURE, Operation, ScalarFeatures
from app.learning.features.state import Block
from app.learning.features.text import TextFeatures
from app.learning.features.vectors import DenseVector, SparseVector, fit_vector
from app.tables import Column, Field, Schema, Table, conform
from app.tables.spelling import listing
from solver.arrays import Floats, Ints, Matrix


@dataclass(frozen=True, eq=False)
class Pipeline:
    """Features are the scalars', then each block's; then their products up to `degree`; then times `weights`."""

    inputs: tuple[Input, ...]
    schema: Schema
    scalars: ScalarFeatures
    blocks: tuple[Block, ...] = ()
    degree: int = 1
    weights: Floats | None = None
    rest: bool = False  # one last feature holds the norm of a vector's values at indices past its width

    @classmethod
    def fit(cls, table: Table, recipe: Recipe, weight: Floats | None = None) -> "Pipeline":
        if weight is None:
            weight = np.ones(len(table))
        elif not weight.all():
            table, weight = table.take(weight > 0), weight[weight > 0]
        # Counts decide what is rare, so weights that are shares are first put on the scale of rows.
        weight = weight / min(1.0, weight.mean())
        fields = [replace(table.schema.by_name[offered.name], used=offered.used) for offered in recipe.inputs]
        schema, scalars = fit_scalars(table, fields, recipe, weight)
        blocks = tuple(
            TextFeatures.fit(table, field.name, weight)
            if field.type == "text"
            else fit_vector(table, field.name, weight, recipe.scale)
            for field in fields
            if field.used and field.type in ("text", "vector")
        )
        pipeline = cls(recipe.inputs, schema, scalars, blocks, recipe.degree)
        pipeline.check_size()
        return pipeline

    @classmethod
    def for_libsvm(
        cls,
        width: int,
        factor: Floats | None = None,
        offset: Floats | None = None,
        first_index: int = 1,
        rest: bool = False,
    ) -> "Pipeline":
        """For an imported model: one vector input, as it is or as `x * factor + offset`."""
        field = Field("features", "vector", width=width, first_index=first_index, open_ended=True)
        block: Block
        if factor is None and width > state.MOST_PRODUCTS:
            block = SparseVector(field.name, width, 1.0, np.empty(0, np.int64), np.empty(0))
        else:
            zeros = np.zeros(width)
            block = DenseVector(
                field.name, zeros + (1 if factor is None else factor), zeros + (0 if offset is None else offset), zeros
            )
        scalars = ScalarFeatures(np.empty(0, FEATURE), np.empty(0))
        return cls((Input(field.name, "vector"),), Schema([field]), scalars, (block,), rest=rest)

    def check_size(self) -> None:
        if self.degree > 1 and (self.is_sparse or self.n_features > state.MOST_PRODUCTS):
            cause = "text or sparse columns" if self.is_sparse else f"{self.n_features:,} features"
            raise Invalid(
                "too_many_features",
                f"polynomial_features={self.degree} would have to handle {cause}, and its limit is "
                f'{state.MOST_PRODUCTS:,} dense ones. Use the kernel "poly", which needs no expansion.',
            )

    def with_weights(self, weights: Floats | None) -> "Pipeline":
        return replace(self, weights=weights)

    @cached_property
    def is_sparse(self) -> bool:
        return not all(isinstance(block, DenseVector) for block in self.blocks)

    @cached_property
    def _plain_width(self) -> int:
        return len(self.scalars) + sum(map(len, self.blocks)) + self.rest

    @cached_property
    def n_features(self) -> int:
        return math.comb(self._plain_width + self.degree, self.degree) - 1

    @cached_property
    def terms(self) -> list[Ints]:
        """For each degree from 2, the plain features that each product multiplies, in scikit-learn's order."""
        plain = range(self._plain_width)
        return [np.array(list(combinations_with_replacement(plain, size))) for size in range(2, self.degree + 1)]

    @cached_property
    def owners(self) -> Ints:
        """For each feature, the index of its input. A product belongs to its first factor's."""
        index = {name: number for number, name in enumerate(self.schema.names)}
        scalars = np.array([index[field.name] for field in self.schema.scalars], dtype=np.int64)
        blocks = [np.full(len(block), index[block.name]) for block in self.blocks]
        blocks += [np.full(1, len(index) - 1)] * self.rest
        plain = np.concatenate([scalars[self.scalars.features["source"]], *blocks])
        return np.concatenate([plain, *(plain[products[:, 0]] for products in self.terms)])

    @cached_property
    def feature_names(self) -> list[str]:
        names = [_name(self.schema.scalars[feature["source"]], feature) for feature in self.scalars.features]
        for block in self.blocks:
            first = self.schema.by_name[block.name].first_index
            names += [f"{block.name}[{index}]" for index in range(first, first + len(block))]
        names += [f"{self.schema.names[-1]} (other indices)"] * self.rest
        return names + [" * ".join(names[factor] for factor in term) for products in self.terms for term in products]

    @property
    def reshaped(self) -> list[str]:
        features = self.scalars.features
        return [self.schema.scalars[at].name for at in features["source"][features["operation"] == Operation.ASINH]]

    def affine(self) -> tuple[Floats, Floats] | None:
        """`(factor, offset)` if each feature is one input value, `x * factor + offset`; else None."""
        features = self.scalars.features
        if self.degree > 1 or features["operation"].any() or any(isinstance(b, TextFeatures) for b in self.blocks):
            return None
        factors, offsets = [features["factor"]], [-features["shift"] * features["factor"]]
        for block in self.blocks:
            if isinstance(block, SparseVector):
                factors.append(block.factor_at(np.arange(len(block))))
                offsets.append(np.zeros(len(block)))
            elif isinstance(block, DenseVector):
                factors.append(block.factor)
                offsets.append(block.offset)
        factors.append(np.zeros(int(self.rest)))
        offsets.append(np.zeros(int(self.rest)))
        weights = 1.0 if self.weights is None else self.weights
        return np.concatenate(factors) * weights, np.concatenate(offsets) * weights

    def transform(self, table: Table) -> tuple[Matrix, list[Notice]]:
        table = conform(table, self.schema)
        warnings = list(table.warnings)
        parts: list[Any] = []
        if len(self.scalars):
            part, counts = self.scalars.transform(table.cells)
            parts.append(part)
            if counts is not None:
                warnings += self._warnings(table, counts)
        for block in self.blocks:
            part, missing = block.transform(table)
            parts.append(part)
            if missing:
                warnings.append(_missing_values(block.name, missing))
        if self.rest:
            parts.append(np.zeros((len(table), 1)) if table.beyond is None else table.beyond[:, None])
            warnings = [warning for warning in warnings if warning.code != "unseen_index"]
        if len(parts) > 1:
            parts = [sparse.hstack(list(map(sparse.csr_array, parts)), "csr") if self.is_sparse else np.hstack(parts)]
        return self.expand(parts[0]), warnings

    def expand(self, X: Any) -> Matrix:
        """From plain features, which it may overwrite, to the solver's: their products, and the weights."""
        if self.degree > 1:
            X = np.hstack([X, *(math.prod(X[:, factor] for factor in products.T) for products in self.terms)])
        if self.weights is not None and self.is_sparse:
            X.data *= self.weights[X.indices]
        elif self.weights is not None:
            X *= self.weights
        return X

    def _warnings(self, table: Table, counts: NDArray[np.int64]) -> list[Notice]:
        warnings = []
        for field, missing, unseen in zip(self.schema.scalars, *counts.tolist(), strict=True):
            if missing:
                warnings.append(_missing_values(field.name, missing))
            if unseen:
                codes = table.numbers(field.name)
                new = [table.levels[field.name][int(code)] for code in np.unique(codes[codes >= len(field.levels)])]
                detail = f"Column {field.name!r} holds {listing(new, 5)}, which training never saw, in {_rows(unseen)}."
                warnings.append(Notice("unseen_category", f"{detail} Such a value counts as a rare category."))
        return warnings

    def to_state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return state.dump(self.inputs, self.schema, self.scalars, self.blocks, self.degree, self.weights, self.rest)

    @classmethod
    def from_state(cls, meta: Any, arrays: Mapping[str, NDArray[Any]]) -> "Pipeline":
        try:
            pipeline = cls(*state.load(meta, arrays))
            pipeline.check_size()
            if pipeline.weights is not None and len(pipeline.weights) != pipeline.n_features:
                raise ValueError("weights")
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            raise Invalid("bad_model", "The model's feature pipeline is damaged. Export the model again.") from error
        return pipeline


def warm_up() -> None:
    """Loads the compiled loops, so that no request waits for them."""
    table = Table.of([Column(Field("x", "number"), np.zeros(1)), Column(Field("t", "text"), np.zeros(1), ["a b"])])
    Pipeline.fit(table, Recipe((Input("x", "number"), Input("t", "text")))).transform(table)


def _name(field: Field, feature: np.void) -> str:
    match Operation(feature["operation"]):
        case Operation.EQUALS:
            return f"{field.name}={field.levels[int(feature['centre'])]}"
        case Operation.AT_LEAST:
            return f"{field.name} (rare)"
        case Operation.IS_MISSING:
            return f"{field.name} (missing)"
        case Operation.SINE | Operation.COSINE as wave:
            cycle = next((name for name, period in CYCLES.items() if period == feature["spread"]), "cycle")
            return f"{field.name} ({cycle} {wave.name.lower()})"
        case _:
            return field.name


def _missing_values(name: str, count: int) -> Notice:
    return Notice(
        "missing_value", f"Column {name!r} has no value in {_rows(count)}. A stand-in from training was used."
    )


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
