"""Shapes that several subjects share."""

from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import quote

from fastapi import Path, Query
from pydantic import BaseModel, ConfigDict, Field

from app.errors import Notice
from app.store.versions import LARGEST_NUMBER

Item = TypeVar("Item")


def prefilled(value: object) -> dict[str, Any]:
    """The one form of a parameter's example that "Try it out" fills in."""
    return {str(value): {"value": value}}


Name = Annotated[
    str,
    Path(
        pattern=r"^[^ ./@\x00-\x1f\x7f][^/@\x00-\x1f\x7f]*$",
        max_length=128,
        description="The model's name: any text with no `/` or `@` that starts with neither a dot nor a space.",
        openapi_examples=prefilled("churn"),
    ),
]
Ref = Annotated[
    str,
    Path(
        description="`churn@3`, `churn@latest`, `churn@ALIAS`, or plain `churn`: the alias `production` where it "
        "exists, and otherwise the newest version.",
        openapi_examples=prefilled("churn"),
    ),
]
Warnings = Annotated[list[Notice], Field(description="What to know before relying on the result.")]
Answerer = Annotated[str, Field(description="The version that answered.", examples=["churn@3"])]
VersionNumber = Annotated[int, Field(ge=0, le=LARGEST_NUMBER, strict=True)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Reply(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Page(Reply, Generic[Item]):
    items: list[Item] = Field(description="The entries of this page.")
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page. Null on the last.")


class PageOptions(BaseModel):
    limit: int = Field(100, ge=1, le=1000, description="The most entries to return.")
    cursor: str | None = Field(None, description="The `next_cursor` of the page before.")


Paging = Annotated[PageOptions, Query()]


def files(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """OpenAPI for a reply that is a file."""
    return {200: {"content": {media_type: {} for media_type in media_types}}}


def attachment(filename: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(filename, safe='@')}"}
