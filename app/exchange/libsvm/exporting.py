"""One of our models as LIBSVM's. An index is an input's position, so the file takes the same arrays as the service."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from app.errors import Invalid
from app.exchange import checking
from app.exchange.libsvm import model_file, range_file
from app.exchange.libsvm.model_file import LARGEST_LABEL, ModelFile
from app.exchange.libsvm.range_file import Scaling
from app.learning.coupling import PairwisePlatt
from app.learning.explain.known_rows import known_rows
from app.learning.features.scalars import Operation
from app.learning.model import Model
from app.tables import Table
from app.tables.spelling import spell
from solver.arrays import Floats, Ints
from solver.machine import Machine

_TYPES = {"hard_margin": "c_svc", "perceptron": "c_svc", "svdd": "one_class"}
_OTHER_FORMATS = "Export as onnx or svmd"
_NEWTON_STEPS = 25
_PLATT_VALUES = 1_000_000


def export_text(model: Model) -> bytes:
    return _export(model)[0]


def export_range(model: Model) -> bytes:
    if (scaling := _export(model)[1]) is None:
        raise Invalid("not_scaled", "This model takes its values unscaled, so LIBSVM needs no range file for it.")
    return scaling


def _export(model: Model) -> tuple[bytes, bytes | None]:
    _refuse_other_steps(model)
    indices, scaling = _layout(model)
    ranges = None if scaling is None else range_file.write(scaling)

    def checked(as_weights: bool) -> bytes:
        text = model_file.write(_as_file(model, indices, as_weights))
        _check(model, text, ranges)
        return text

    if model.machine.weights is not None and len(model.machine.support):
        # Summing over large support vectors can cancel all the digits that the weights keep.
        with suppress(Invalid):
            return checked(as_weights=False), ranges
    return checked(as_weights=model.machine.weights is not None), ranges


def _refuse_other_steps(model: Model) -> None:
    machine, pipeline = model.machine, model.pipeline

    def refuse(step: str, remedy: str, others: str = _OTHER_FORMATS) -> Invalid:
        return checking.cannot_express("LIBSVM", step, f"{others}, or train {remedy}.")

    for field in pipeline.schema.fields:
        if field.used and field.type not in ("number", "boolean", "vector"):
            others = _OTHER_FORMATS if field.type == "category" else "Export as svmd"
            raise refuse(f"the encoding of the {field.type} column {field.name!r}", "on numbers alone", others)
    for source, operation in pipeline.scalars.features[["source", "operation"]].tolist():
        name = pipeline.schema.scalars[source].name
        if operation == Operation.IS_MISSING:
            raise refuse(f"the marking of missing values in column {name!r}", 'with scale "none" or on complete rows')
        if operation != Operation.VALUE:
            raise refuse(f"the reshaping of the skewed column {name!r}", "with svm.gamma given")
    if pipeline.degree > 1:
        raise refuse("polynomial_features", 'with svm.kernel "poly"')
    if machine.kernel.name not in model_file.KERNELS.values():
        raise refuse(f"the {machine.kernel.name} kernel", 'with svm.kernel "rbf"')
    if machine.n_classes > 2 and machine.class_counts is None:
        raise refuse("one-vs-rest", 'with svm.multiclass "ovo" and method "exact"')
    if machine.type == "svdd" and not machine.kernel.by_distance:
        raise refuse(f"svdd with the {machine.kernel.name} kernel", 'with svm.type "one_class"')


def _layout(model: Model) -> tuple[Ints, Scaling | None]:
    """Each feature's index, and the scaling if there is any."""
    pipeline, schema = model.pipeline, model.pipeline.schema
    if schema.flat_width > model_file.MOST_INDEX:
        raise checking.cannot_express("This export", f"over {model_file.MOST_INDEX:,} indices", "Export as svmd.")
    first = _first_index(model)
    starts = dict(zip(schema.names, first + np.cumsum([0] + [field.width for field in schema.fields]), strict=False))
    scalars = [starts[schema.scalars[source].name] for source in pipeline.scalars.features["source"]]
    blocks = [starts[block.name] + np.arange(schema.by_name[block.name].width) for block in pipeline.blocks]
    indices = np.concatenate([scalars, *blocks]).astype(np.int64)
    affine: Any = pipeline.affine()
    factor, offset = (part[: len(indices)] for part in affine)
    dropped = any(not field.used and field.type in ("number", "boolean", "vector") for field in schema.fields)
    if model.machine.kernel.name == "precomputed" or not (dropped or offset.any() or (factor != 1).any()):
        return indices, None
    if schema.flat_width > range_file.MOST_INDEX:
        step = f"the scaling of over {range_file.MOST_INDEX:,} indices"
        raise checking.cannot_express("This export", step, 'Export as svmd, or train with scale "none".')
    everywhere = np.zeros((2, schema.flat_width))
    everywhere[:, indices - first] = factor, offset
    return indices, Scaling(first + np.arange(schema.flat_width), everywhere[0], everywhere[1])


def _first_index(model: Model) -> int:
    """1, unless the model came from a LIBSVM file that counts from 0."""
    return model.pipeline.schema.fields[0].first_index if model.machine.kernel.name != "precomputed" else 1


def _as_file(model: Model, indices: Ints, as_weights: bool) -> ModelFile:
    machine, target = model.machine, model.target_scale
    coef, counts = machine.coef, machine.class_counts
    if machine.kernel.name == "precomputed":
        vectors = sparse.csr_array(machine.support[:, None] + 1.0)
    else:
        vectors = machine.vectors
        if as_weights:
            vectors, coef, counts = _weights_as_vectors(machine)
        own = sparse.csr_array(vectors, dtype=np.float64)
        parts = own.data, indices[own.indices], own.indptr
        vectors = sparse.csr_array(parts, shape=(own.shape[0], indices.max() + 1)).sorted_indices()
    labels = _labels(model) or None
    if machine.n_classes == 2 and labels:
        # With classes[1] first, LIBSVM's decision values are ours, sign and all.
        order, positive = np.argsort(coef[0] <= 0, kind="stable"), np.count_nonzero(coef[0] > 0)
        labels, counts = labels[::-1], np.array([positive, len(order) - positive])
        vectors, coef = vectors[order], coef[:, order]
    svm_type, rho = _TYPES.get(machine.type, machine.type), -target.decode(machine.intercept)
    return ModelFile(svm_type, machine.kernel, coef * target.spread, vectors, rho, labels, counts, _platt(model))


def _weights_as_vectors(machine: Machine) -> tuple[Any, Floats, Ints | None]:
    """Each output's weights become a vector, of the first class of its pair."""
    if machine.class_counts is None:
        return machine.weights, np.ones((1, 1)), None
    first, second = np.triu_indices(machine.n_classes, 1)
    coef = np.zeros((machine.n_classes - 1, len(first)))
    coef[second - 1, np.arange(len(first))] = 1
    return machine.weights, coef, np.bincount(first, minlength=machine.n_classes)


def _labels(model: Model) -> list[int]:
    """LIBSVM's labels are integers. Words and booleans become their places among the classes."""
    labels = model.classes.labels
    spelled = list(map(spell, labels))
    if all(re.fullmatch(r"[+-]?[0-9]{1,10}", text) and abs(int(text)) <= LARGEST_LABEL for text in spelled):
        if len(set(numbers := list(map(int, spelled)))) == len(labels):
            return numbers
    elif all(isinstance(label, str | bool) for label in labels):
        return list(range(len(labels)))
    step = f"labels such as {max(labels, key=lambda label: len(spell(label)))!r}, since its own are 32-bit integers"
    raise checking.cannot_express("LIBSVM", step, f"{_OTHER_FORMATS}, or number the classes.")


def _platt(model: Model) -> tuple[Floats, Floats] | None:
    """LIBSVM has one sigmoid for each pair of classes: these are the ones closest to our probabilities."""
    machine, calibration = model.machine, model.calibration
    if calibration is None:
        return None
    if isinstance(calibration, PairwisePlatt):
        return calibration.slopes, calibration.biases
    table = known_rows(model).table
    step = -(-len(table) * len(machine.intercept) // _PLATT_VALUES)
    decision = machine.decision(model.pipeline.transform(table.take(slice(None, None, step)))[0])
    probabilities = calibration.probabilities(machine, decision)
    first, second = ([1], [0]) if machine.n_classes == 2 else np.triu_indices(machine.n_classes, 1)
    wins, mass = probabilities[:, first], probabilities[:, first] + probabilities[:, second]
    terms, fitted = np.stack([decision, np.ones_like(decision)]), np.zeros((len(first), 2))
    for _ in range(_NEWTON_STEPS):
        said = expit(decision * fitted[:, 0] + fitted[:, 1])
        gradient = np.einsum("trp,rp->pt", terms, mass * said - wins) + 1e-3 * fitted
        hessian = np.einsum("trp,urp->ptu", terms * (mass * said * (1 - said)), terms) + 1e-3 * np.eye(2)
        move = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        fitted -= move
        if np.abs(move).max() < 1e-6:
            break
    return -fitted[:, 0], -fitted[:, 1]


def _check(model: Model, text: bytes, ranges: bytes | None) -> None:
    """Reads the files back, and takes raw rows through them as svm-scale and svm-predict would."""
    table = _complete(checking.probe_rows(model))
    own = model.target_scale.decode(model.machine.decision(model.pipeline.transform(table)[0]))
    file, rows = model_file.read(text.decode()), _by_index(table, _first_index(model))
    if ranges is not None:
        scaling = range_file.read(ranges.decode())
        rows = rows[:, scaling.indices].toarray() * scaling.factor + scaling.offset
        rows = sparse.hstack([sparse.csr_array((len(table), scaling.indices[0])), sparse.csr_array(rows)], "csr")
        rows.data = _six_digits(rows.data)
    support, vectors = np.arange(file.vectors.shape[0]), file.vectors
    vectors.resize(len(support), rows.shape[1])
    if file.kernel.name == "precomputed":
        rows, support, vectors = rows.toarray(), vectors.data.astype(np.int64), np.empty((len(support), 0))
    elif not model.pipeline.is_sparse:
        rows, vectors = rows.toarray(), vectors.toarray()
    read_back = Machine(
        type=file.type,
        kernel=file.kernel,
        n_features=rows.shape[1],
        n_classes=len(file.labels or ()),
        support=support,
        vectors=vectors,
        coef=file.coef / model.target_scale.spread,
        intercept=-file.rho / model.target_scale.spread,
        class_counts=file.counts if len(file.coef) > 1 else None,
    )
    spread = model.target_scale.spread
    checking.require_agreement("LIBSVM", own, read_back.decision(rows) * spread, spread)


def _complete(table: Table) -> Table:
    """LIBSVM has no missing values, so each gap takes a value from its column."""

    def filled(block: Any) -> Any:
        if sparse.issparse(block):
            return block
        return np.where(np.isnan(block), np.nan_to_num(np.fmin.reduce(block)), block)

    return Table(table.schema, filled(table.cells), table.levels, {k: filled(v) for k, v in table.vectors.items()})


def _by_index(table: Table, first: int) -> Any:
    """The rows as a LIBSVM data file has them."""
    blocks = [sparse.csr_array((len(table), first))]
    for field in table.fields:
        values: Any = table.column(field.name).values if field.used else (len(table), field.width)
        blocks.append(sparse.csr_array(values[:, None] if field.used and field.type != "vector" else values))
    return sparse.hstack(blocks, "csr")


def _six_digits(values: Floats) -> Floats:
    """What svm-scale prints."""
    unit = 10 ** (np.floor(np.log10(np.maximum(np.abs(values), 1e-300))) - 5)
    return np.asarray(np.round(values / unit) * unit)
