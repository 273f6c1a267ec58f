"""The OpenAPI document and Swagger UI. All URLs are relative, so a proxy may add a prefix."""

from importlib.resources import files
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse

from sortline.transports.http.console.routes import create_security_headers
from sortline.transports.http.routing import PublicRouter, find_route_policy

SWAGGER_FILES = files("fastapi_swagger.resources")
# The generated curl command would show the API key on the screen.
HIDE_API_KEY_RULE = b"\n.swagger-ui:has(.btn.authorize.locked) .curl-command { display: none }"


def create_docs_router() -> APIRouter:
    """Return the public routes of /docs. Its files are under /console, which an ingress exposes."""
    router = PublicRouter(include_in_schema=False)
    page = bytes(
        get_swagger_ui_html(
            openapi_url="openapi.json",
            title="Sortline API",
            swagger_js_url="console/swagger/bundle.js",
            swagger_css_url="console/swagger/style.css",
            swagger_favicon_url="console/icon.svg",
            swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        ).body
    )
    headers = create_security_headers(
        page, "img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'"
    )

    @router.get("/docs")
    async def get_docs_page() -> Response:
        return Response(page, media_type="text/html", headers=headers)

    @router.get("/console/swagger/bundle.js")
    def get_swagger_script() -> Response:
        script = (SWAGGER_FILES / "swagger-ui-bundle.js").read_bytes()
        return Response(script, media_type="text/javascript")

    @router.get("/console/swagger/style.css")
    def get_swagger_stylesheet() -> Response:
        stylesheet = (SWAGGER_FILES / "swagger-ui.css").read_bytes()
        return Response(stylesheet + HIDE_API_KEY_RULE, media_type="text/css")

    @router.get("/openapi.json")
    async def get_openapi_document(request: Request) -> Response:
        document = request.app.openapi()
        _declare_api_keys(document, request.app)
        return JSONResponse(document)

    return router


def _declare_api_keys(document: dict[str, Any], app: FastAPI) -> None:
    """Add the security schemes, which FastAPI cannot infer from middleware."""
    schemes = document["components"]["securitySchemes"] = {
        "bearer": {"type": "http", "scheme": "bearer"},
        "apiKey": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
    }
    document["servers"] = [{"url": "."}]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            policy = find_route_policy(app, method.upper(), path)
            if not (policy and policy.is_public):
                # The empty requirement stands for a server without keys.
                operation["security"] = [*({name: []} for name in schemes), {}]
