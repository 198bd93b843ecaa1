"""`svmd aliases`."""

from operator import itemgetter
from typing import TYPE_CHECKING, Annotated

import typer

from svmd.cli import options
from svmd.cli.options import Json, Limit, Name, connect
from svmd.cli.terminal import Columns, print_json, print_list, say, tell, when

if TYPE_CHECKING:
    from svmd.records import AliasMove

Alias = Annotated[str, typer.Argument(metavar="ALIAS", help="The alias, such as production.")]
Expected = Annotated[
    int | None, typer.Option(metavar="N", help="Refuse unless the alias is on this version now. 0 expects no alias.")
]


def list_aliases(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only this model's.")] = None,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """List the aliases."""
    client = connect()
    by_model = {name: client.aliases(name)} if name else {model.name: model.aliases for model in client.models()}
    found = (
        {"name": model, "alias": alias, "version": version}
        for model, aliases in by_model.items()
        for alias, version in aliases.items()
    )
    columns = {field: itemgetter(field) for field in ("name", "alias", "version")}
    print_list(found, columns, limit, json, "There are no aliases yet. Make one with `svmd aliases set`.")


group = options.subject("aliases", "List, move, roll back and delete aliases.", list_aliases)


@group.command("set")
def set_alias(
    name: Name,
    alias: Alias,
    version: Annotated[int, typer.Argument(metavar="VERSION", help="The version's number.")],
    expected_version: Expected = None,
    force: Annotated[bool, typer.Option("--force", help="Move even if that would break callers.")] = False,
    json: Json = False,
) -> None:
    """Point an alias at a version."""
    _print_move(connect().set_alias(name, alias, version, expected_version=expected_version, force=force), json)


@group.command()
def rollback(name: Name, alias: Alias, expected_version: Expected = None, json: Json = False) -> None:
    """Undo an alias's last move."""
    _print_move(connect().roll_back_alias(name, alias, expected_version=expected_version), json)


@group.command()
def history(name: Name, alias: Alias, limit: Limit = None, json: Json = False) -> None:
    """List an alias's moves, newest first."""
    columns: Columns = {
        "moved": lambda move: when(move.moved_at),
        "from": itemgetter("previous_version"),
        "to": itemgetter("version"),
    }
    print_list(connect().alias_history(name, alias), columns, limit, json, "It has never been set.")


@group.command()
def delete(name: Name, alias: Alias) -> None:
    """Delete an alias. Its version stays."""
    connect().delete_alias(name, alias)
    tell(f"Deleted {name}@{alias}.")


def _print_move(move: "AliasMove", json: bool) -> None:
    before = f", and was version {move.previous_version}" if move.previous_version else ""
    print_json(move) if json else say(f"{move.name}@{move.alias} is now version {move.version}{before}.")
