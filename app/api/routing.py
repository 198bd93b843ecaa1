"""The rules that every route keeps: a least role, no unknown option, and JSON whatever the Content-Type says."""

from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders

from app.api import access, problems
from app.api.bodies import decode_json, read_body
from app.api.services import services_of
from app.errors import Forbidden, Invalid
from app.store.keys import Role

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

_FAILURE = {"content": {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}}
_FAILURES = {
    "4XX": {"description": "The request was refused."} | _FAILURE,
    "503": {"description": "Something that the service needs is down."} | _FAILURE,
}
_roles: dict[Callable[..., Any], Role] = {}


def allow(role: Role) -> Callable[[Endpoint], Endpoint]:
    """Name the least role that may call a route. One that names none is for admins."""

    def mark(endpoint: Endpoint) -> Endpoint:
        _roles[endpoint] = role
        return endpoint

    return mark


def new_router(tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=Route, generate_unique_id_function=lambda route: route.name)


class Route(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.role = None if path in access.OPEN_PATHS else _roles.get(endpoint, "admin")
        options["responses"] = _FAILURES | (options["responses"] or {})
        if self.role:
            options["openapi_extra"] = {"security": [{"key": []}], "x-role": self.role} | (
                options["openapi_extra"] or {}
            )
        super().__init__(path, endpoint, **options)
        parameters = get_flat_params(self.dependant)
        in_path_or_header = {field.alias for field in self.dependant.path_params + self.dependant.header_params}
        self.options = [field.alias for field in parameters if field.alias not in in_path_or_header]

    def check_role(self, held: Role) -> None:
        if self.role and not access.permits(held, self.role):
            raise Forbidden("role_too_low", f"This route needs a key with the role {self.role}, and yours has {held}.")

    def check_address(self, path: str, query: Iterable[tuple[str, str]]) -> None:
        _refuse_nul("\0" in path)
        seen = set()
        for name, value in query:
            if name not in self.options:
                known = f"It takes {', '.join(self.options)}" if self.options else "It takes none"
                raise Invalid("unknown_option", f"This route has no query option {name[:200]!r}. {known}.")
            if name in seen:
                raise Invalid("repeated_option", f"The query option {name!r} is given twice. Give it once.")
            seen.add(name)
            _refuse_nul("\0" in value)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_by_the_rules(request: Request) -> Response:
            if self.role is None:
                return await handle(request)
            self.check_role(request.scope["role"])
            self.check_address(request.scope["path"], request.query_params.multi_items())
            response = await handle(await _JsonRequest.of(request) if self.body_field else request)
            # So that the caller's next prediction sees whatever this reply tells of.
            await services_of(request).registry.catch_up()
            return response

        return handle_by_the_rules


class _JsonRequest(Request):
    """A request whose body is read as strict JSON, although `curl -d` calls it a form."""

    content: bytes
    document: Any

    @classmethod
    async def of(cls, request: Request) -> "_JsonRequest":
        MutableHeaders(scope=request.scope)["content-type"] = "application/json"
        self = cls(request.scope, request.receive)
        self.content = await read_body(request, services_of(request).settings.max_request_mb)
        _refuse_nul(rb"\u0000" in self.content)
        self.document = decode_json(self.content) if self.content else None
        return self

    async def body(self) -> bytes:
        return self.content

    async def json(self) -> Any:
        return self.document


def _refuse_nul(found: bool) -> None:
    if found:
        raise Invalid("nul_character", "The request holds a NUL character, which no name or id has. Remove it.")
