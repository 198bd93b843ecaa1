"""Models and their versions: listed, described and deleted."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Query
from pydantic import Field

from app.api.routing import allow, new_router
from app.api.schemas import Name, Page, Paging, Ref, Reply
from app.api.services import Provided
from app.errors import Invalid
from app.learning.card import Card
from app.learning.request import Task
from app.store import paging, versions

router = new_router("models", "/v1/models")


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
    return {"items": [shown(version) for version in page.items], "next_cursor": page.next_cursor}


@router.get("/{ref}", response_model=Version)
@allow("predict")
def get_version(services: Provided, ref: Ref) -> dict[str, Any]:
    """What a version takes, how it was fitted and how well it did."""
    return shown(versions.resolve(services.db, ref))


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


def shown(version: versions.Version) -> dict[str, Any]:
    return version.card | {field: getattr(version, field) for field in VersionIdentity.model_fields}
