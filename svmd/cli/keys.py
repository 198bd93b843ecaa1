"""`svmd keys`."""

from operator import itemgetter
from typing import Annotated, Literal

import typer

from svmd.cli import options
from svmd.cli.options import Id, Json, Limit, connect
from svmd.cli.terminal import Columns, print_json, print_list, say, tell, when


def list_keys(limit: Limit = None, json: Json = False) -> None:
    """List the stored keys, newest first."""
    columns: Columns = {
        "id": itemgetter("id"),
        "name": itemgetter("name"),
        "role": itemgetter("role"),
        "made": lambda key: when(key.created_at),
        "revoked": lambda key: when(key.revoked_at),
    }
    print_list(connect().keys(), columns, limit, json, "There are no stored keys. Make one with `svmd keys create`.")


group = options.subject("keys", "List, create and revoke API keys.", list_keys)


@group.command()
def create(
    role: Annotated[Literal["predict", "train", "admin"], typer.Option(help="What the key may do.")],
    name: Annotated[str, typer.Option(metavar="TEXT", help="Whom or what the key is for.")] = "",
    json: Json = False,
) -> None:
    """Make a key, and print it once. From then on every request needs a key."""
    key = connect().create_key(role, name)
    if json:
        print_json(key)
    else:
        say(key.key)
        tell(f"Keep this {role} key now: it is never shown again. Its id is {key.id}.")


@group.command()
def revoke(id: Id) -> None:
    """Revoke a key."""
    connect().revoke_key(id)
    tell(f"Revoked {id}.")
