"""What a route declares about itself, and the dependencies that routes share.

A route requires an API key unless it is on a `PublicRouter`. It must declare `require_scope` or
`allow_any_key`; otherwise only a key with the `admin` scope can use it.
"""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.routing import APIRoute, iter_route_contexts

from sortline.core.access import Principal, Scope
from sortline.core.request_context import get_request_context
from sortline.dataplane.parameters import NoParameters, merge_parameters, parse_parameters
from sortline.dataplane.request_scope import OTHER_ROUTE


class PublicRoute(APIRoute):
    """A route that is exempt from authentication and rate limits."""


class PublicRouter(APIRouter):
    """A router whose routes need no API key."""

    def __init__(self, **options: Any) -> None:
        super().__init__(route_class=PublicRoute, **options)


class DirectRoute(APIRoute):
    """A route whose endpoint takes the request and string path parameters, and returns a response.

    It cannot have dependencies: it skips their resolution, a tenth of a small request's time.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        async def handle_request(request: Request) -> Response:
            response: Response = await self.endpoint(request=request, **request.path_params)
            return response

        return handle_request


class RoutePolicy(NamedTuple):
    """What the middleware needs to know about a route before the request body is read."""

    metric_label: str = OTHER_ROUTE
    is_public: bool = False
    scopes: tuple[Scope, ...] = (Scope.ADMIN,)  # the key must have one of them
    workload: str | None = None  # for load shedding


UNMATCHED_POLICY = RoutePolicy(scopes=tuple(Scope))  # the response is a 404 or 405 error


def set_metric_label[Endpoint: Callable[..., Any]](label: str) -> Callable[[Endpoint], Endpoint]:
    """Return a decorator that sets an endpoint's `route` label in metrics, logs and traces."""
    return _update_policy(metric_label=label)


def require_scope[Endpoint: Callable[..., Any]](*scopes: Scope) -> Callable[[Endpoint], Endpoint]:
    """Return a decorator that restricts an endpoint to keys with at least one of `scopes`."""
    return _update_policy(scopes=scopes)


def shed_load[Endpoint: Callable[..., Any]](workload: str) -> Callable[[Endpoint], Endpoint]:
    """Return a decorator that rejects requests, unread, while `workload` is overloaded.

    Args:
        workload: `SORT_WORKLOAD`, or a model's name as a path parameter, such as `{name}`.
    """
    return _update_policy(workload=workload)


def allow_any_key[Endpoint: Callable[..., Any]](endpoint: Endpoint) -> Endpoint:
    """Declare that `endpoint` neither runs a model nor accesses records, so any scope suffices."""
    return require_scope(*Scope)(endpoint)


def _update_policy[Endpoint: Callable[..., Any]](**fields: Any) -> Callable[[Endpoint], Endpoint]:
    def decorate_endpoint(endpoint: Endpoint) -> Endpoint:
        vars(endpoint).setdefault("policy_fields", {}).update(fields)
        return endpoint

    return decorate_endpoint


def find_route_policy(app: FastAPI, method: str, path: str) -> RoutePolicy | None:
    """Return the policy of the route that matches `method` and `path`, or None."""
    methods = {method, "GET"} if method == "HEAD" else {method}
    for route in iter_route_contexts(app.routes):
        if methods & (route.methods or methods) and (match := route.path_regex.match(path)):
            is_public = isinstance(route.original_route, PublicRoute)
            policy = RoutePolicy(
                is_public=is_public, **getattr(route.endpoint, "policy_fields", {})
            )
            return policy._replace(
                workload=policy.workload and policy.workload.format_map(match.groupdict())
            )
    return None


async def get_principal() -> Principal:
    """Return the authenticated client or, on a public route, a principal without access."""
    return get_request_context().principal


async def reject_query(request: Request) -> None:
    """Raise a 422 error if the request has a query parameter."""
    parse_parameters(NoParameters, request.query_params.multi_items())


async def reject_conflicting_query(request: Request) -> None:
    """Raise a 422 error if a query parameter has two values. `Query()` would use the last."""
    merge_parameters(request.query_params.multi_items())


CurrentPrincipal = Annotated[Principal, Depends(get_principal)]
NO_QUERY = Depends(reject_query)
UNAMBIGUOUS_QUERY = Depends(reject_conflicting_query)
