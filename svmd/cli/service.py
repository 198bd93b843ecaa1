"""The commands that name no model: `status`, `example` and `--version`."""

from typing import Annotated

import typer

from svmd.cli.options import Json, connect, write
from svmd.cli.terminal import print_json, print_table, say


def status(json: Json = False) -> None:
    """Check that the server is ready."""
    client = connect()
    health = client.ready()
    if json:
        print_json(health)
    else:
        say(f"{client.url} is ready. Job workers: {health['workers']}. Jobs running: {health['running']}.")


def example(name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Left out: list them.")] = None) -> None:
    """Print a built-in example table as CSV. It needs no server."""
    from svmd.examples import EXAMPLES, csv_text

    if name is None:
        print_table(["name", "target", "about"], ([key, each.target, each.about] for key, each in EXAMPLES.items()))
    elif name in EXAMPLES:
        write([csv_text(name).encode()], None)
    else:
        raise typer.BadParameter(f"{name!r} is not one of {', '.join(EXAMPLES)}.", param_hint="NAME")


def print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"svmd {version('svmd')}")
        raise typer.Exit
