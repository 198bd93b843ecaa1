"""The web page's static files, and the little that it must know before it has a key."""

from pathlib import Path

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from app.api.routing import new_router
from svmd.examples import EXAMPLES, csv_text

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob: data:; font-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_EXAMPLE_FILES = {Path("examples", f"{name}.csv"): name for name in EXAMPLES}


class PageFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        made = _made_on_request(Path(path), scope) if scope["method"] == "GET" else None
        response = made or await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def _made_on_request(path: Path, scope: Scope) -> Response | None:
    if path in _EXAMPLE_FILES:
        return Response(csv_text(_EXAMPLE_FILES[path]), media_type="text/csv")
    if path == Path("setup.json"):
        services = scope["services"]
        examples = [{"name": name, "about": each.about, "target": each.target} for name, each in EXAMPLES.items()]
        return JSONResponse(
            {"needs_key": bool(services.settings.api_key or services.registry.keys), "examples": examples}
        )
    return None


router = new_router("page")
static = PageFiles(directory=Path(__file__).with_name("web"))


@router.get("/", include_in_schema=False)
async def page(request: Request) -> Response:
    return await static.get_response("index.html", request.scope)
