"""Rows in, answers out. The gateway calls these endpoints directly."""

import io
from functools import partial
from typing import Annotated, Any

import numpy as np
import orjson
from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from app import tables
from app.api import examples, metrics
from app.api.bodies import BINARY, is_form, read_body, received_files
from app.api.routing import allow, new_router
from app.api.schemas import Answerer, Ref, Warnings, files
from app.api.services import services_of
from app.learning.card import Label
from app.serving.gathering import respond
from app.serving.predictor import SMALL_BODY, Answer, Predictor, run

router = new_router("predictions", "/v1/models/{ref}")

NPZ = "application/x-npz"
_ROWS = {
    "type": "object",
    "required": ["rows"],
    "additionalProperties": False,
    "properties": {
        "rows": {
            "description": "Objects keyed by column name, or arrays in the order of the model's `inputs`.",
            "type": "array",
            "items": {"type": ["object", "array"]},
        }
    },
}
_FILE = BINARY | {"description": "Rows in any format that a dataset can have."}
TAKES_ROWS = {
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {"schema": _ROWS, "examples": examples.ROWS},
            "multipart/form-data": {"schema": {"type": "object", "required": ["file"], "properties": {"file": _FILE}}},
            "application/octet-stream": {"schema": _FILE},
        },
    }
}

Threshold = Annotated[
    float | None, Field(ge=0, le=1, description="For two classes: the probability from which to answer `classes[1]`.")
]
FalseAlarmRate = Annotated[
    float | None, Field(gt=0, lt=1, description="For a validated anomaly model: the share of normal rows to flag.")
]


class AnswerOptions(tables.ReadOptions):
    decision_values: bool = Field(False, description="Add the SVM's raw decision values.")


class PredictOptions(AnswerOptions):
    threshold: Threshold = None


class ScoreOptions(AnswerOptions):
    false_alarm_rate: FalseAlarmRate = None


class Predictions(BaseModel):
    model: Answerer
    predictions: list[Label] = Field(description="A label as uploaded, or a number, for each row.")
    classes: list[Label] | None = Field(None, description="With probabilities: the order of their columns.")
    probabilities: list[list[float]] | None = Field(None, description="If the model has them: one for each class.")
    decision_values: list[float] | list[list[float]] | None = Field(
        None, description="If asked for: one for each class, or with two classes one, positive for `classes[1]`."
    )
    warnings: Warnings


class Scores(BaseModel):
    model: Answerer
    scores: list[float] = Field(description="How strange each row is. Higher is stranger.")
    is_anomaly: list[bool] = Field(description="Whether each score is above the threshold.")
    p_values: list[float] | None = Field(
        None, description="If validated: the share of normal rows that are as strange."
    )
    decision_values: list[float] | None = Field(None, description="If asked for: LIBSVM's, positive inside.")
    warnings: Warnings


@router.post("/predict", response_model=Predictions, responses=files(NPZ), openapi_extra=TAKES_ROWS)
@allow("predict")
async def predict(request: Request, ref: Ref, options: Annotated[PredictOptions, Query()]) -> Response:
    """Predict a class or a number for each row. Rows are sent raw: the model encodes, imputes and scales them."""
    predictor, table = await model_and_rows(request, ref, options)
    question = (predictor.predict, options.decision_values, options.threshold)
    return await respond(predictor, question, table, partial(_reply, request, predictor))


@router.post("/score", response_model=Scores, responses=files(NPZ), openapi_extra=TAKES_ROWS)
@allow("predict")
async def score(request: Request, ref: Ref, options: Annotated[ScoreOptions, Query()]) -> Response:
    """Say how strange each row is to an anomaly model, and whether it is flagged."""
    predictor, table = await model_and_rows(request, ref, options)
    question = (predictor.score, options.decision_values, options.false_alarm_rate)
    return await respond(predictor, question, table, partial(_reply, request, predictor))


async def predictor_for(request: Request, ref: str) -> Predictor:
    """The model, noted on the request for its metrics and its log line."""
    predictor = request.scope["predictor"] = await services_of(request).registry.predictor(ref)
    return predictor


async def model_and_rows(request: Request, ref: str, options: tables.ReadOptions) -> tuple[Predictor, tables.Table]:
    services = services_of(request)
    predictor = await predictor_for(request, ref)
    if is_form(request):
        async with received_files(request, services.settings.max_predict_mb) as received:
            body = await run_in_threadpool(received["file"].read)
    else:
        body = await read_body(request, services.settings.max_predict_mb)
    small = len(body) <= SMALL_BODY and body.startswith((b"{", b"["))  # A short file may unpack to any size.
    return predictor, await run(small, tables.read_body, body, predictor.schema, options, services.limits)


def to_json(document: dict[str, Any]) -> bytes:
    # orjson writes packed arrays of plain types itself, and hands over the others.
    return orjson.dumps(document, np.ndarray.tolist, orjson.OPT_SERIALIZE_NUMPY)


def _reply(request: Request, predictor: Predictor, answer: Answer) -> Response:
    metrics.count_rows(predictor.name, answer)
    if NPZ.encode() not in request.scope["header_map"].get(b"accept", b""):
        document = {"model": predictor.ref, **answer.outputs, "warnings": answer.warnings}
        return Response(to_json(document), media_type="application/json")
    arrays: dict[str, Any] = {"model": predictor.ref, "warnings": orjson.dumps(answer.warnings).decode()}
    arrays |= {
        name: values.astype(str) if values.dtype == object else values for name, values in answer.outputs.items()
    }
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **arrays)
    return Response(archive.getbuffer(), media_type=NPZ)
