"""The OpenAPI page. Its addresses are relative and its own, so that it works offline."""

from fastapi import Response
from fastapi.openapi.docs import get_swagger_ui_html

from app.api import examples
from app.api.routing import new_router
from app.api.schemas import attachment

router = new_router("reference")


@router.get("/docs", include_in_schema=False)
async def reference_page() -> Response:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="svmd API",
        swagger_js_url="docs/static/swagger-ui-bundle.js",
        swagger_css_url="docs/static/swagger-ui.css",
        swagger_favicon_url="docs/static/favicon.png",
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
    )


@router.get("/docs/customers.csv", include_in_schema=False)
async def example_table() -> Response:
    return Response(examples.CSV, headers=attachment("customers.csv"), media_type="text/csv")
