"""Models in and out, as files."""

from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app import exchange
from app.api.bodies import declare_files, received_files
from app.api.models import Version, shown
from app.api.predictions import predictor_for
from app.api.routing import allow, new_router
from app.api.schemas import Name, Ref, attachment, files
from app.api.services import Provided
from app.exchange import native
from app.serving.predictor import run
from app.store import versions

router = new_router("exchange", "/v1/models")

_EXPORTS = {
    "svmd": ("svmd", "application/octet-stream"),
    "libsvm": ("model", "text/plain"),
    "libsvm-range": ("range", "text/plain"),
    "onnx": ("onnx", "application/octet-stream"),
}


@router.get("/{ref}/export", response_class=Response, responses=files(*(kind for _, kind in _EXPORTS.values())))
@allow("train")
async def export_version(
    request: Request,
    ref: Ref,
    format: Annotated[
        exchange.Format, Query(description="The native file, LIBSVM's model text, its svm-scale file, or ONNX.")
    ] = "svmd",
) -> Response:
    """A version as a file, checked to give the same decision values. What a format cannot express is refused."""
    predictor = await predictor_for(request, ref)
    content = await run(False, exchange.export_model, predictor.model, format)
    suffix, media_type = _EXPORTS[format]
    return Response(content, headers=attachment(f"{predictor.ref}.{suffix}"), media_type=media_type)


@router.post(
    "/{name}/import",
    status_code=201,
    response_model=Version,
    openapi_extra=declare_files(
        file="A native or LIBSVM model file.",
        range="A LIBSVM model's svm-scale file.",
        names="For a LIBSVM model: JSON whose `inputs` name its indices, and whose `classes` name its labels 0, 1, ...",
    ),
)
@allow("train")
async def import_version(request: Request, response: Response, services: Provided, name: Name) -> dict[str, Any]:
    """Store a model file as the model's next version."""
    async with received_files(request, services.settings.max_predict_mb, "range", "names") as received:

        def store() -> versions.Version:
            contents = {field: file.read() for field, file in received.items()}
            model = exchange.import_model(contents["file"], contents.get("range"), contents.get("names"))
            return versions.add(services.db, name, native.dumps(model), model.card.model_dump(mode="json"))

        version = await run_in_threadpool(store)
    response.headers["Location"] = f"/v1/models/{quote(version.ref, safe='@')}"
    return shown(version)
