from dataclasses import asdict
from datetime import datetime
from typing import Annotated

from fastapi import Path
from pydantic import Field

from app.api.routing import new_router
from app.api.schemas import Body, Page, Paging, Reply, Warnings
from app.api.services import Provided
from app.errors import Notice
from app.store import keys, paging

router = new_router("keys", "/v1/keys")

_ROLES = "`predict` may use and list models, `train` may do all but manage keys, and `admin` may do all."
_NO_ADMIN = Notice("no_admin_key", "No admin key is in force. To manage keys again, restart with SVMD_API_KEY set.")


class KeyRequest(Body):
    name: str = Field("", max_length=128, description="Whom or what the key is for.", examples=["checkout"])
    role: keys.Role = Field(description=_ROLES)


class Key(Reply):
    id: str = Field(description="What to revoke the key by. It is no secret.")
    name: str = Field(description="Whom or what the key is for.")
    role: keys.Role = Field(description=_ROLES)
    created_at: datetime = Field(description="When it was made.")
    revoked_at: datetime | None = Field(description="When it was revoked, if it was.")


class NewKey(Key):
    key: str = Field(description="The secret. Only its hash is stored, so it is never shown again.")
    warnings: Warnings


@router.post("", status_code=201)
def create_key(services: Provided, request: KeyRequest) -> NewKey:
    """Make a key. Once one has been made, every request needs a key, on loopback too."""
    key, secret = keys.create(services.db, request.name, request.role)
    in_force = {key.role for key in keys.by_digest(services.db).values() if not key.revoked_at}
    locked_out = "admin" not in in_force and services.settings.api_key is None
    return NewKey(**asdict(key), key=secret, warnings=[_NO_ADMIN] if locked_out else [])


@router.get("", response_model=Page[Key])
def list_keys(services: Provided, options: Paging) -> paging.Page[keys.Key]:
    """The stored keys, newest first. The key in `SVMD_API_KEY` is not among them."""
    return keys.page(services.db, options.limit, options.cursor)


@router.delete("/{id}", status_code=204)
def revoke_key(services: Provided, id: Annotated[str, Path(description="The key's id.")]) -> None:
    """Revoke a key. Every API process refuses it within a second."""
    keys.revoke(services.db, id)
