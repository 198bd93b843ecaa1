"""The work itself. Local workers and Dask workers both call `perform`."""

import time
import traceback
from functools import cache

from app.compilation import one_compiler
from app.errors import ServiceError, Unavailable
from app.exchange import native
from app.jobs import batch, promotion
from app.jobs.loading import load_model, load_table
from app.jobs.pool import Failure
from app.jobs.requests import BatchJob, EvaluateJob, TrainJob
from app.jobs.run import Assignment, watching
from app.learning.evaluate import evaluate
from app.learning.model import Model
from app.learning.progress import Spread, Watch
from app.learning.request import TrainRequest
from app.learning.train import train
from app.serving import predictor
from app.store import attempts, datasets, jobs, versions
from app.store.attempts import Superseded
from app.store.jobs import Job
from app.tables import read_file
from solver.errors import SolverError
from solver.warmup import warm_up_training

OUTAGE_PATIENCE = 30  # seconds that a trained model waits for the database to come back


@cache
def warm_up() -> None:
    """Load the kernels, and rehearse a tiny job so that the first real one imports nothing."""
    predictor.warm_up()
    with one_compiler("training"):
        warm_up_training()
        table = read_file(b"x,y\n0.5,a\n1.5,a\n2.5,b\n3.5,b\n").table
        native.dumps(train(table, TrainRequest(dataset="", target="y", validation="none")))


def perform(assignment: Assignment, spread: Spread | None = None) -> Failure | None:
    """Run one attempt. Success is written here, with the result; a failure is for the dispatcher to record."""
    try:
        with watching(assignment) as watch:
            job = jobs.get(assignment.db, assignment.attempt.job_id)
            if job.finished or job.attempt != assignment.attempt.number:
                raise Superseded  # while it waited in Dask's queue
            {"train": _train, "evaluate": _evaluate, "batch": _batch}[job.kind](assignment, job, watch, spread)
    except Superseded:
        pass
    except Unavailable as error:
        return Failure.interruption(error.detail)
    except (ServiceError, SolverError) as error:
        return Failure(error.code, error.detail)
    except MemoryError:
        return Failure("memory_limit", "The job needed more memory than there is. Use fewer rows or features.")
    except Exception:
        detail = "The job met a fault in the service. The server's log has the cause, under the job's id."
        return Failure("internal_error", detail, trace="\n" + traceback.format_exc())
    return None


def _train(assignment: Assignment, job: Job, watch: Watch, spread: Spread | None) -> None:
    db, request = assignment.db, TrainJob.model_validate(job.request)
    sha256 = datasets.get(db, request.dataset).sha256
    second = None if request.validation_dataset is None else load_table(db, request.validation_dataset)
    model = train(
        load_table(db, request.dataset), request.training, validation_table=second, watch=watch, spread=spread
    )
    verdict = promotion.judge(db, job.name, model, request.promote) if request.promote else None
    content, card = native.dumps(model), model.card.model_dump(mode="json")
    deadline = time.monotonic() + OUTAGE_PATIENCE
    while True:
        try:
            return attempts.succeed_with_model(db, assignment.attempt, job.name, content, card, sha256, verdict)
        except Unavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)
            watch(1)


def _evaluate(assignment: Assignment, job: Job, watch: Watch, spread: Spread | None) -> None:
    request = EvaluateJob.model_validate(job.request)
    evaluation = evaluate(_model(assignment, job), load_table(assignment.db, request.dataset), request.target)
    attempts.succeed(assignment.db, assignment.attempt, evaluation.model_dump(mode="json"))


def _batch(assignment: Assignment, job: Job, watch: Watch, spread: Spread | None) -> None:
    request = BatchJob.model_validate(job.request)
    blob_id = datasets.get(assignment.db, request.dataset).blob_id
    batch.run(batch.Scoring(assignment, blob_id, _model(assignment, job), request.keep), watch, spread)


def _model(assignment: Assignment, job: Job) -> Model:
    return load_model(assignment.db, versions.resolve(assignment.db, f"{job.name}@{job.version}"))
