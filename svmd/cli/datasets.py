"""`svmd datasets`."""

from operator import itemgetter
from typing import Annotated

import typer

from svmd.cli import options, reports
from svmd.cli.options import Id, Json, Limit, Read, Rows, connect
from svmd.cli.terminal import Columns, print_json, print_list, tell, when
from svmd.errors import warn


def list_datasets(limit: Limit = None, json: Json = False) -> None:
    """List the datasets, newest first."""
    columns: Columns = {
        "id": itemgetter("id"),
        "name": itemgetter("name"),
        "rows": itemgetter("rows"),
        "columns": lambda dataset: len(dataset.columns),
        "uploaded": lambda dataset: when(dataset.created_at),
    }
    print_list(connect().datasets(), columns, limit, json, "There are no datasets yet. See `svmd datasets upload`.")


group = options.subject("datasets", "List, upload, show and delete datasets.", list_datasets)


@group.command()
def upload(
    file: Rows,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="A name to show. By default the file's.")] = None,
    read: Read = None,
    json: Json = False,
) -> None:
    """Store a file, and print its profile."""
    dataset = connect().upload(options.rows_in(file), name, read=options.reading(read))
    (print_json if json else reports.print_dataset)(dataset)


@group.command()
def show(id: Id, json: Json = False) -> None:
    """Print a dataset's profile."""
    dataset = connect().dataset(id)
    (print_json if json else reports.print_dataset)(dataset)
    warn(dataset["warnings"])


@group.command()
def delete(id: Id) -> None:
    """Delete a dataset. Its models stay."""
    connect().delete_dataset(id)
    tell(f"Deleted {id}.")
