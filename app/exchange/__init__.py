"""Models as files: the native format, LIBSVM's and ONNX."""

from typing import Literal

from app.exchange import native
from app.learning.model import Model

Format = Literal["svmd"]


def export_model(model: Model, format: Format) -> bytes:
    return native.dumps(model)


def import_model(content: bytes, scaling: bytes | None = None) -> Model:
    return native.loads(content)
