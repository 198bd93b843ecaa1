"""`svmd serve`: the one place where the command line imports the service."""

from typing import Annotated

import typer


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="The number of API processes.")] = 1,
) -> None:
    """Run the service."""
    from app import main

    main.serve(host, port, workers)
