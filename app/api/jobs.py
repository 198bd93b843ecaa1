"""The routes that start jobs, and those that follow them."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Annotated, Any, Literal

from fastapi import Body, Depends, Header, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import Field

from app.api import examples
from app.api.predictions import predictor_for
from app.api.routing import allow, new_router
from app.api.schemas import Name, Page, PageOptions, Ref, Reply, attachment, files, prefilled
from app.api.services import Provided, Services
from app.errors import Conflict, Invalid, Unavailable
from app.jobs import checks, download
from app.jobs.requests import BatchJob, EvaluateJob, JobRequest, TrainJob
from app.learning.plan import DryRun
from app.store import jobs, paging

router = new_router("jobs", "/v1")

JobId = Annotated[str, Path(description="The job's id.")]
Wait = Annotated[
    float | None,
    Query(
        ge=0,
        le=600,
        description="Hold the reply until the job ends, for at most these seconds.",
        openapi_examples=prefilled(60),
    ),
]
Result = Annotated[
    dict[str, Any] | None,
    Field(
        description="Once it has succeeded. Training: `model` and `promotion`. Evaluation: the `metrics`, their "
        "`baseline` and more. Batch: counts of `rows` and `errors`, and `warnings`."
    ),
]

_DOWNLOADS = {"csv": ("text/csv", download.as_csv), "parquet": ("application/vnd.apache.parquet", download.as_parquet)}
_ON_A_DATASET = Body(examples=[examples.ON_A_DATASET])


class JobError(Reply):
    code: str = Field(description="A stable name for this kind of failure.")
    detail: str = Field(description="The cause and the remedy.")


class Job(Reply):
    id: str = Field(description="What requests name the job by.")
    kind: jobs.Kind = Field(description="What it does.")
    state: jobs.State = Field(description="Where it stands.")
    progress: float = Field(description="The share that is done, from 0 to 1.")
    name: str = Field(description="The name of the model.")
    model: str | None = Field(description="The version that it uses, or has made.", examples=["churn@3"])
    error: JobError | None = Field(description="Why it failed.")
    result: Result
    attempt: int = Field(description="How many times it has been started.")
    created_at: datetime = Field(description="When it was queued.")
    started_at: datetime | None = Field(description="When it was last started.")
    finished_at: datetime | None = Field(description="When it ended.")


class JobFilter(PageOptions):
    state: jobs.State | None = Field(None, description="Only the jobs in this state.")
    name: str | None = Field(None, description="Only the jobs of the model of this name.")


@dataclass
class Launch:
    """What every route that starts a job takes, and does."""

    services: Provided
    request: Request
    response: Response
    wait: Wait = None
    idempotency_key: Annotated[
        str | None, Header(description="A repeat of the request under the same key returns the same job.")
    ] = None

    async def start(self, body: JobRequest, check: Callable[[], Awaitable[tuple[str, int | None]]]) -> jobs.Job:
        """`check` refuses what can be seen to be wrong, and returns the model's name and version."""
        idempotency = job = None
        if self.idempotency_key:
            sent = body.model_dump(mode="json", exclude_unset=True)
            idempotency = jobs.Idempotency.of(self.idempotency_key, self.request.scope["path"], sent)
            job = await run_in_threadpool(jobs.earlier, self.services.db, idempotency)
        if job is None:
            name, version = await check()
            job = await run_in_threadpool(self.services.dispatcher.submit, name, version, body, idempotency)
        if self.wait:
            with suppress(Unavailable):  # The job is stored, so the caller must learn its id.
                job = await self.services.dispatcher.wait(job.id, self.wait)
        self.response.status_code = 200 if self.wait and job.finished else 202
        self.response.headers["Location"] = f"/v1/jobs/{job.id}"
        return job

    async def start_on_version(self, ref: str, body: JobRequest, check: Callable[..., object]) -> jobs.Job:
        async def check_version() -> tuple[str, int]:
            predictor = await predictor_for(self.request, ref)
            await run_in_threadpool(check, self.services.db, predictor.model, body)
            return predictor.name, predictor.number

        return await self.start(body, check_version)


Launcher = Annotated[Launch, Depends()]
_STARTS_A_JOB: dict[str, Any] = {
    "response_description": "The job ended, in any way, within `wait`.",
    "responses": {202: {"model": Job, "description": "The job is stored. Follow it at `Location`."}},
}


@router.post("/models/{name}/train", response_model=Job | DryRun, **_STARTS_A_JOB)
@allow("train")
async def train(
    launch: Launcher,
    name: Name,
    body: Annotated[TrainJob, Body(openapi_examples=examples.TRAINING)],
    dry_run: Annotated[bool, Query(description="Start no job: answer with what training would do.")] = False,
) -> jobs.Job | DryRun:
    """Queue a job that makes the model's next version. What can be seen to be wrong beforehand is a 422."""
    db = launch.services.db
    if dry_run:
        return await run_in_threadpool(lambda: checks.check_train(db, name, body).report)

    async def check() -> tuple[str, None]:
        await run_in_threadpool(checks.check_train, db, name, body)
        return name, None

    return await launch.start(body, check)


@router.post("/models/{ref}/evaluate", response_model=Job, **_STARTS_A_JOB)
@allow("train")
async def evaluate(launch: Launcher, ref: Ref, body: Annotated[EvaluateJob, _ON_A_DATASET]) -> jobs.Job:
    """Queue a job that measures a version on a labelled dataset. Its result is the metrics."""
    return await launch.start_on_version(ref, body, checks.check_evaluate)


@router.post("/models/{ref}/batch", response_model=Job, **_STARTS_A_JOB)
@allow("train")
async def batch(launch: Launcher, ref: Ref, body: Annotated[BatchJob, _ON_A_DATASET]) -> jobs.Job:
    """Queue a job that scores every row of a dataset. Its result is a file, in input order."""
    return await launch.start_on_version(ref, body, checks.check_batch)


@router.get("/jobs", response_model=Page[Job])
@allow("train")
def list_jobs(services: Provided, options: Annotated[JobFilter, Query()]) -> paging.Page[jobs.Job]:
    """The jobs, newest first."""
    return jobs.page(services.db, options.limit, options.cursor, options.state, options.name)


@router.get("/jobs/{id}", response_model=Job)
@allow("train")
async def get_job(services: Provided, id: JobId, wait: Wait = None) -> jobs.Job:
    """A job's state and progress."""
    return await services.dispatcher.wait(id, wait or 0)


@router.post("/jobs/{id}/cancel", response_model=Job)
@allow("train")
def cancel_job(services: Provided, id: JobId) -> jobs.Job:
    """Stop a job. One that has already ended stays as it ended."""
    return services.dispatcher.cancel(id)


@router.get("/jobs/{id}/result", response_model=Result, responses=files(*(kind for kind, _ in _DOWNLOADS.values())))
@allow("train")
def job_result(
    services: Provided,
    id: JobId,
    format: Annotated[Literal["csv", "parquet"] | None, Query(description="For a batch job. Default `csv`.")] = None,
) -> Response | dict[str, Any] | None:
    """The rows of a batch job as a file, or another job's `result`."""
    job = jobs.get(services.db, id)
    if job.state != "succeeded":
        remedy = "Start it again" if job.finished else "Wait for it"
        raise Conflict("no_result", f"Job {id} has no result: its state is {job.state}. {remedy}.")
    if job.kind == "batch":
        return _download(services, job, format or "csv")
    if format:
        raise Invalid("no_effect", "Only a batch job's result has a format. Leave format out.")
    return job.result


@router.delete("/jobs/{id}", status_code=204)
@allow("train")
def delete_job(services: Provided, id: JobId) -> None:
    """Forget a job that has ended, and free the space of its result."""
    jobs.delete(services.db, id)


def _download(services: Services, job: jobs.Job, format: str) -> Response:
    media_type, write = _DOWNLOADS[format]
    pieces = write(services.db, job)
    first = next(pieces, b"")  # so that a failure at the start is still an error status
    return StreamingResponse(chain([first], pieces), headers=attachment(f"{job.model}.{format}"), media_type=media_type)
