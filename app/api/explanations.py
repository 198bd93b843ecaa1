"""Why a model answers as it does."""

from typing import Annotated
from weakref import WeakKeyDictionary

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from app import tables
from app.api import access
from app.api.predictions import TAKES_ROWS, model_and_rows, predictor_for, to_json
from app.api.routing import allow, new_router
from app.api.schemas import Answerer, Ref, Warnings
from app.learning.card import Label
from app.learning.explain import Explainer, Method, Output
from app.serving.predictor import Predictor, run

router = new_router("explanations", "/v1/models/{ref}")

_explainers: WeakKeyDictionary[Predictor, Explainer] = WeakKeyDictionary()

Explained = Annotated[
    Output,
    Field(
        description="What is explained. `decision_value`: of two classes, positive for `classes[1]`. `class_margin`: "
        "of more, the predicted class's mean decision value against the others. `prediction`: a regression's, in the "
        "target's units. `score`: an anomaly model's."
    ),
]


class ExplainOptions(tables.ReadOptions):
    support_vectors: int = Field(3, ge=0, le=20, description="How many influential support vectors to name a row.")


class Influence(BaseModel):
    row: int = Field(description="The support vector's row in the training data, counted from 0.")
    influence: float = Field(description="Its coefficient times its kernel value with this row.")


class Explanations(BaseModel):
    model: Answerer
    output: Explained
    method: Method = Field(description="`exact` for a linear model, and otherwise `sampled` Shapley values.")
    outputs: list[float] = Field(description="The explained number of each row.")
    base_values: list[float] = Field(description="For each row: that number for typical training rows.")
    contributions: list[dict[str, float]] = Field(
        description="For each row: each input's share. The shares and the base value add up to the output."
    )
    positions: list[dict[str, float]] | None = Field(
        None, description="Where the only input is a vector: its share, split over its positions."
    )
    predictions: list[Label] | None = Field(None, description="A classifier's labels.")
    toward: list[Label] | None = Field(None, description="For each row: the class that a positive share speaks for.")
    support_vectors: list[list[Influence]] | None = Field(
        None, description="For each row: the most influential, strongest first. Left out for a predict key."
    )
    warnings: Warnings


class Importances(BaseModel):
    model: Answerer
    output: Explained
    importance: dict[str, float] = Field(description="Each input's share of 1, largest first.")
    positions: dict[str, float] | None = Field(None, description="Where the only input is a vector: each position's.")


@router.post("/explain", response_model=Explanations, openapi_extra=TAKES_ROWS)
@allow("predict")
async def explain(request: Request, ref: Ref, options: Annotated[ExplainOptions, Query()]) -> Response:
    """Split each row's output into a share for every input."""
    predictor, table = await model_and_rows(request, ref, options)
    support_vectors = options.support_vectors if access.permits(request.scope["role"], "train") else 0

    def respond() -> Response:
        explainer = explainer_of(predictor)
        return _reply(predictor, method=explainer.method, **vars(explainer.explain(table, support_vectors)))

    return await run(False, respond)


@router.get("/importance", response_model=Importances)
@allow("predict")
async def get_importance(request: Request, ref: Ref) -> Response:
    """How much the model relies on each input: how far its output moves when that input is another row's."""
    predictor = await predictor_for(request, ref)
    return await run(False, lambda: _reply(predictor, **vars(explainer_of(predictor).importance)))


def explainer_of(predictor: Predictor) -> Explainer:
    """It lives as long as the model stays cached."""
    if predictor not in _explainers:
        _explainers[predictor] = Explainer(predictor.model)
    return _explainers[predictor]


def _reply(predictor: Predictor, **fields: object) -> Response:
    document = {"model": predictor.ref, "output": explainer_of(predictor).outputs.name}
    given = {name: value for name, value in fields.items() if value is not None}
    return Response(to_json(document | given), media_type="application/json")
