from datetime import datetime
from typing import Annotated

from fastapi import Path
from pydantic import ConfigDict, Field

from app.api.routing import allow, new_router
from app.api.schemas import Body, Name, Page, Paging, Reply, VersionNumber, prefilled
from app.api.services import Provided
from app.store import aliases, paging

router = new_router("aliases", "/v1/models/{name}/aliases")

Alias = Annotated[aliases.AliasName, Path(description="The alias.", openapi_examples=prefilled("production"))]


class Expectation(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    expected_version: VersionNumber | None = Field(
        None, description="Refuse with 409 unless the alias points to this version now. 0 expects no alias."
    )


class MoveRequest(Expectation):
    model_config = ConfigDict(json_schema_extra={"examples": [{"version": 1}]})

    version: VersionNumber = Field(description="The version to point to.")
    force: bool = Field(False, description="Move even to a version whose task or inputs would break callers.")


class Aliases(Reply):
    aliases: dict[str, int] = Field(description="The version that each alias points to.")


class Move(Reply):
    name: str = Field(description="The model.")
    alias: str = Field(description="The alias.")
    version: int | None = Field(description="Where it points after the move. Null if it was deleted.")
    previous_version: int | None = Field(description="Where it pointed before. Null if it was new.")
    moved_at: datetime = Field(description="When it moved.")


@router.get("")
@allow("predict")
def list_aliases(services: Provided, name: Name) -> Aliases:
    """A model's aliases."""
    return Aliases(aliases=aliases.of_model(services.db, name))


@router.put("/{alias}", response_model=Move)
@allow("train")
def move_alias(services: Provided, name: Name, alias: Alias, request: MoveRequest) -> aliases.Move:
    """Point an alias at a version, atomically. Every API process follows within a second."""
    return aliases.move(services.db, name, alias, request.version, request.expected_version, request.force)


@router.post("/{alias}/rollback", response_model=Move)
@allow("train")
def roll_back_alias(services: Provided, name: Name, alias: Alias, request: Expectation | None = None) -> aliases.Move:
    """Undo the alias's last move. That is itself a move, so a second call redoes it."""
    return aliases.roll_back(services.db, name, alias, request.expected_version if request else None)


@router.get("/{alias}/history", response_model=Page[Move])
@allow("predict")
def alias_history(services: Provided, name: Name, alias: Alias, options: Paging) -> paging.Page[aliases.Move]:
    """The alias's moves, newest first."""
    return aliases.history(services.db, name, alias, options.limit, options.cursor)


@router.delete("/{alias}", status_code=204)
@allow("train")
def delete_alias(services: Provided, name: Name, alias: Alias) -> None:
    """Delete an alias. Its version and its history stay."""
    aliases.delete(services.db, name, alias)
