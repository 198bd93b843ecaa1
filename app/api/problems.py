"""Every failure leaves as an RFC 9457 problem document."""

import errno
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from app import errors
from solver.errors import SolverError

MEDIA_TYPE = "application/problem+json"
EXPECTED = (errors.ServiceError, SolverError, HTTPException, RequestValidationError, ClientDisconnect)

_STATUSES: dict[type[Exception], int] = {
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Invalid: 422,
    SolverError: 422,
    errors.Busy: 429,
    errors.Unavailable: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "2"}}
_MOST_FAULTS = 5


class Problem(BaseModel):
    """A failure, in the form of RFC 9457."""

    type: str = Field(description="Always `about:blank`: `code` tells failures apart.")
    title: str = Field(description="The name of the HTTP status.")
    status: int = Field(description="The HTTP status.")
    code: str = Field(description="A stable name for this kind of failure.")
    detail: str = Field(description="The cause and the remedy.")
    error: str | None = Field(None, description="Under `/v2` only: `detail` again, where that protocol looks for it.")


def problem(request: Request, error: Exception) -> Response:
    status, code, detail = _describe(request, error)
    request.scope["problem"] = code
    document = Problem(type="about:blank", title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    if request.scope["path"].startswith("/v2"):
        document.error = detail
    headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(status)
    return Response(document.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)


def invalid(faults: Sequence[Mapping[str, Any]], body: Any = None, within: tuple[str, ...] = ()) -> errors.Invalid:
    """Pydantic's list of faults as one error. `within` is put before each fault's location."""
    sentences = dict.fromkeys(_sentence((*within, *fault["loc"]), fault, body) for fault in faults[:_MOST_FAULTS])
    unknown = any(fault["type"] == "extra_forbidden" for fault in faults)
    return errors.Invalid("unknown_field" if unknown else "invalid_request", " ".join(sentences))


def _describe(request: Request, error: Exception) -> tuple[int, str, str]:
    match error:
        case RequestValidationError():
            return _describe(request, invalid(error.errors(), error.body))
        case errors.ServiceError() | SolverError():
            status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
            return status, error.code, error.detail
        case HTTPException(status_code=404 | 405):
            code = "unknown_route" if error.status_code == 404 else "method_not_allowed"
            return error.status_code, code, f"No route answers {request.method} {request.scope['path']}. See /docs."
        case HTTPException():
            return error.status_code, "bad_request", f"The request could not be read: {error.detail}"
        case ClientDisconnect():
            return 400, "incomplete_body", "The connection closed before the body ended. Send the request again."
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG):
            return 503, "disk_full", "The server's disk is full. Free some space, then send the request again."
    return 500, "internal_error", "The server failed. Its log has the cause, under this reply's X-Request-ID."


def _sentence(location: tuple[str | int, ...], fault: Mapping[str, Any], body: Any) -> str:
    source, *steps = location
    missing = fault["type"] == "missing"
    path = _as_typed(steps, body) + (steps[-1:] if missing else []) if source == "body" else steps[:1]
    kind = {"query": "query option", "path": "path part", "header": "header"}.get(str(source), "field")
    subject = f"The {kind} '{'.'.join(map(str, path))[:200]}'" if path else "The request"
    if fault["type"] == "extra_forbidden":
        return f"{subject} is unknown here. Remove it, or check its spelling against /docs."
    if missing:
        return f"{subject} is required." if path else "The request needs a JSON body. See /docs."
    return f"{subject} is not valid: {fault['msg'].removeprefix('Value error, ').rstrip('.')}."


def _as_typed(steps: Sequence[Any], body: Any) -> list[str | int]:
    """The steps that are in the body. The others are Pydantic's names for the arms of a union."""
    path = []
    for step in steps:
        if (isinstance(body, dict) and step in body) or (isinstance(body, list) and step in range(len(body))):
            path.append(step)
            body = body[step]
    return path
