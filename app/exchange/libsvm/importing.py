"""A LIBSVM model as one of ours, with the same answers."""

from typing import Annotated, Any

import charset_normalizer
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from scipy import sparse

from app import tables
from app.errors import Invalid, Notice, TooLarge
from app.exchange.libsvm import model_file, range_file
from app.exchange.libsvm.model_file import KERNEL_KEYS, ModelFile
from app.exchange.libsvm.range_file import Scaling
from app.learning.card import Card, FitCard, InputCard, Label, SvmCard
from app.learning.coupling import PairwisePlatt
from app.learning.features import Input, Pipeline, TargetScale
from app.learning.features.scalars import Operation, ScalarFeatures, features_of
from app.learning.model import Model, task_of
from solver.arrays import Floats
from solver.machine import Machine

MOST_VALUES = 100_000_000  # in a linear model's weights


class Names(BaseModel):
    """What the file only numbers: an input for each index, and a class for each of the labels 0, 1, 2, ..."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)

    inputs: list[Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]] | None = Field(None, max_length=100_000)
    classes: list[Label] | None = None


def import_text(content: bytes, scaling: bytes | None = None, names: bytes | None = None) -> Model:
    file = model_file.read(_text(content))
    ranges = None if scaling is None else range_file.read(_text(scaling))
    try:
        named = Names() if names is None else Names.model_validate_json(_text(names))
    except ValidationError as error:
        raise _bad_names(f"cannot be read ({error.errors()[0]['msg']})") from None
    try:
        return as_model(file, ranges, named)
    except ValueError as error:
        raise Invalid("bad_model", f"The LIBSVM model's parts do not fit together: {error}") from error


def as_model(file: ModelFile, scaling: Scaling | None, names: Names) -> Model:
    count, precomputed = file.vectors.shape[0], file.kernel.name == "precomputed"
    if precomputed and scaling is not None:
        raise Invalid("no_effect", "A precomputed kernel is never scaled. Send the model without a range file.")
    first, pipeline = _pipeline(file, scaling, names.inputs)
    if file.kernel.name == "linear" and len(file.rho) * max(count, pipeline.n_features) > MOST_VALUES:
        raise TooLarge("model_too_large", f"This linear model would have over {MOST_VALUES:,} weights.")
    if precomputed:
        support, vectors = file.vectors.data.astype(np.int64) - 1, np.empty((count, 0))
    else:
        parts = file.vectors.data, file.vectors.indices - first, file.vectors.indptr
        support, vectors = np.arange(count), sparse.csr_array(parts, shape=(count, pipeline.n_features))
        if not pipeline.is_sparse and 4 * vectors.nnz >= count * pipeline.n_features:
            vectors = vectors.toarray()

    # LIBSVM's value is positive for the label that it saw first, and ours for the greater of two. More keep their
    # order, which settles tied votes.
    labels, sign, platt = file.labels, 1.0, file.platt
    if labels is not None and len(labels) == 2:
        labels, sign = sorted(labels), 1.0 if labels[0] > labels[1] else -1.0
    machine = Machine(
        type=file.type,
        kernel=file.kernel,
        n_features=pipeline.n_features,
        n_classes=len(labels or ()),
        support=support,
        vectors=vectors,
        coef=sign * file.coef,
        intercept=-sign * file.rho,
        class_counts=file.counts if len(file.coef) > 1 else None,
    )
    svm: dict[str, Any] = {key: getattr(file.kernel, key) for key in KERNEL_KEYS.get(file.kernel.name, ())}
    card = Card(
        task=task_of(file.type),
        inputs=[InputCard(name=given.name, type=given.type, used=True) for given in pipeline.inputs],
        classes=_classes(labels, names.classes),
        probability=platt is not None,
        svm=SvmCard(type=file.type, kernel=file.kernel.name, multiclass="ovo" if labels else None, **svm),
        fit=FitCard(support_vectors=count),
        warnings=[] if first else [_FROM_ZERO],
    )
    libsvm_ties = sign < 0 or len(file.coef) > 1  # A decision value of exactly 0 goes to the file's second label.
    calibration = platt and PairwisePlatt(platt[0], sign * platt[1])
    return Model(card, pipeline, machine, _target_scale(file, scaling), calibration, libsvm_ties=libsvm_ties)


_FROM_ZERO = Notice("zero_based", "This model's indices start at 0, so position 0 of an array row is index 0.")


def _pipeline(file: ModelFile, scaling: Scaling | None, inputs: list[str] | None) -> tuple[int, Pipeline]:
    """The index of position 0, and how rows become the model's features."""
    if file.kernel.name == "precomputed":
        indices, alone = file.vectors.data, (np.diff(file.vectors.indptr) == 1).all() and not file.vectors.indices.any()
        if not alone or ((indices % 1 != 0) | (indices < 1) | (indices > model_file.MOST_INDEX)).any():
            raise Invalid("bad_model", "With a precomputed kernel, each support vector must be 0:ROW, counted from 1.")
    else:
        indices = file.vectors.indices if scaling is None else np.append(file.vectors.indices, scaling.indices)
    first = int(indices.min(initial=1))
    width = int(indices.max(initial=1)) + 1 - first
    if inputs is not None:
        if len(set(inputs)) < len(inputs) or len(inputs) < width:
            raise _bad_names(f"needs at least {width:,} inputs, all different, and has {len(set(inputs)):,}")
        width = len(inputs)
    if scaling is None and inputs is None:
        # An index that no support vector has adds to a row's distance from all of them.
        return first, Pipeline.for_libsvm(width, first_index=first, rest=file.kernel.by_distance)
    factor, offset = np.ones(width), np.zeros(width)
    if scaling is not None:
        if width > range_file.MOST_INDEX + 1:
            raise TooLarge("model_too_large", f"A range file serves at most {range_file.MOST_INDEX:,} indices.")
        factor[:] = 0
        factor[scaling.indices - first], offset[scaling.indices - first] = scaling.factor, scaling.offset
    if inputs is None:
        return first, Pipeline.for_libsvm(width, factor, offset, first)
    return first, _named_pipeline(file, first, inputs, factor, offset)


def _named_pipeline(file: ModelFile, first: int, inputs: list[str], factor: Floats, offset: Floats) -> Pipeline:
    """A missing value gets the mean of the support vectors, which are all that is known of the training rows."""
    vectors, undo = file.vectors, np.divide(1, factor, out=np.zeros(len(factor)), where=factor != 0)
    mean = np.zeros(len(inputs))
    if file.kernel.name != "precomputed":
        mean += np.bincount(vectors.indices - first, vectors.data / max(1, vectors.shape[0]), len(inputs))
    constants = {"factor": factor, "shift": -offset * undo, "fill": (mean - offset) * undo}
    if not all(np.isfinite(values).all() for values in constants.values()):
        raise ValueError("its values are too large for its ranges.")
    schema = tables.Schema([tables.Field(name, "number") for name in inputs])
    scalars = ScalarFeatures.of(schema, features_of(np.arange(len(inputs)), Operation.VALUE, **constants))
    return Pipeline(tuple(Input(name, "number") for name in inputs), schema, scalars)


def _classes(labels: list[int] | None, classes: list[Label] | None) -> list[Label] | None:
    if classes is None:
        return None if labels is None else list(labels)
    if labels is None or sorted(labels) != list(range(len(classes))) or len(set(classes)) < len(classes):
        raise _bad_names("has classes, which must all differ and need a classifier with the labels 0, 1, 2, ...")
    return [classes[label] for label in labels]


def _target_scale(file: ModelFile, scaling: Scaling | None) -> TargetScale:
    if scaling is None or scaling.target is None:
        return TargetScale()
    factor, offset = scaling.target
    if task_of(file.type) != "regression" or not np.isfinite([1 / factor, offset / factor]).all():
        raise Invalid("bad_range", "The range file scales y, in a way that does not suit this model. Leave y out.")
    return TargetScale(-offset / factor, 1 / factor)


def _text(content: bytes) -> str:
    return str(charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16"], threshold=np.inf).best() or "")


def _bad_names(fault: str) -> Invalid:
    return Invalid(
        "bad_names", f'The field names {fault}. Send JSON like {{"inputs": ["age"], "classes": ["no", "yes"]}}.'
    )
