"""The outermost layer: request id, guard, metrics and log for every request, and a short cut for predictions."""

import itertools
import re
import secrets
import time
import traceback
from collections.abc import Sequence
from functools import lru_cache
from http import HTTPMethod
from typing import Any
from urllib.parse import parse_qsl

from pydantic import ValidationError
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api import metrics, problems
from app.api.access import Guard
from app.api.logs import RequestLog
from app.api.routing import Route
from app.api.services import Services
from app.errors import TooLarge

_CALLERS_ID = re.compile(rb"[\w.:-]{1,64}")
_LONGEST_ADDRESS = 8192
_METHODS = frozenset(HTTPMethod.__members__)
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")


class Gateway:
    """FastAPI's middleware, router and dependencies cost several times what a one-row prediction does.

    So the endpoints of the `direct` routes are called from here. They are POST routes that take the request,
    their path's parts as text and at most one model of query options, and that return a finished response.
    """

    def __init__(self, app: ASGIApp, direct: Sequence[Route], services: Services, guard: Guard) -> None:
        self._app = app
        self._direct = direct
        self._services = services
        self._guard = guard
        self._log = RequestLog()
        self._id_prefix = secrets.token_hex(6).encode()
        self._serial = itertools.count(1)
        self._match = lru_cache(maxsize=1024)(self._match_direct)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            self._log.flush()
            return
        began, status = time.perf_counter(), 0
        scope["services"] = self._services
        scope["header_map"] = headers = dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if request_id is None or not _CALLERS_ID.fullmatch(request_id):
            request_id = b"%s-%d" % (self._id_prefix, next(self._serial))
        line = {"request_id": request_id.decode(), "method": scope["method"], "path": scope["path"][:256]}

        async def send_marked(message: Message) -> None:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id), _NO_SNIFFING]
            await send(message)

        try:
            scope["role"] = await self._guard.admit(scope["path"], headers)
            if len(scope["path"]) + len(scope["query_string"]) > _LONGEST_ADDRESS:
                raise TooLarge("address_too_long", f"The address is past {_LONGEST_ADDRESS} characters. Shorten it.")
            if scope["method"] == "POST" and (found := self._match(scope["path"], scope["query_string"])):
                route, arguments = found
                scope["route"] = route
                route.check_role(scope["role"])
                response = await route.endpoint(Request(scope, receive), **arguments)
                await response(scope, receive, send_marked)
            else:
                await self._app(scope, receive, send_marked)
        except Exception as error:
            if not isinstance(error, problems.EXPECTED):
                # An exception's message may quote a row, so only its type and place are logged.
                line |= {"error": type(error).__name__, "trace": "".join(traceback.format_tb(error.__traceback__))}
            if not status:
                await problems.problem(Request(scope), error)(scope, receive, send_marked)
        finally:
            self._record(scope, line, status, time.perf_counter() - began)

    def _match_direct(self, path: str, query_string: bytes) -> tuple[Route, dict[str, Any]] | None:
        for route in self._direct:
            if parts := route.path_regex.match(path):
                query = parse_qsl(query_string.decode("latin-1"), keep_blank_values=True)
                route.check_address(path, query)
                arguments = parts.groupdict()
                for field in route.dependant.query_params:
                    try:
                        arguments[field.name] = field.field_info.annotation(**dict(query))  # type: ignore[misc]
                    except ValidationError as error:
                        raise problems.invalid(error.errors(), within=("query",)) from None
                return route, arguments
        return None

    def _record(self, scope: Scope, line: dict[str, Any], status: int, seconds: float) -> None:
        # Labels come from fixed sets and from models that exist, so that callers cannot make new series.
        route, predictor = scope.get("route"), scope.get("predictor")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        metrics.count_request(method, route.path if route else "", predictor.name if predictor else "", status, seconds)
        line["status"] = status
        line["ms"] = int(seconds * 1e6) / 1000
        if predictor:
            line["model"] = predictor.ref
        if "problem" in scope:
            line["code"] = scope["problem"]
        self._log.write(line)
