"""The operations on webhook deliveries, with their authorization, independent of the transport."""

import re
from operator import attrgetter

from sortline.core.access import Principal, Scope
from sortline.core.errors import ErrorCode, SortlineError
from sortline.database.cursors import ID_PATTERN, parse_cursor, split_page
from sortline.database.deliveries import DeliveryRepository
from sortline.inspections.service import InspectionService
from sortline.schemas.webhooks import DeliveryPage, DeliveryQuery


class DeliveryService:
    """Lists and retries the deliveries in the database of `inspections`. A watcher sends them."""

    def __init__(self, inspections: InspectionService) -> None:
        self._repository = DeliveryRepository(inspections.database)

    async def list_deliveries(self, query: DeliveryQuery, principal: Principal) -> DeliveryPage:
        """Return one page of the deliveries that match `query`."""
        principal.require_scope(Scope.ADMIN)
        after = parse_cursor(query.cursor) if query.cursor else None
        deliveries = await self._repository.list_deliveries(query, principal, after)
        page, next_cursor = split_page(deliveries, query.limit, attrgetter("created_at", "id"))
        return DeliveryPage(deliveries=page, next_cursor=next_cursor)

    async def retry_delivery(self, delivery_id: str, principal: Principal) -> int:
        """Make a delivery in any state pending, and return the number that became pending.

        Raises:
            SortlineError: 404, or 409 if its receiver is in no watcher's file.
        """
        principal.require_scope(Scope.ADMIN)
        is_valid = re.fullmatch(ID_PATTERN, delivery_id)
        if not (
            is_valid and (delivery := await self._repository.get_delivery(delivery_id, principal))
        ):
            message = f"There is no delivery {delivery_id[:100]!r}."
            raise SortlineError(ErrorCode.UNKNOWN_DELIVERY, message, 404)
        if count := await self._repository.retry_delivery(delivery):
            return count
        message = f"No cameras file has a webhook with `name: {delivery.receiver}`, or its URL."
        raise SortlineError(ErrorCode.UNKNOWN_RECEIVER, message, 409)

    async def retry_failed(self, receiver: str | None, principal: Principal) -> int:
        """Make the failed deliveries to `receiver`, or to all, pending. Return their number."""
        principal.require_scope(Scope.ADMIN)
        return await self._repository.retry_failed(principal, receiver)
