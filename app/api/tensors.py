"""Tensors of the Open Inference Protocol, as JSON and in its binary extension."""

import math
import struct
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from app.errors import Invalid

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64", "BYTES"
]
_LENGTH = struct.Struct("<I")
_KINDS = {"BOOL": "b", "UINT": "u", "INT": "i", "FP": "f"}


class TensorParameters(BaseModel):
    binary_data_size: int | None = Field(None, ge=0, description="The size of the values, if they follow the JSON.")


class Tensor(BaseModel):
    """A named array."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field(description="An input may have any name.")
    shape: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(
        min_length=1,
        max_length=2,
        description="Rows, then columns. With one size: a single row, or the column of a model that takes one.",
    )
    datatype: Datatype = Field(description="The type of the values. Use `BYTES` for rows that hold text.")
    parameters: TensorParameters | None = Field(None, description="Used by the binary extension.")
    data: list[Any] | None = Field(None, description="The values, row by row, flat or nested.")


def decode(tensor: Tensor, binary: bytes | memoryview) -> NDArray[Any]:
    """The matrix of an input tensor. `binary` is all that follows the request's JSON."""
    size = tensor.parameters.binary_data_size if tensor.parameters else None
    if (size is None) == (tensor.data is None):
        raise _bad("needs either 'data' or the parameter 'binary_data_size'. Send exactly one of them")
    if len(binary) != (size or 0):
        raise _bad(f"declares {size or 0} binary bytes, but {len(binary)} follow the JSON. Correct 'binary_data_size'")
    if 0 in tensor.shape:
        raise _bad("is empty. Send at least one row and one column")
    if tensor.data is not None:
        values = _from_json(tensor.data, tensor.datatype)
    elif tensor.datatype == "BYTES":
        values = _unpack_texts(binary)
    elif len(binary) % _dtype(tensor.datatype).itemsize:
        raise _bad(f"has {len(binary)} bytes, which is no whole number of {tensor.datatype} values. Check 'datatype'")
    else:
        values = np.frombuffer(binary, _dtype(tensor.datatype))
    if list(values.shape) not in (tensor.shape, [math.prod(tensor.shape)]):
        raise _bad(f"has the shape {tensor.shape}, but its values have the shape {list(values.shape)}. Correct 'shape'")
    return values.reshape(-1, tensor.shape[-1])


def encode(name: str, values: NDArray[Any], binary: bool) -> tuple[dict[str, Any], bytes]:
    """An output tensor's JSON, and the bytes that follow the reply's JSON."""
    datatype = datatype_of(values)
    tensor: dict[str, Any] = {"name": name, "shape": values.shape, "datatype": datatype}
    flat = values.ravel()
    if not binary:
        return tensor | {"data": list(map(str, flat.tolist())) if datatype == "BYTES" else flat}, b""
    if datatype == "BYTES":
        labels = flat.tolist()
        packed = {label: _LENGTH.pack(len(text := str(label).encode())) + text for label in set(labels)}
        content = b"".join(map(packed.__getitem__, labels))
    else:
        content = flat.astype(_dtype(datatype), copy=False).tobytes()
    return tensor | {"parameters": {"binary_data_size": len(content)}}, content


def datatype_of(values: NDArray[Any]) -> str:
    prefix = next((prefix for prefix, kind in _KINDS.items() if kind == values.dtype.kind), "BYTES")
    return prefix if prefix in ("BOOL", "BYTES") else f"{prefix}{8 * values.itemsize}"


def _dtype(datatype: str) -> np.dtype[Any]:
    prefix = datatype.rstrip("0123456789")
    return np.dtype(f"<{_KINDS[prefix]}{int(datatype.removeprefix(prefix) or 8) // 8}")


def _from_json(data: list[Any], datatype: Datatype) -> NDArray[Any]:
    try:
        # JSON numbers are doubles whatever the declared type, so no digit is lost to a cast.
        return np.array(data, dtype=object if datatype == "BYTES" else np.float64)
    except (TypeError, ValueError):
        raise _bad("holds rows of unequal length, or a value that is no number. Send text as BYTES") from None


def _unpack_texts(binary: bytes | memoryview) -> NDArray[np.object_]:
    texts, position = [], 0
    try:
        while position < len(binary):
            (length,) = _LENGTH.unpack_from(binary, position)
            (text,) = struct.unpack_from(f"{length}s", binary, position + _LENGTH.size)
            texts.append(text.decode())
            position += _LENGTH.size + length
    except (struct.error, UnicodeDecodeError):
        raise _bad(f"is broken at value {len(texts)}. Send each as a 4-byte length, then UTF-8 text") from None
    return np.array(texts, dtype=object)


def _bad(fault: str) -> Invalid:
    return Invalid("bad_tensor", f"The input tensor {fault}.")
