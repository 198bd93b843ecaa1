"""The routes as one application, and its OpenAPI document."""

from functools import cache, partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from pydantic.json_schema import models_json_schema
from starlette.types import ASGIApp, Lifespan

from app.api import (
    aliases,
    datasets,
    exchange,
    explanations,
    health,
    inference,
    jobs,
    keys,
    models,
    page,
    plots,
    predictions,
    problems,
    reference,
    support_vectors,
)
from app.api.access import Guard
from app.api.gateway import Gateway
from app.api.routing import Route
from app.api.services import Services

_DIRECT = (predictions.router, inference.direct_router)
_ROUTERS = (
    datasets.router,
    jobs.router,
    predictions.router,
    models.router,
    support_vectors.router,
    explanations.router,
    plots.router,
    exchange.router,
    aliases.router,
    keys.router,
    inference.router,
    inference.direct_router,
    health.router,
    page.router,
    reference.router,
)
_DESCRIPTION = """
1. Upload a file to `POST /v1/datasets`, and note its `id`. The examples here fit [customers.csv](docs/customers.csv).
2. Send `{"dataset": "ID", "target": "Churn"}`, with that id, to `POST /v1/models/{name}/train?wait=60`.
3. Send raw rows to `POST /v1/models/{ref}/predict`.

Failures are RFC 9457 problem documents. If the server has keys, press **Authorize** first.
"""


def build(services: Services, host: str) -> ASGIApp:
    direct = [route for router in _DIRECT for route in router.routes if isinstance(route, Route)]
    return Gateway(routes(services.running), direct, services, Guard(services, host))


def routes(lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    """Every route. They work only behind the gateway, which says who is calling."""
    app = FastAPIOffline(
        title="svmd",
        version=version("svmd"),
        summary="Train and serve support vector machines.",
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        static_url="/docs/static",
        redirect_slashes=False,
        separate_input_output_schemas=False,
        lifespan=lifespan,
        exception_handlers=dict.fromkeys([*problems.EXPECTED, Exception], _answer_failure),
    )
    for router in _ROUTERS:
        app.include_router(router)
    app.mount("/static", page.static)
    app.openapi = cache(partial(_document, app))  # type: ignore[method-assign]
    return app


async def _answer_failure(request: Request, error: Exception) -> Response:
    return problems.problem(request, error)


def _document(app: FastAPI) -> dict[str, Any]:
    """With what FastAPI cannot see: the key, and the bodies that routes read or write themselves."""
    document = FastAPI.openapi(app)
    _, unseen = models_json_schema(
        [(problems.Problem, "validation"), (inference.InferRequest, "validation")],
        ref_template="#/components/schemas/{model}",
    )
    document["components"]["schemas"] |= unseen["$defs"]
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return document
