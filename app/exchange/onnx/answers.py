"""From features to a model's answers, as ONNX operators in double precision."""

from typing import Any

import numpy as np
from scipy import sparse

from app.exchange.onnx.graph import Graph, element_type
from app.learning.calibration import Calibration, contests
from app.learning.coupling import LEAST_PROBABILITY, PairwisePlatt
from app.learning.model import Model
from app.tables.spelling import spell
from solver.machine import Machine


def add_answers(graph: Graph, model: Model, features: str) -> None:
    decision, exponents = _decision(graph, model.machine, features)
    if model.card.task == "regression":
        numbers = graph("Add", graph("Mul", decision, model.target_scale.spread), model.target_scale.centre)
        graph.output("predictions", numbers, np.float64)
    elif model.card.task == "anomaly":
        scores = _strangeness(graph, model.machine, decision, exponents)
        graph.output("scores", scores, np.float64)
        graph.output("is_anomaly", graph("Greater", scores, float(model.threshold())), bool)
        graph.output("decision_values", decision, np.float64)
    else:
        _classify(graph, model, decision)


def _decision(graph: Graph, machine: Machine, features: str) -> tuple[str, str | None]:
    """The decision values and, for a kernel of distances, the logarithms of its values."""
    kernel, exponents = machine.kernel, None
    if machine.weights is not None:
        decision = graph.affine(features, machine.weights.T, machine.intercept)
    elif not len(machine.support):
        decision = graph.affine(features, np.zeros((machine.n_features, len(machine.intercept))), machine.intercept)
    else:
        vectors = np.asarray(machine.vectors.toarray() if sparse.issparse(machine.vectors) else machine.vectors, float)
        if kernel.name == "precomputed":
            values = graph("Gather", features, machine.support, axis=1)
        elif kernel.by_distance:
            exponents = _exponents(graph, machine, features, vectors)
            values = graph("Exp", exponents)
        else:
            values = _of_products(graph, machine, graph("MatMul", features, vectors.T))
        decision = graph.affine(values, machine.dense_coef().T, machine.intercept)
    if machine.type == "svdd" and not kernel.by_distance:
        decision = graph("Sub", decision, _of_products(graph, machine, _squares(graph, features)))
    return decision, exponents


def _exponents(graph: Graph, machine: Machine, features: str, vectors: Any) -> str:
    centre = vectors.mean(axis=0)
    rows, vectors = graph("Sub", features, centre), vectors - centre
    squares = graph("Add", graph.affine(rows, -2 * vectors.T, np.square(vectors).sum(axis=1)), _squares(graph, rows))
    distances = squares if machine.kernel.name == "rbf" else graph("Sqrt", graph("Abs", squares))
    return graph("Mul", distances, -float(machine.kernel.gamma))


def _squares(graph: Graph, rows: str) -> str:
    return graph("ReduceSumSquare", rows, axes=[1])


def _of_products(graph: Graph, machine: Machine, products: str) -> str:
    kernel = machine.kernel
    if kernel.name == "linear":
        return products
    inner = graph("Add", graph("Mul", products, float(kernel.gamma)), float(kernel.coef0))
    return graph("Tanh", inner) if kernel.name == "sigmoid" else graph("Pow", inner, float(kernel.degree))


def _strangeness(graph: Graph, machine: Machine, decision: str, exponents: str | None) -> str:
    """As `Machine.strangeness`."""
    coef, level = machine.coef[0], -machine.intercept[0]
    if exponents is None or level <= 0 or coef.min() < 0 or not coef.any():
        return graph("Neg", decision)
    terms = graph("Add", exponents, np.log(np.maximum(coef, np.finfo(float).tiny)))
    return graph("Sub", np.log(level), graph("ReduceLogSumExp", terms, axes=[1]))


def _classify(graph: Graph, model: Model, decision: str) -> None:
    machine, classes = model.machine, model.machine.n_classes
    scores = ranking = decision
    if classes == 2:
        ranking = graph("MatMul", decision, [[-1.0, 1.0]])
    elif machine.class_counts is not None:
        first, second = np.eye(classes)[np.array(np.triu_indices(classes, 1))]
        wins = graph(
            "Cast",
            graph("Greater" if model.libsvm_ties else "GreaterOrEqual", decision, 0.0),
            to=element_type(np.float64),
        )
        votes, total = graph.affine(wins, first - second, second.sum(axis=0)), graph("MatMul", decision, first - second)
        scores = graph("Add", votes, graph("Div", total, graph("Mul", graph("Add", graph("Abs", total), 1.0), 3.0)))
        ranking = votes if model.libsvm_ties else scores
    probabilities = _probabilities(graph, model, decision)
    if probabilities is not None:
        ranking = probabilities if model.class_weight is None else graph("Mul", probabilities, model.class_weight)
    labels, last = _label_array(model), int(classes == 2 and model.libsvm_ties and probabilities is None)
    graph.output(
        "predictions", graph("Gather", labels, graph("ArgMax", ranking, axis=1, select_last_index=last)), labels.dtype
    )
    if probabilities is not None:
        graph.output("probabilities", probabilities, np.float64, classes)
    graph.output("decision_values", scores, np.float64, classes if classes > 2 else None)


def _probabilities(graph: Graph, model: Model, decision: str) -> str | None:
    calibration = model.calibration
    if isinstance(calibration, Calibration):
        terms = _evidence(graph, model.machine, decision)
        weighed = [graph("Mul", term, slope) for term, slope in zip(terms, calibration.slopes, strict=True)]
        return graph("Softmax", graph("Sum", *weighed, calibration.biases), axis=1)
    if isinstance(calibration, PairwisePlatt) and model.machine.n_classes == 2:
        sides = np.array([1.0, -1.0]) / 2
        logits = graph.affine(decision, calibration.slopes[:, None] * sides, calibration.biases * sides)
        return graph("Clip", graph("Softmax", logits, axis=1), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    return None  # LIBSVM couples more classes in a loop that stops at a different step for each row.


def _evidence(graph: Graph, machine: Machine, decision: str) -> list[str]:
    """As `calibration.evidence`: each term is (rows, classes)."""
    classes = machine.n_classes

    def clipped(values: str) -> str:
        return graph("Clip", values, -1.0, 1.0)

    if classes == 2:
        below, above = graph("Min", graph("Add", decision, 1.0), 0.0), graph("Max", graph("Sub", decision, 1.0), 0.0)
        return [graph("Mul", piece, [0.0, 1.0]) for piece in (below, clipped(decision), above)]
    rivals = np.nonzero(~np.eye(classes, dtype=bool))[1].reshape(classes, -1)
    if machine.class_counts is None:
        best_rival = graph("ReduceMax", graph("Gather", decision, rivals, axis=1), axes=[2], keepdims=0)
        return [graph("Mul", graph("Sub", decision, best_rival), 0.5), decision, clipped(decision)]
    outputs, signs = contests(classes)
    margins = graph("Mul", graph("Gather", decision, outputs, axis=1), signs)
    reductions = (("ReduceMin", margins), ("ReduceMean", margins), ("ReduceMean", clipped(margins)))
    return [graph(reduction, values, axes=[2], keepdims=0) for reduction, values in reductions]


def _label_array(model: Model) -> Any:
    """Of a plain type where one holds every label exactly, and otherwise of their spellings."""
    labels = list(model.classes.labels)
    plain = np.array(labels)
    exact = plain.dtype.kind in "biuf" and plain.tolist() == labels
    return plain if exact else np.array(list(map(spell, labels)), dtype=object)
