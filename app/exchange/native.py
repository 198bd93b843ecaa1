"""The native model file: one safetensors file that holds the model's arrays, its JSON, a version and a checksum."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from app.errors import Invalid
from app.learning.model import Model

FORMAT_VERSION = 1
_VERSION, _JSON, _CHECKSUM = "svmd/format_version", "svmd/json", "svmd/sha256"


def dumps(model: Model) -> bytes:
    return pack(*model.to_state())


def loads(content: bytes) -> Model:
    """The content may come from anyone."""
    return Model.from_state(*unpack(content))


def is_safetensors(content: bytes) -> bool:
    """Such a file opens with the length of its JSON header, in eight bytes, and then that header."""
    return content[4:9] == b"\0\0\0\0{"


def pack(meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> bytes:
    # safetensors copies an array's memory as it lies, whatever its strides.
    tensors = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    tensors[_VERSION] = np.array([FORMAT_VERSION], np.int64)
    tensors[_JSON] = np.frombuffer(orjson.dumps(meta, option=orjson.OPT_SERIALIZE_NUMPY), np.uint8)
    tensors[_CHECKSUM] = np.frombuffer(_checksum(tensors), np.uint8)
    return safetensors.numpy.save(tensors)


def unpack(content: bytes) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    try:
        tensors = safetensors.numpy.load(content)
    except (SafetensorError, KeyError, ValueError) as error:
        raise _damaged("it is cut short, or is no svmd model") from error
    if _VERSION not in tensors:
        raise Invalid("bad_model", "This safetensors file holds no svmd model. Send a file that svmd exported.")
    if tensors[_VERSION].tolist() != [FORMAT_VERSION]:
        raise Invalid(
            "unsupported_version",
            f"The model file is not in format version {FORMAT_VERSION}, which this release of svmd reads. "
            "Import it into the release that wrote it, or a later one.",
        )
    if _CHECKSUM not in tensors or tensors.pop(_CHECKSUM).tobytes() != _checksum(tensors):
        raise _damaged("its checksum does not match")
    try:
        meta = orjson.loads(tensors.pop(_JSON).tobytes())
    except (KeyError, orjson.JSONDecodeError) as error:
        raise _damaged("its description is not JSON") from error
    del tensors[_VERSION]
    return meta, tensors


def _checksum(tensors: Mapping[str, NDArray[Any]]) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(tensors.items()):
        digest.update(orjson.dumps([name, array.dtype.name, array.shape]))
        digest.update(array.reshape(-1).data)
    return digest.digest()


def _damaged(cause: str) -> Invalid:
    return Invalid("bad_model", f"The model file is damaged: {cause}. Export it again, and copy it as binary.")
