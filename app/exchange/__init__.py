"""Models as files: the native format, LIBSVM's and ONNX."""

import re
from typing import Literal

from app.errors import Invalid
from app.exchange import libsvm, native
from app.learning.model import Model

Format = Literal["svmd", "libsvm", "libsvm-range", "onnx"]

# Protocols 2 to 5, protocols 0 and 1 of an object, and the zlib stream that joblib compresses to.
_PICKLE = re.compile(rb"\x80[\x02-\x05]|c[\w.]+\n[\w.]+\n|x[\x01^\x9c\xda]")


def export_model(model: Model, format: Format) -> bytes:
    if format == "svmd":
        return native.dumps(model)
    if format != "onnx":
        return libsvm.export_text(model) if format == "libsvm" else libsvm.export_range(model)
    try:
        from app.exchange import onnx
    except ModuleNotFoundError as error:
        raise Invalid(
            "missing_extra", "ONNX export needs an extra. On the server: pip install 'svmd[onnx]'."
        ) from error
    return onnx.export(model)


def import_model(content: bytes, scaling: bytes | None = None, names: bytes | None = None) -> Model:
    """Everything may come from anyone. `scaling` and `names` go with a LIBSVM model."""
    if native.is_safetensors(content):
        if scaling is not None or names is not None:
            raise Invalid("no_effect", "A native model holds its own scaling and names. Send the field file alone.")
        return native.loads(content)
    if _PICKLE.match(content):
        raise Invalid(
            "pickle_refused",
            "This is a pickle, which can run code, so it was not read. Load it on your own machine, and send the "
            "estimator with svmd's Client.publish.",
        )
    return libsvm.import_text(content, scaling, names)
