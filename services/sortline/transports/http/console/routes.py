"""The console's static files. All URLs are relative, so a proxy may add a prefix."""

import base64
import hashlib
import re
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response

from sortline.transports.http.routing import PublicRouter

STATIC_DIRECTORY = Path(__file__).with_name("static")
# On some Windows systems `mimetypes` maps .js to text/plain, which browsers refuse to execute.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".jpg": "image/jpeg",
    ".webmanifest": "application/manifest+json",
}


def create_console_router() -> APIRouter:
    """Return the public routes of the console's page and files."""
    router = PublicRouter(include_in_schema=False)
    files = {
        path.relative_to(STATIC_DIRECTORY).as_posix(): path.read_bytes()
        for path in STATIC_DIRECTORY.rglob("*")
        if path.suffix in MEDIA_TYPES
    }
    common_headers = create_security_headers(files["index.html"], "img-src 'self' blob:")
    common_headers["Service-Worker-Allowed"] = "../"  # the page is above the worker's directory

    @router.get("/console/{name:path}")
    async def get_static_file(name: str, request: Request) -> Response:
        if name not in files:
            raise HTTPException(404)
        etag = f'"{hashlib.sha256(files[name]).hexdigest()[:32]}"'
        headers = common_headers | {"ETag": etag}
        if etag in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        return Response(files[name], media_type=MEDIA_TYPES[Path(name).suffix], headers=headers)

    @router.get("/")
    async def get_console_page(request: Request) -> Response:
        return await get_static_file("index.html", request)

    return router


def create_security_headers(page: bytes, extra_directives: str) -> dict[str, str]:
    """Return headers that allow only same-origin resources and the one inline script of `page`."""
    (script,) = re.findall(rb"<script>(.*?)</script>", page, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script).digest()).decode()
    return {
        "Content-Security-Policy": f"default-src 'self'; script-src 'self' 'sha256-{digest}'; "
        f"{extra_directives}; base-uri 'none'; frame-ancestors 'self'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",
    }
