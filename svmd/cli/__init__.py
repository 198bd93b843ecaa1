"""The `svmd` command."""

import typer

from svmd.cli.serve import serve

cli = typer.Typer(add_completion=False, no_args_is_help=True)
cli.command()(serve)


@cli.callback()
def about() -> None:
    """Train and serve support vector machines."""


def main() -> None:
    cli()
