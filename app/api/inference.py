"""The Open Inference Protocol (KServe v2) over REST, with the binary tensor extension, for one matrix input."""

import zlib
from functools import partial
from importlib.metadata import version as installed_version
from typing import Annotated, Any

from fastapi import Path, Request, Response
from pydantic import BaseModel, Field, ValidationError

from app import tables
from app.api import examples, metrics, problems, tensors
from app.api.bodies import BINARY, decode_json, read_body
from app.api.predictions import FalseAlarmRate, Threshold, predictor_for, to_json
from app.api.routing import allow, new_router
from app.api.schemas import Body, Ref, files, prefilled
from app.api.services import services_of
from app.errors import Invalid, TooLarge
from app.serving.gathering import Question, respond
from app.serving.predictor import SMALL_BODY, Answer, Predictor, run
from app.settings import MB

TAG = "open inference protocol"
router = new_router(TAG, "/v2")
direct_router = new_router(TAG, "/v2")

Version = Annotated[str, Path(description="A version number, `latest` or an alias.", openapi_examples=prefilled("1"))]

_JSON_LENGTH = "inference-header-content-length"
_TAKES_TENSOR = {
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {"schema": {"$ref": "#/components/schemas/InferRequest"}, "example": examples.TENSOR},
            "application/octet-stream": {
                "schema": BINARY
                | {"description": f"That JSON, as long as the header `{_JSON_LENGTH}` says, then the values."}
            },
        },
    }
}


class RequestParameters(BaseModel):
    """Parameters meant for other servers are ignored."""

    binary_data_output: bool = Field(False, description="Send the outputs as binary, after the JSON.")
    threshold: Threshold = None
    false_alarm_rate: FalseAlarmRate = None


_NO_PARAMETERS = RequestParameters()


class OutputParameters(Body):
    binary_data: bool | None = Field(None, description="Overrides `binary_data_output` for this output.")


class RequestedOutput(Body):
    name: str = Field(description="One of the outputs in the model's metadata.")
    parameters: OutputParameters | None = Field(None, description="Used by the binary extension.")


class InferRequest(Body):
    id: str | None = Field(None, description="Returned in the reply.")
    parameters: RequestParameters | None = Field(None, description="Options for this request.")
    inputs: list[tensors.Tensor] = Field(
        min_length=1, max_length=1, description="One matrix, its columns in the order of the model's `inputs`."
    )
    outputs: list[RequestedOutput] | None = Field(None, max_length=8, description="By default, all of them.")


class InferReply(BaseModel):
    model_name: str = Field(description="The model that answered.")
    model_version: str = Field(description="The version that answered.")
    id: str | None = Field(None, description="The request's, if it had one.")
    parameters: dict[str, str] | None = Field(None, description="Warnings, if any: each sentence under its code.")
    outputs: list[tensors.Tensor] = Field(description="Named like the fields of `/predict` and `/score`.")


class ServerMetadata(BaseModel):
    name: str = Field(description="The server's name.")
    version: str = Field(description="The server's release.")
    extensions: list[str] = Field(description="The extensions of the protocol that it has.")


class TensorMetadata(BaseModel):
    name: str = Field(description="The tensor's name.")
    datatype: str = Field(description="The type of its values.")
    shape: list[int] = Field(description="Its sizes, with -1 for the number of rows.")


class ModelMetadata(BaseModel):
    name: str = Field(description="The model's name.")
    versions: list[str] = Field(description="The version that the address means now.")
    platform: str = Field(description="Always `svmd`.")
    inputs: list[TensorMetadata] = Field(description="The one matrix that it takes, under any name.")
    outputs: list[TensorMetadata] = Field(description="What it can answer with.")


class ModelReady(BaseModel):
    name: str = Field(description="The model's name.")
    ready: bool = Field(description="True: a model that cannot answer gives an error status.")


@router.get("")
@allow("predict")
async def server_metadata() -> ServerMetadata:
    """The server's name, release and extensions."""
    return ServerMetadata(name="svmd", version=installed_version("svmd"), extensions=["binary_tensor_data"])


@router.get("/models/{ref}")
@allow("predict")
async def model_metadata(request: Request, ref: Ref) -> ModelMetadata:
    """The shape and type of a model's input and outputs."""
    predictor = await predictor_for(request, ref)
    datatype = "FP64" if predictor.schema.numeric else "BYTES"
    matrix = TensorMetadata(name="rows", datatype=datatype, shape=[-1, predictor.schema.flat_width])
    outputs = [TensorMetadata(name=name, datatype=kind, shape=shape) for name, kind, shape in _outputs(predictor)]
    return ModelMetadata(
        name=predictor.name, versions=[str(predictor.number)], platform="svmd", inputs=[matrix], outputs=outputs
    )


@router.get("/models/{ref}/versions/{version}")
@allow("predict")
async def version_metadata(request: Request, ref: Ref, version: Version) -> ModelMetadata:
    """The shape and type of a version's input and outputs."""
    return await model_metadata(request, f"{ref}@{version}")


@router.get("/models/{ref}/ready")
@allow("predict")
async def model_ready(request: Request, ref: Ref) -> ModelReady:
    """Load a model, if it is not in memory yet."""
    return ModelReady(name=(await predictor_for(request, ref)).name, ready=True)


@router.get("/models/{ref}/versions/{version}/ready")
@allow("predict")
async def version_ready(request: Request, ref: Ref, version: Version) -> ModelReady:
    """Load a version, if it is not in memory yet."""
    return await model_ready(request, f"{ref}@{version}")


_INFER: dict[str, Any] = {
    "response_model": InferReply,
    "responses": files("application/octet-stream"),
    "openapi_extra": _TAKES_TENSOR,
}


@direct_router.post("/models/{ref}/infer", **_INFER)
@allow("predict")
async def infer(request: Request, ref: Ref) -> Response:
    """Predict or score the rows of one matrix."""
    predictor = await predictor_for(request, ref)
    body = await read_body(request, services_of(request).settings.max_predict_mb)
    small = len(body) <= SMALL_BODY and b"content-encoding" not in request.scope["header_map"]
    asked, table = await run(small, _read, request, predictor, body)
    parameters = asked.parameters or _NO_PARAMETERS
    binary = _chosen_outputs(predictor, asked, parameters)
    question = _question(predictor, "decision_values" in binary, parameters)
    return await respond(predictor, question, table, partial(_reply, predictor, asked.id, binary))


@direct_router.post("/models/{ref}/versions/{version}/infer", **_INFER)
@allow("predict")
async def infer_with_version(request: Request, ref: Ref, version: Version) -> Response:
    """Predict or score the rows of one matrix, with a chosen version."""
    return await infer(request, f"{ref}@{version}")


def _read(request: Request, predictor: Predictor, body: bytes) -> tuple[InferRequest, tables.Table]:
    headers = request.scope["header_map"]
    if headers.get(b"content-encoding", b"identity") != b"identity":
        body = _inflate(body, services_of(request).settings.max_predict_mb)
    length = headers.get(_JSON_LENGTH.encode(), b"%d" % len(body))
    if not (length.isdigit() and len(length) < 20 and int(length) <= len(body)):
        raise Invalid("bad_tensor", f"The header {_JSON_LENGTH} must be the size of the JSON that starts the body.")
    document = decode_json(memoryview(body)[: int(length)])
    try:
        asked = InferRequest.model_validate(document)
    except ValidationError as error:
        raise problems.invalid(error.errors(), document, ("body",)) from None
    matrix = tensors.decode(asked.inputs[0], memoryview(body)[int(length) :])
    if len(asked.inputs[0].shape) == 1 and predictor.schema.flat_width == 1:
        matrix = matrix.T
    return asked, tables.read_matrix(matrix, predictor.schema)


def _inflate(body: bytes, limit_mb: int) -> bytes:
    stream = zlib.decompressobj(32 + zlib.MAX_WBITS)  # gzip or deflate
    try:
        content = stream.decompress(body, limit_mb * MB)
    except zlib.error:
        raise Invalid("bad_encoding", "The body is neither gzip nor deflate. Correct its Content-Encoding.") from None
    if stream.unconsumed_tail:
        raise TooLarge("body_too_large", f"The body unpacks past the limit of {limit_mb} MB. Send fewer rows.")
    return content


def _chosen_outputs(predictor: Predictor, asked: InferRequest, parameters: RequestParameters) -> dict[str, bool]:
    """The outputs to send, and whether each goes as binary."""
    offered = [name for name, _, _ in _outputs(predictor)]
    chosen = {
        output.name: output.parameters.binary_data if output.parameters else None for output in asked.outputs or ()
    }
    if unknown := [name for name in chosen if name not in offered]:
        raise Invalid("unknown_output", f"{predictor.ref} has no output {unknown[0]!r}. It has {', '.join(offered)}.")
    default = parameters.binary_data_output
    return {name: default if binary is None else binary for name, binary in (chosen or dict.fromkeys(offered)).items()}


def _reply(predictor: Predictor, request_id: str | None, chosen: dict[str, bool], answer: Answer) -> Response:
    metrics.count_rows(predictor.name, answer)
    encoded = [tensors.encode(name, answer.outputs[name], binary) for name, binary in chosen.items()]
    document: dict[str, Any] = {"model_name": predictor.name, "model_version": str(predictor.number)}
    if request_id is not None:
        document["id"] = request_id
    for warning in answer.warnings:
        sentences = document.setdefault("parameters", {})
        sentences[warning.code] = f"{sentences.get(warning.code, '')} {warning.detail}".lstrip()
    head = to_json(document | {"outputs": [tensor for tensor, _ in encoded]})
    if tail := b"".join(content for _, content in encoded):
        return Response(head + tail, headers={_JSON_LENGTH: str(len(head))}, media_type="application/octet-stream")
    return Response(head, media_type="application/json")


def _question(predictor: Predictor, decision_values: bool, parameters: RequestParameters) -> Question:
    anomaly = predictor.model.card.task == "anomaly"
    idle = "threshold" if anomaly else "false_alarm_rate"
    if getattr(parameters, idle) is not None:
        raise Invalid("no_effect", f"The parameter {idle} has no effect on {predictor.ref}. Leave it out.")
    if anomaly:
        return predictor.score, decision_values, parameters.false_alarm_rate
    return predictor.predict, decision_values, parameters.threshold


def _outputs(predictor: Predictor) -> list[tuple[str, str, list[int]]]:
    """The name, datatype and shape of each output."""
    model, classes = predictor.model, len(predictor.classes)
    label = tensors.datatype_of(predictor.classes) if classes else "FP64"
    if model.card.task == "anomaly":
        outputs = [("scores", "FP64", [-1]), ("is_anomaly", "BOOL", [-1])]
    else:
        outputs = [("predictions", label, [-1])]
    if model.reference is not None:
        outputs.append(("p_values", "FP64", [-1]))
    if model.card.probability:
        outputs += [("classes", label, [classes]), ("probabilities", "FP64", [-1, classes])]
    return [*outputs, ("decision_values", "FP64", [-1, classes] if classes > 2 else [-1])]
