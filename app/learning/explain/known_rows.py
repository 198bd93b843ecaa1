"""The rows that stand for a model's data when it is explained, plotted or checked."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from app.errors import Invalid
from app.learning.model import Model
from app.learning.samples import Sample
from app.tables import Table, conform, read_matrix
from solver.arrays import Ints
from solver.machine import Machine

MOST_ROWS = 1000
_MOST_VALUES = 4_000_000


def known_rows(model: Model) -> Sample:
    """Its sample of training rows, in the layout of its inputs. A LIBSVM model has only its support vectors."""
    if model.sample is not None:
        return replace(model.sample, table=conform(model.sample.table, model.pipeline.schema))
    machine, schema, affine = model.machine, model.pipeline.schema, model.pipeline.affine()
    width = schema.flat_width
    if affine is None or not schema.numeric or len(affine[0]) < width:
        raise Invalid("bad_model", "The model holds none of its training rows. Train it again.")
    factor, offset = (part[:width] for part in affine)
    count = len(machine.support)
    most = MOST_ROWS if model.pipeline.is_sparse else int(np.clip(_MOST_VALUES // width, 1, MOST_ROWS))
    if not count or machine.kernel.name == "precomputed":
        block, rows = sparse.eye_array(min(width, most), width, format="csr"), np.full(min(width, most), -1)
        classes = None
    else:
        chosen = np.linspace(0, count - 1, min(count, most)).astype(np.int64)
        block, rows = sparse.csr_array(machine.vectors[chosen])[:, :width], machine.support[chosen]
        classes = _classes_of_vectors(machine)[chosen] if machine.n_classes else None
    undo = np.divide(1, factor, out=np.zeros(width), where=factor != 0)
    if model.pipeline.is_sparse and len(schema.fields) == 1:
        table = Table(schema, np.empty((len(rows), 0)), vectors={schema.names[0]: sparse.csr_array(block * undo)})
    else:
        table = read_matrix((block.toarray() - offset) * undo, schema)
    return Sample(table, rows, classes)


def _classes_of_vectors(machine: Machine) -> Ints:
    if machine.class_counts is None:
        return np.asarray(machine.coef[0] > 0, np.int64)
    return np.repeat(np.arange(machine.n_classes), machine.class_counts)
