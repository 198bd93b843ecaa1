"""The feature pipeline as ONNX operators, and a table as that graph's inputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from app.exchange.onnx.graph import Graph, element_type
from app.learning.features import Pipeline
from app.learning.features.scalars import Operation
from app.learning.features.vectors import DenseVector, SparseVector
from app.tables import Field, Schema, Table

MATRIX = "rows"
OUTPUTS = ("predictions", "probabilities", "decision_values", "scores", "is_anomaly")


def add_features(graph: Graph, pipeline: Pipeline) -> str:
    schema = pipeline.schema
    columns = _add_inputs(graph, schema)
    parts = [_scalars(graph, pipeline, columns)] if len(pipeline.scalars) else []
    for block in pipeline.blocks:
        values = columns[block.name]
        if isinstance(block, DenseVector):
            filled = graph("Where", graph("IsNaN", values), block.fill, values)
            parts.append(graph("Add", graph("Mul", filled, block.factor), block.offset))
        elif isinstance(block, SparseVector):
            filled = graph("Where", graph("IsNaN", values), 0.0, values)
            parts.append(graph("Mul", filled, block.factor_at(np.arange(len(block)))))
    plain = graph("Concat", *parts, axis=1)
    if pipeline.rest:
        plain = graph("Pad", plain, [0, 0, 0, 1])
    products = []
    for terms in pipeline.terms:
        product, *others = (graph("Gather", plain, factor, axis=1) for factor in terms.T)
        for other in others:
            product = graph("Mul", product, other)
        products.append(product)
    features = graph("Concat", plain, *products, axis=1) if products else plain
    return features if pipeline.weights is None else graph("Mul", features, pipeline.weights)


def feed(table: Table) -> dict[str, NDArray[Any]]:
    """`table` is in the layout of the model's inputs."""
    columns = {}
    for field in table.fields:
        values: Any = table.column(field.name).values if field.used else np.zeros((len(table), field.width))
        if field.used and field.type == "category":
            values = np.array([word or "" for word in table.values(field.name)], dtype=object)
        columns[field.name] = (values.toarray() if sparse.issparse(values) else values).reshape(len(table), -1)
    if _takes_matrix(table.schema):
        return {MATRIX: np.hstack(list(columns.values()))}
    return {name: columns[own] for own, name in _input_names(table.schema).items()}


def _takes_matrix(schema: Schema) -> bool:
    return not any(field.used and field.type == "category" for field in schema.fields)


def _input_names(schema: Schema) -> dict[str, str]:
    """A graph has one set of names, so a column that is called like one of its own values gains an underscore."""
    names = {}
    for field in schema.fields:
        if field.used:
            name = field.name
            while name in OUTPUTS or name.startswith("svmd/") or (name != field.name and name in schema.by_name):
                name = f"_{name}"
            names[field.name] = name
    return names


def _add_inputs(graph: Graph, schema: Schema) -> dict[str, str]:
    """Each used column's cells."""
    if not _takes_matrix(schema):
        return {own: _add_column(graph, schema.by_name[own], name) for own, name in _input_names(schema).items()}
    matrix, columns, start = graph.input(MATRIX, np.float64, schema.flat_width), {}, 0
    for field in schema.fields:
        if field.used:
            columns[field.name] = graph("Slice", matrix, [start], [start + field.width], [1])
        start += field.width
    return columns


def _add_column(graph: Graph, field: Field, name: str) -> str:
    if field.type != "category":
        return graph.input(name, np.float64, field.width)
    codes = {"": np.nan} | field.codes
    encoded = graph(
        "LabelEncoder",
        graph.input(name, object, 1),
        domain="ai.onnx.ml",
        keys_strings=list(codes),
        values_floats=list(map(float, codes.values())),
        default_float=float(len(field.levels)),
    )
    return graph("Cast", encoded, to=element_type(np.float64))


def _scalars(graph: Graph, pipeline: Pipeline, columns: dict[str, str]) -> str:
    features, fields = pipeline.scalars.features, pipeline.schema.scalars
    sources, slots = np.unique(features["source"], return_inverse=True)
    cells = graph("Concat", *(columns[fields[source].name] for source in sources), axis=1)
    given = result = graph("Gather", cells, slots, axis=1)
    for operation in set(features["operation"].tolist()) - {Operation.VALUE}:
        own = features["operation"] == operation
        result = graph("Where", own, _operate(graph, Operation(operation), given, features), result)
    filled = graph("Where", graph("IsNaN", given), features["fill"], result)
    return graph("Mul", graph("Sub", filled, features["shift"]), features["factor"])


def _operate(graph: Graph, operation: Operation, values: str, features: NDArray[np.void]) -> Any:
    if operation == Operation.IS_MISSING:
        return 0.0
    if operation == Operation.ASINH:
        # ONNX Runtime's own Asinh is for single precision.
        bent = graph("Div", graph("Sub", values, features["centre"]), features["spread"])
        root = graph("Sqrt", graph("Add", graph("Mul", bent, bent), 1.0))
        return graph("Mul", graph("Sign", bent), graph("Log", graph("Add", graph("Abs", bent), root)))
    comparison = {Operation.EQUALS: "Equal", Operation.AT_LEAST: "GreaterOrEqual"}[operation]
    return graph("Cast", graph(comparison, values, features["centre"]), to=element_type(np.float64))
