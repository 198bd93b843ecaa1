"""The fitted function, term by term."""

from typing import Any

from fastapi import Request, Response
from pydantic import BaseModel, Field

from app.api.predictions import predictor_for, to_json
from app.api.routing import allow, new_router
from app.api.schemas import Answerer, Ref
from app.learning.card import Label
from app.serving.predictor import Predictor, run

router = new_router("models", "/v1/models")


class SupportVectors(BaseModel):
    """An output is the sum of each coefficient times the kernel's value at its row, plus an intercept.

    Two classes have one output, positive for `classes[1]`. One-vs-rest has one for each class. One-vs-one has one for
    each pair, in the order (0, 1), (0, 2), ..., (1, 2), ..., positive for the first. A regressor's output is in the
    target's own units.
    """

    model: Answerer
    rows: list[int] | None = Field(
        description="Each support vector's row in the training dataset, counted from 0. Null for a LIBSVM import."
    )
    coefficients: list[list[float]] = Field(
        description="A list for each output, with an entry for each support vector. With `class_counts` the layout is "
        "LIBSVM's: one list fewer than classes, in which each vector has an entry for each other class."
    )
    intercepts: list[float] = Field(description="One for each output.")
    classes: list[Label] | None = Field(description="A classifier's labels.")
    class_counts: list[int] | None = Field(
        description="For one-vs-one with three or more classes: the vectors come class by class, this many of each."
    )
    margin_width: float | None = Field(description="The distance between the margins, in feature space.")
    features: list[str] | None = Field(description="The name of each weight's feature. Null for sparse features.")
    weights: list[list[float]] | None = Field(
        description="For a linear kernel: a list for each output, with a weight for each scaled feature."
    )
    unscaled_weights: list[list[float]] | None = Field(
        description="The weights of the values as uploaded, where every feature is a dense number that was only scaled."
    )
    unscaled_intercepts: list[float] | None = Field(description="The intercepts that go with `unscaled_weights`.")


@router.get("/{ref}/support-vectors", response_model=SupportVectors)
@allow("train")
async def support_vectors(request: Request, ref: Ref) -> Response:
    """The training rows that a version rests on, with their coefficients, and a linear model's weights."""
    predictor = await predictor_for(request, ref)
    return Response(await run(False, lambda: to_json(_terms(predictor))), media_type="application/json")


def _terms(predictor: Predictor) -> dict[str, Any]:
    model = predictor.model
    machine, pipeline, spread = model.machine, model.pipeline, model.target_scale.spread
    intercepts = model.target_scale.decode(machine.intercept)
    terms = dict.fromkeys(SupportVectors.model_fields) | {
        "model": predictor.ref,
        "rows": machine.support if model.card.fit.rows else None,
        "coefficients": machine.coef * spread,
        "intercepts": intercepts,
        "classes": model.card.classes,
        "class_counts": machine.class_counts,
        "margin_width": model.card.fit.margin_width,
    }
    if machine.weights is not None:
        terms["weights"] = weights = machine.weights * spread
        if not pipeline.is_sparse:
            terms["features"] = pipeline.feature_names
            if scaling := pipeline.affine():
                factor, offset = scaling
                terms |= {"unscaled_weights": weights * factor, "unscaled_intercepts": intercepts + weights @ offset}
    return terms
