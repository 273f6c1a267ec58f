"""The ASGI middleware that passes every HTTP request through the data plane."""

from functools import lru_cache, partial

from fastapi import FastAPI
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from sortline.core.errors import SortlineError
from sortline.dataplane.service import DataPlane
from sortline.transports.http.browser_policy import BrowserPolicy, is_preflight
from sortline.transports.http.errors import create_error_response
from sortline.transports.http.exchange import HttpExchange
from sortline.transports.http.routing import UNMATCHED_POLICY, find_route_policy


class RequestMiddleware:
    """Applies the browser policy, admission, the timeout and the error format to every route.

    Admission is not a dependency, because FastAPI reads a body before it resolves dependencies.
    """

    def __init__(
        self, app: ASGIApp, api: FastAPI, data_plane: DataPlane, browser_policy: BrowserPolicy
    ) -> None:
        self._app, self._data_plane, self._browser_policy = app, data_plane, browser_policy
        self._find_route_policy = lru_cache(256)(partial(find_route_policy, api))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope["method"], scope["path"]
        headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
        matched_policy = self._find_route_policy(method, path)
        policy = matched_policy or UNMATCHED_POLICY
        request = self._data_plane.open_request("http", policy.metric_label, headers)
        cors_headers = self._browser_policy.get_response_headers(method, headers)
        exchange = HttpExchange(request, receive, send, cors_headers)
        try:
            async with request:
                self._browser_policy.check_request(method, headers)
                handler = self._app
                if is_preflight(method, headers):  # browsers send no credentials with it
                    handler = Response()
                elif not matched_policy and self._find_route_policy(method, path.rstrip("/")):
                    handler = _redirect_without_trailing_slash(scope)
                elif not policy.is_public:
                    await self._data_plane.admit_request(request, policy.scopes)
                    if policy.workload:
                        self._data_plane.check_capacity(policy.workload)
                await handler(scope, exchange.receive, exchange.send)
        except SortlineError as error:
            if not exchange.has_response_started:
                response = create_error_response(error, request.context.id)
                await response(scope, receive, exchange.send)


def _redirect_without_trailing_slash(scope: Scope) -> Response:
    """The location is relative, so it is also valid behind a proxy that terminates TLS."""
    location = scope["path"].rstrip("/")
    query = scope["query_string"].decode()
    return RedirectResponse(f"{location}?{query}" if query else location)
