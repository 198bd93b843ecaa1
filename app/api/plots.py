"""Pictures of a model. They show training rows, so a predict key gets none."""

from typing import Annotated

from fastapi import Path, Query, Request, Response
from pydantic import BaseModel, Field

from app.api.explanations import explainer_of
from app.api.predictions import predictor_for
from app.api.routing import allow, new_router
from app.api.schemas import Answerer, Ref, files, prefilled
from app.learning import plots
from app.serving.predictor import run

router = new_router("plots", "/v1/models/{ref}/plots")

_MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml"}
_NO_SCRIPTS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}


class PlotList(BaseModel):
    model: Answerer
    kinds: list[plots.Kind] = Field(description="The plots that this version has.")
    columns: list[str] = Field(description="What `x` and `y` can name.")


@router.get("")
@allow("train")
async def list_plots(request: Request, ref: Ref) -> PlotList:
    """Which plots a version has."""
    predictor = await predictor_for(request, ref)
    model = predictor.model
    return PlotList(model=predictor.ref, kinds=plots.kinds_of(model), columns=list(plots.numbers_of(model)))


@router.get("/{kind}", response_class=Response, responses=files(*_MEDIA_TYPES.values()))
@allow("train")
async def get_plot(
    request: Request,
    ref: Ref,
    kind: Annotated[plots.Kind, Path(description="What to draw.", openapi_examples=prefilled("boundary"))],
    options: Annotated[plots.PlotOptions, Query()],
) -> Response:
    """A plot in the columns' own units."""
    predictor = await predictor_for(request, ref)
    content = await run(False, lambda: plots.render(explainer_of(predictor), predictor.ref, kind, options))
    return Response(content, headers=_NO_SCRIPTS, media_type=_MEDIA_TYPES[options.format])
