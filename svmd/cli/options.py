"""The arguments that several commands share, and what they stand for."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from svmd import files
from svmd.cli.terminal import tell

if TYPE_CHECKING:
    from svmd import Client

Name = Annotated[str, typer.Argument(metavar="NAME", help="The model's name.")]
Ref = Annotated[str, typer.Argument(metavar="REF", help="A model: churn, churn@3, churn@latest or churn@ALIAS.")]
Rows = Annotated[str, typer.Argument(metavar="FILE", help="A file in any dataset format, or - for standard input.")]
Source = Annotated[str, typer.Argument(metavar="FILE", help="A file, - for standard input, or a stored dataset's id.")]
Id = Annotated[str, typer.Argument(metavar="ID", help="The id, as the list shows it.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Limit = Annotated[int | None, typer.Option(min=0, metavar="N", help="List only the first N.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="PATH", help="The file to write, or - for standard output.")
]
Read = Annotated[
    list[str] | None,
    typer.Option(
        metavar="OPTION=VALUE",
        help="How to read the file, where its content leaves a doubt: format, header, separator, decimal, day_first, "
        "encoding, sheet or keep_case. Repeat it for several.",
    ),
]


def connect() -> "Client":
    from svmd import Client

    return Client()


def subject(name: str, about: str, listing: Callable[..., None]) -> typer.Typer:
    """A group of commands. With none of them named, it runs `list`."""
    group = typer.Typer(name=name, help=about)
    group.command("list")(listing)

    @group.callback(invoke_without_command=True)
    def list_by_default(context: typer.Context, limit: Limit = None, json: Json = False) -> None:
        if context.invoked_subcommand is None:
            listing(limit=limit, json=json)
        elif json or limit is not None:
            raise typer.BadParameter(f"Put the options after `{context.invoked_subcommand}`.")

    return group


def pairs(given: list[str] | None, option: str) -> dict[str, str]:
    """Split at the last `=` but one that ends the text, since a column's name or a separator may be `=` too."""
    found = {}
    for text in given or []:
        name, equals, value = text[:-1].rpartition("=")
        if not equals:
            raise typer.BadParameter(f"{text!r} is not of the form NAME=VALUE.", param_hint=option)
        found[name] = value + text[-1]
    return found


def reading(read: list[str] | None) -> dict[str, str]:
    return {name.replace("-", "_"): value for name, value in pairs(read, "--read").items()}


def rows_in(file: str) -> Path | bytes:
    return sys.stdin.buffer.read() if file == "-" else Path(file)


def data_in(client: "Client", file: str) -> Any:
    is_id = re.fullmatch("[0-9a-f]{24}", file) and not Path(file).exists()
    return client.dataset(file) if is_id else rows_in(file)


def write(pieces: Iterable[bytes], output: Path | None) -> None:
    if output is None or str(output) == "-":
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()
    else:
        tell(f"Wrote {files.save(pieces, output)}.")


@contextmanager
def telling_of_cancel() -> Iterator[None]:
    """On Ctrl-C the client cancels its job, and notes what became of it."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        tell(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", [])]))
        raise
