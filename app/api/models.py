"""Models and their versions: listed, deleted, imported and exported."""

from datetime import datetime
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from app import exchange
from app.api.bodies import ReceivedFile, declare_files, received_files
from app.api.predictions import predictor_for
from app.api.routing import allow, new_router
from app.api.schemas import Name, Page, Paging, Ref, Reply, attachment, files
from app.api.services import Provided
from app.errors import Invalid
from app.exchange import native
from app.learning.card import Card
from app.learning.request import Task
from app.store import Database, paging, versions

router = new_router("models", "/v1/models")

_EXPORTS = {
    "svmd": ("svmd", "application/octet-stream"),
    "libsvm": ("model", "text/plain"),
    "libsvm-range": ("range", "text/plain"),
    "onnx": ("onnx", "application/octet-stream"),
}


class ModelSummary(Reply):
    name: str = Field(description="The model's name.")
    task: Task = Field(description="What its newest version does.")
    latest_version: int = Field(description="The number of its newest version.")
    versions: int = Field(description="How many versions it has.")
    aliases: dict[str, int] = Field(description="The version that each alias points to.")
    updated_at: datetime = Field(description="When its newest version was made.")


class VersionIdentity(Reply):
    name: str = Field(description="The model's name.")
    version: int = Field(description="The version's number, which is never used again.")
    ref: str = Field(description="What requests name this very version by.", examples=["churn@3"])
    created_at: datetime = Field(description="When it was made.")
    job_id: str | None = Field(description="The job that trained it. Null if it was imported.")
    dataset_sha256: str | None = Field(description="The SHA-256 of the file that it was trained on.")


class Version(Card, VersionIdentity):
    """A trained or imported model. It never changes."""


@router.get("", response_model=Page[ModelSummary])
@allow("predict")
def list_models(services: Provided, options: Paging) -> paging.Page[versions.ModelSummary]:
    """The models, by name."""
    return versions.page_of_models(services.db, options.limit, options.cursor)


@router.get("/{name}/versions", response_model=Page[Version])
@allow("predict")
def list_versions(services: Provided, name: Name, options: Paging) -> dict[str, Any]:
    """A model's versions, newest first."""
    page = versions.page(services.db, name, options.limit, options.cursor)
    return {"items": [_shown(version) for version in page.items], "next_cursor": page.next_cursor}


@router.get("/{ref}", response_model=Version)
@allow("predict")
def get_version(services: Provided, ref: Ref) -> dict[str, Any]:
    """What a version takes, how it was fitted and how well it did."""
    return _shown(versions.resolve(services.db, ref))


@router.delete("/{ref}", status_code=204)
@allow("train")
def delete_version(
    services: Provided,
    ref: Ref,
    all_versions: Annotated[bool, Query(description="With a plain name: delete every version.")] = False,
) -> None:
    """Delete `churn@3`, or `churn?all_versions=true`. A version that an alias points to cannot be deleted."""
    name, at, label = ref.partition("@")
    if all_versions and not at:
        versions.delete(services.db, name, None)
    elif label.isdecimal() and not all_versions:
        versions.delete(services.db, name, versions.resolve(services.db, ref).version)
    else:
        raise Invalid(
            "ambiguous_delete",
            f"Name one version by its number, as in {name}@3, or all of them, as in {name}?all_versions=true.",
        )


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
    content = await run_in_threadpool(exchange.export_model, predictor.model, format)
    suffix, media_type = _EXPORTS[format]
    return Response(content, headers=attachment(f"{predictor.ref}.{suffix}"), media_type=media_type)


@router.post(
    "/{name}/import",
    status_code=201,
    response_model=Version,
    openapi_extra=declare_files(file="A native or LIBSVM model file.", range="A LIBSVM model's svm-scale file."),
)
@allow("train")
async def import_version(request: Request, response: Response, services: Provided, name: Name) -> dict[str, Any]:
    """Store a model file as the model's next version."""
    async with received_files(request, services.settings.max_predict_mb, "range") as received:
        version = await run_in_threadpool(_import, services.db, name, received["file"], received.get("range"))
    response.headers["Location"] = f"/v1/models/{quote(version.ref, safe='@')}"
    return _shown(version)


def _import(db: Database, name: str, file: ReceivedFile, scaling: ReceivedFile | None) -> versions.Version:
    model = exchange.import_model(file.path.read_bytes(), scaling.path.read_bytes() if scaling else None)
    return versions.add(db, name, native.dumps(model), model.card.model_dump(mode="json"))


def _shown(version: versions.Version) -> dict[str, Any]:
    return version.card | {field: getattr(version, field) for field in VersionIdentity.model_fields}
