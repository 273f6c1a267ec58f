"""A typed client for a Sortline server or gateway: `Client`, and `AsyncClient` for asyncio."""

import asyncio
import logging
import random
import ssl
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from itertools import count
from pathlib import Path
from typing import Any, Concatenate, Protocol, Self

import httpx2

from sortline.client import endpoints, events, inspections
from sortline.client.requests import ApiRequest
from sortline.core.errors import ErrorCode, SortlineError

__all__ = ["AsyncClient", "Client", "SortlineError"]

log = logging.getLogger(__name__)

type Failure = httpx2.Response | httpx2.RequestError

# After any of these, the server has not processed the request, so a retry is always safe.
RETRYABLE_STATUSES = (408, 429, 503)
CONNECT_ERRORS = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
MAX_RETRY_DELAY_SECONDS = 30


class _Page(Protocol):
    next_cursor: str | None


class _BaseClient(ABC):
    """The configuration, retry policy and error mapping that both clients share."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        key: str | None = None,
        *,
        timeout: float = 70,
        retries: int = 4,
        ca: str | Path | None = None,
    ) -> None:
        """Configure the client. It connects on the first request.

        Args:
            url: The server's base URL, which may end in a reverse proxy's path.
            key: The API key, if the server requires one.
            timeout: The timeout of each attempt, in seconds.
            retries: The maximum number of attempts after the first.
            ca: A PEM file of the certificates to trust instead of the system's.

        Raises:
            SortlineError: `url`, `key` or a proxy environment variable is invalid.
        """
        self.retries = retries
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            message = "The API key must be one line of printable ASCII characters."
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message)
        ssl_context = ssl.create_default_context(cafile=ca) if ca else True
        try:
            base_url = httpx2.URL(url if "://" in url else f"http://{url}")
            self._create_http_client(
                base_url=base_url,
                headers={"Authorization": f"Bearer {key}"} if key else {},
                timeout=httpx2.Timeout(timeout, connect=min(timeout, 10), pool=None),
                verify=ssl_context,
            )
        except (httpx2.InvalidURL, ValueError) as error:
            message = f"The server URL or a *_proxy environment variable is invalid: {error}."
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message) from None
        self.url = str(base_url.copy_with(userinfo=b"")).rstrip("/")

    @abstractmethod
    def _create_http_client(self, **settings: Any) -> None: ...

    def _get_retry_delay(self, request: ApiRequest[Any], failure: Failure, attempt: int) -> float:
        """Return the seconds until the next attempt, or raise if `request` must not be retried."""
        error, delay = self._create_error(failure), min(0.25 * 2**attempt, 8)
        if isinstance(failure, httpx2.Response):
            retry_after = failure.headers.get("retry-after", "")
            delay = max(delay, int(retry_after) if retry_after.isdecimal() else 0)
            # The proxy or the server may have lost its connection after a commit.
            is_outcome_unknown = error.status == 502 or error.code == ErrorCode.DATABASE_UNAVAILABLE
            is_rejected = error.status in RETRYABLE_STATUSES
            is_retryable = request.is_idempotent if is_outcome_unknown else is_rejected
        else:
            is_retryable = request.is_idempotent or isinstance(failure, CONNECT_ERRORS)
        if not is_retryable or attempt >= self.retries or delay > MAX_RETRY_DELAY_SECONDS:
            raise error
        log.debug("Retrying after: %s", error)
        return float(delay * random.uniform(1, 1.5))  # jitter desynchronizes clients' retries

    def _create_error(self, failure: Failure) -> SortlineError:
        if isinstance(failure, httpx2.RequestError):
            message = f"No response from {self.url}: {str(failure) or type(failure).__name__}"
            return SortlineError(ErrorCode.SERVER_UNREACHABLE, message, 503)
        try:
            body = failure.json()
            return SortlineError(body["code"], body["error"], failure.status_code)
        except ValueError, KeyError, TypeError:
            status = failure.status_code
            message = f"{self.url} returned HTTP {status} with a body not from Sortline."
            return SortlineError(ErrorCode.UNEXPECTED_ANSWER, message, status)

    def _parse_response[Result](
        self, request: ApiRequest[Result], response: httpx2.Response
    ) -> Result:
        try:
            return request.parse_body(response.content)
        except ValueError as error:
            raise self._create_error(response) from error


def _add_request_id(arguments: dict[str, Any]) -> dict[str, Any]:
    """Add the ID that all attempts share, so that the server's results log counts them once."""
    headers = {"X-Request-ID": uuid.uuid4().hex, **arguments.get("headers", {})}
    return arguments | {"headers": headers}


def _create_sync_method[**Params, Result](
    build_request: Callable[Params, ApiRequest[Result]],
) -> Callable[Concatenate[Client, Params], Result]:
    @wraps(build_request)
    def call_endpoint(self: Client, /, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        return self.send(build_request(*args, **kwargs))

    return call_endpoint


def _create_async_method[**Params, Result](
    build_request: Callable[Params, ApiRequest[Result]],
) -> Callable[Concatenate[AsyncClient, Params], Coroutine[Any, Any, Result]]:
    @wraps(build_request)
    async def call_endpoint(
        self: AsyncClient, /, *args: Params.args, **kwargs: Params.kwargs
    ) -> Result:
        return await self.send(build_request(*args, **kwargs))

    return call_endpoint


def _create_sync_iterator[**Params, Page: _Page, Record](
    build_request: Callable[Params, ApiRequest[Page]],
    get_records: Callable[[Page], list[Record]],
) -> Callable[Concatenate[Client, Params], Iterator[Record]]:
    def iterate_records(
        self: Client, /, *args: Params.args, **kwargs: Params.kwargs
    ) -> Iterator[Record]:
        """Yield the records of every page of the list. `limit` is the page size."""
        request: ApiRequest[Page] | None = build_request(*args, **kwargs)
        while request:
            page = self.send(request)
            yield from get_records(page)
            request = request.build_next_page_request(page.next_cursor)

    return iterate_records


def _create_async_iterator[**Params, Page: _Page, Record](
    build_request: Callable[Params, ApiRequest[Page]],
    get_records: Callable[[Page], list[Record]],
) -> Callable[Concatenate[AsyncClient, Params], AsyncIterator[Record]]:
    async def iterate_records(
        self: AsyncClient, /, *args: Params.args, **kwargs: Params.kwargs
    ) -> AsyncIterator[Record]:
        """Yield the records of every page of the list. `limit` is the page size."""
        request: ApiRequest[Page] | None = build_request(*args, **kwargs)
        while request:
            page = await self.send(request)
            for record in get_records(page):
                yield record
            request = request.build_next_page_request(page.next_cursor)

    return iterate_records


class Client(_BaseClient):
    """A thread-safe blocking client. A failed call raises `SortlineError` with the API's `code`."""

    sort = _create_sync_method(endpoints.sort_image)
    detect = _create_sync_method(endpoints.detect_objects)
    classify = _create_sync_method(endpoints.classify_image)
    regress = _create_sync_method(endpoints.predict_rows)
    feedback = _create_sync_method(endpoints.submit_feedback)
    models = _create_sync_method(endpoints.list_models)
    model = _create_sync_method(endpoints.get_model)
    cities = _create_sync_method(endpoints.list_cities)
    items = _create_sync_method(endpoints.find_items)
    create_inspection = _create_sync_method(inspections.create_inspection)
    list_inspections = _create_sync_method(inspections.list_inspections)
    iterate_inspections = _create_sync_iterator(
        inspections.list_inspections, lambda page: page.inspections
    )
    get_inspection = _create_sync_method(inspections.get_inspection)
    get_inspection_image = _create_sync_method(inspections.get_inspection_image)
    review_inspection = _create_sync_method(inspections.review_inspection)
    delete_inspection = _create_sync_method(inspections.delete_inspection)
    list_sites = _create_sync_method(inspections.list_sites)
    get_site_report = _create_sync_method(inspections.get_site_report)
    export_site_report = _create_sync_method(inspections.export_site_report)
    get_permissions = _create_sync_method(inspections.get_permissions)
    list_cameras = _create_sync_method(events.list_cameras)
    get_camera_frame = _create_sync_method(events.get_camera_frame)
    get_storage_identity = _create_sync_method(events.get_storage_identity)
    list_events = _create_sync_method(events.list_events)
    iterate_events = _create_sync_iterator(events.list_events, lambda page: page.events)
    get_event = _create_sync_method(events.get_event)
    get_event_image = _create_sync_method(events.get_event_image)
    update_event = _create_sync_method(events.update_event)
    delete_event = _create_sync_method(events.delete_event)
    list_deliveries = _create_sync_method(events.list_deliveries)
    iterate_deliveries = _create_sync_iterator(events.list_deliveries, lambda page: page.deliveries)
    retry_delivery = _create_sync_method(events.retry_delivery)
    retry_failed_deliveries = _create_sync_method(events.retry_failed_deliveries)

    def _create_http_client(self, **settings: Any) -> None:
        self._http = httpx2.Client(**settings)

    def send[Result](self, request: ApiRequest[Result]) -> Result:
        """Send `request`, with retries, and return its parsed response."""
        arguments = _add_request_id(request.arguments)
        for attempt in count():
            try:
                response = self._http.request(request.method, request.path, **arguments)
            except httpx2.RequestError as error:
                time.sleep(self._get_retry_delay(request, error, attempt))
                continue
            if response.is_success:
                break
            time.sleep(self._get_retry_delay(request, response, attempt))
        return self._parse_response(request, response)

    def close(self) -> None:
        """Close the pooled connections."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_BaseClient):
    """The asyncio client. It has the methods of `Client`, as coroutines."""

    sort = _create_async_method(endpoints.sort_image)
    detect = _create_async_method(endpoints.detect_objects)
    classify = _create_async_method(endpoints.classify_image)
    regress = _create_async_method(endpoints.predict_rows)
    feedback = _create_async_method(endpoints.submit_feedback)
    models = _create_async_method(endpoints.list_models)
    model = _create_async_method(endpoints.get_model)
    cities = _create_async_method(endpoints.list_cities)
    items = _create_async_method(endpoints.find_items)
    create_inspection = _create_async_method(inspections.create_inspection)
    list_inspections = _create_async_method(inspections.list_inspections)
    iterate_inspections = _create_async_iterator(
        inspections.list_inspections, lambda page: page.inspections
    )
    get_inspection = _create_async_method(inspections.get_inspection)
    get_inspection_image = _create_async_method(inspections.get_inspection_image)
    review_inspection = _create_async_method(inspections.review_inspection)
    delete_inspection = _create_async_method(inspections.delete_inspection)
    list_sites = _create_async_method(inspections.list_sites)
    get_site_report = _create_async_method(inspections.get_site_report)
    export_site_report = _create_async_method(inspections.export_site_report)
    get_permissions = _create_async_method(inspections.get_permissions)
    list_cameras = _create_async_method(events.list_cameras)
    get_camera_frame = _create_async_method(events.get_camera_frame)
    get_storage_identity = _create_async_method(events.get_storage_identity)
    list_events = _create_async_method(events.list_events)
    iterate_events = _create_async_iterator(events.list_events, lambda page: page.events)
    get_event = _create_async_method(events.get_event)
    get_event_image = _create_async_method(events.get_event_image)
    update_event = _create_async_method(events.update_event)
    delete_event = _create_async_method(events.delete_event)
    list_deliveries = _create_async_method(events.list_deliveries)
    iterate_deliveries = _create_async_iterator(
        events.list_deliveries, lambda page: page.deliveries
    )
    retry_delivery = _create_async_method(events.retry_delivery)
    retry_failed_deliveries = _create_async_method(events.retry_failed_deliveries)

    def _create_http_client(self, **settings: Any) -> None:
        self._http = httpx2.AsyncClient(**settings)

    async def send[Result](self, request: ApiRequest[Result]) -> Result:
        """Send `request`, with retries, and return its parsed response."""
        arguments = _add_request_id(request.arguments)
        for attempt in count():
            try:
                response = await self._http.request(request.method, request.path, **arguments)
            except httpx2.RequestError as error:
                await asyncio.sleep(self._get_retry_delay(request, error, attempt))
                continue
            if response.is_success:
                break
            await asyncio.sleep(self._get_retry_delay(request, response, attempt))
        return self._parse_response(request, response)

    async def close(self) -> None:
        """Close the pooled connections."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
