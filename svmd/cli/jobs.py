"""`svmd jobs`."""

from operator import itemgetter
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from svmd.cli import options
from svmd.cli.options import Id, Json, Limit, Output, connect
from svmd.cli.predict import ResultFormat, write_result
from svmd.cli.terminal import Columns, print_json, print_list, say, tell, when
from svmd.errors import SvmdError

if TYPE_CHECKING:
    from svmd import Job

_COLUMNS: Columns = {
    "id": itemgetter("id"),
    "kind": itemgetter("kind"),
    "model": lambda job: job.model or job.name,
    "state": lambda job: f"running {job.progress:.0%}" if job.state == "running" else job.state,
    "queued": lambda job: when(job.created_at),
}


def list_jobs(
    state: Annotated[
        Literal["queued", "running", "succeeded", "failed", "cancelled"] | None, typer.Option(help="Only those so.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Only those of this model.")] = None,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """List the jobs, newest first."""
    print_list(connect().jobs(state=state, name=model), _COLUMNS, limit, json, "There are no jobs to list.")


group = options.subject("jobs", "List, follow, cancel and delete jobs, and fetch their results.", list_jobs)


@group.command()
def show(id: Id, json: Json = False) -> None:
    """Print a job's state."""
    _print_job(connect().job(id), json)


@group.command()
def wait(id: Id, json: Json = False) -> None:
    """Wait for a job, and fail if it does. Ctrl-C leaves it running."""
    _print_job(connect().job(id).wait(), json)


@group.command()
def cancel(id: Id, json: Json = False) -> None:
    """Stop a job."""
    job = connect().job(id).cancel()
    if job.state != "cancelled":
        raise SvmdError("already_ended", f"Job {id} had already {job.state}.")
    _print_job(job, json)


@group.command()
def result(id: Id, format: ResultFormat = None, output: Output = None) -> None:
    """Print a batch job's rows, or another job's result as JSON."""
    write_result(connect().job(id), format, output)


@group.command()
def delete(id: Id) -> None:
    """Forget a job that has ended, and free its result's space."""
    connect().job(id).delete()
    tell(f"Deleted {id}.")


def _print_job(job: "Job", json: bool) -> None:
    if json:
        print_json(job)
        return
    print_list([job], _COLUMNS, None, False, "")
    if job.error:
        say(f"{job.error['detail']} ({job.error['code']})")
