"""ONNX export: the whole path from raw columns to answers, run in ONNX Runtime before it is sent."""

import onnxruntime
import orjson

from app.exchange import checking
from app.exchange.onnx.answers import add_answers
from app.exchange.onnx.features import add_features, feed
from app.exchange.onnx.graph import Graph
from app.learning.model import Model

MOST_WIDTH = 1_000_000
MOST_VALUES = 100_000_000  # a file may not pass 2 GB, and is in memory several times over while it is checked


def export(model: Model) -> bytes:
    _refuse_other_steps(model)
    graph = Graph()
    add_answers(graph, model, add_features(graph, model.pipeline))
    described = {"inputs": model.pipeline.schema.names, "classes": model.card.classes}
    metadata = {key: orjson.dumps(value).decode() for key, value in described.items() if value}
    content: bytes = graph.model(metadata).SerializeToString()
    _check(model, content)
    return content


def _refuse_other_steps(model: Model) -> None:
    machine = model.machine
    for field in model.pipeline.schema.fields:
        if field.used and field.type in ("text", "datetime"):
            step = f"the encoding of the {field.type} column {field.name!r}"
            raise checking.cannot_express("This ONNX export", step, "Export as svmd, or train with it in `ignore`.")
    if model.pipeline.schema.flat_width > MOST_WIDTH:
        step = f"rows of over {MOST_WIDTH:,} values, since its inputs are dense"
        raise checking.cannot_express("This ONNX export", step, "Export as libsvm or svmd.")
    outputs, vectors = len(machine.intercept), len(machine.support)
    columns = 0 if machine.kernel.name == "precomputed" else machine.n_features
    values = outputs * columns if machine.weights is not None else vectors * (columns + outputs)
    if values + 2 * outputs * machine.n_classes > MOST_VALUES:
        step = f"over {MOST_VALUES:,} numbers, which this model is with its zeros written out"
        raise checking.cannot_express("This ONNX export", step, "Export as svmd, or train with max_support_vectors.")


def _check(model: Model, content: bytes) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    table = checking.probe_rows(model)
    exported = dict(zip([output.name for output in session.get_outputs()], session.run(None, feed(table)), strict=True))
    own = (model.score if model.card.task == "anomaly" else model.predict)(table, decision_values=True)
    for name in {"predictions"} if model.card.task == "regression" else exported.keys() - {"predictions", "is_anomaly"}:
        expected, found = getattr(own, name), exported[name]
        if name == "decision_values" and model.machine.class_counts is not None:
            # These are votes plus a fraction, and a vote may turn on the last digit.
            expected, found = expected - expected.round(), found - found.round()
        checking.require_agreement("ONNX", expected, found, model.target_scale.spread)
