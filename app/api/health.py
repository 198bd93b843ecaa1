"""What orchestrators and monitors ask."""

from fastapi import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, Field

from app.api import metrics
from app.api.routing import allow, new_router
from app.api.schemas import files
from app.api.services import Provided
from app.errors import Unavailable
from app.store import jobs

router = new_router("health")


class Live(BaseModel):
    live: bool = Field(description="Always true.")


class Ready(BaseModel):
    ready: bool = Field(description="True: a server that is not ready answers 503, and says why.")
    workers: int = Field(description="The job workers that this API process can use.")
    running: int = Field(description="The jobs that this API process is running.")


@router.get("/v2/health/live", name="inference_live")
@router.get("/health/live")
async def live() -> Live:
    """Whether the process answers at all."""
    return Live(live=True)


@router.get("/v2/health/ready", name="inference_ready")
@router.get("/health/ready")
def ready(services: Provided) -> Ready:
    """Whether the kernels are loaded, the database answers and a job could start."""
    if not services.registry.warm.is_set():
        raise Unavailable("starting", "The kernels are still loading. Try again shortly.")
    services.db.revision()
    health = services.dispatcher.health()
    if not health.ready:
        raise Unavailable("no_workers", "No job worker is ready, though predictions work. Try again shortly.")
    return Ready(ready=True, workers=health.workers, running=health.running)


@router.get("/metrics", response_class=Response, responses=files("text/plain"))
@allow("predict")
def prometheus_metrics(services: Provided) -> Response:
    """Prometheus metrics, summed over this server's API processes."""
    try:
        job_counts = jobs.counts(services.db)
    except Unavailable:
        job_counts = None
    return Response(metrics.exposition(job_counts), media_type=CONTENT_TYPE_PLAIN_0_0_4)
