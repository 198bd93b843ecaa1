"""The tensor decoder gives the matrix that was sent, or a clean refusal."""

import math
from typing import get_args

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from app import tables
from app.api import tensors
from app.errors import Invalid
from app.tables import Field, Schema

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)

SHAPES = arrays.array_shapes(min_dims=2, max_dims=2, max_side=4)
DTYPES = st.sampled_from(["?", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"])
MATRICES = arrays.arrays(DTYPES, SHAPES) | arrays.arrays(object, SHAPES, elements=st.text(max_size=4))
CELLS = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False) | st.text(max_size=3)
VALUES = st.recursive(CELLS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=1), inner))
SCHEMAS = [
    Schema([Field("a", "number"), Field("b", "number")]),
    Schema([Field("a", "category", levels=("x",)), Field("b", "datetime")]),
    Schema([Field("a", "vector", width=2)]),
]


@seeded
@given(MATRICES)
def test_what_is_encoded_is_decoded(matrix):
    description, content = tensors.encode("x", matrix, binary=True)
    np.testing.assert_array_equal(tensors.decode(tensors.Tensor(**description), content), matrix, strict=True)


@st.composite
def doubtful_tensors(draw):
    """Mostly consistent, so that a fault is met deep inside and not by the first check."""
    shape = draw(st.just([1, 2]) | st.lists(st.sampled_from([0, 1, 2, 2**31 - 1]), min_size=1, max_size=2))
    tensor = {"name": "x", "shape": shape, "datatype": draw(st.sampled_from(get_args(tensors.Datatype)))}
    if draw(st.booleans()):
        return tensors.Tensor(**tensor, data=draw(st.lists(CELLS | VALUES, min_size=1, max_size=2))), b""
    size = draw(st.sampled_from([0, 2, 3, 4, 8, 9, 16]))
    content = draw(st.binary(min_size=size, max_size=size))
    declared = draw(st.sampled_from([size, size, size, size + 1, 2**62, None]))
    return tensors.Tensor(**tensor, parameters={"binary_data_size": declared}), content


@settings(seeded, max_examples=1000)
@given(doubtful_tensors(), st.sampled_from(SCHEMAS))
def test_anything_else_is_refused_cleanly(sent, schema):
    try:
        matrix = tensors.decode(*sent)
        assert (matrix.ndim, matrix.size) == (2, math.prod(sent[0].shape))
        table = tables.read_matrix(matrix, schema)
    except Invalid as error:
        assert error.detail.endswith(".")
    else:
        assert len(table) == len(matrix) and not np.isinf(table.cells).any()
