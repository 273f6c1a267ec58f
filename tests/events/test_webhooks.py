import asyncio
import logging
from datetime import timedelta

import pytest
from prometheus_client import generate_latest
from pydantic import ValidationError

from sortline.core.access import ANONYMOUS
from sortline.database import deliveries, outbox
from sortline.database.events import EventRepository
from sortline.events.deliveries import DeliveryService
from sortline.events.receivers import WebhookReceiver
from sortline.schemas.inspections import ReviewRequest
from sortline.schemas.webhooks import DeliveryQuery
from tests.events.support import (
    SECRET,
    START_TIME,
    URL_TOKEN,
    create_closing,
    create_opening,
    get_time,
    poll_until,
    run_backend,
    start_receiver,
)
from tests.inspections.support import assert_error, list_files, record_items

SQLITE_ONLY = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
LONG_LEASE = timedelta(hours=1)


@pytest.fixture
def _short_backoff(monkeypatch):
    monkeypatch.setattr(outbox, "MIN_RETRY_DELAY", timedelta(seconds=0.02))
    monkeypatch.setattr(outbox, "MAX_RETRY_DELAY", timedelta(seconds=0.02))


async def list_deliveries(service, **filters):
    page = await DeliveryService(service).list_deliveries(DeliveryQuery(**filters), ANONYMOUS)
    return page.deliveries


async def enqueue_closed_event(service):
    """Return an outbox that holds both messages of one event, for the receiver `city`."""
    message_outbox = outbox.Outbox(service.database)
    await message_outbox.register_receivers(["city"], "origin", None)
    await EventRepository(service.database).open_event(create_opening(), ended_at=get_time(5))
    return message_outbox


@pytest.mark.usefixtures("_short_backoff")
async def test_retries_keep_id_and_order_and_expose_no_secret(service, tmp_path, receiver, caplog):
    caplog.set_level(logging.INFO)
    receiver.status = 307
    async with run_backend(service, tmp_path, receiver) as backend:
        await backend.submit_transition(opening := create_opening())
        await backend.submit_transition(create_closing(5))
        await poll_until(lambda: len(receiver.messages) >= 3)
        pending = await list_deliveries(service, state="pending")
        receiver.status = 200
        await poll_until(lambda: len(receiver.list_accepted()) == 2)
    *attempts, last_message = receiver.messages
    assert {(item.webhook_id, item.type) for item in attempts} == {(pending[1].id, "event.opened")}
    assert (last_message.type, last_message.data["state"]) == ("event.closed", "closed")
    assert attempts[0].data["image_url"] == f"/v1/events/{opening.id}/image"
    assert [delivery.last_error for delivery in pending] == [None, "HTTP 307"]
    outputs = [caplog.text.encode(), generate_latest(), repr(pending).encode()]
    outputs += [path.read_bytes() for path in list_files(tmp_path) if "-shm" not in path.name]
    for secret in URL_TOKEN, SECRET[6:]:
        assert not any(secret.encode() in output for output in outputs)


@SQLITE_ONLY
async def test_stalled_receiver_delays_no_other_and_large_response_is_not_read(
    service, tmp_path, receiver, monkeypatch
):
    monkeypatch.setattr("sortline.events.dispatcher.POLL_INTERVAL_SECONDS", 3600)
    monkeypatch.setattr("sortline.events.dispatcher.RESPONSE_BODY_TIMEOUT_SECONDS", 3600)
    receiver.body_size = 2**50
    with start_receiver() as stalled_receiver:
        stalled_receiver.gate.clear()
        async with run_backend(service, tmp_path, stalled_receiver, receiver) as backend:
            for index in range(10):
                await backend.submit_transition(create_opening(10 * index))
                await backend.submit_transition(create_closing(10 * index + 5))
            await poll_until(lambda: len(receiver.messages) == 20)
            assert {message.type for message in stalled_receiver.messages} == {"event.opened"}
            stalled_receiver.gate.set()


@SQLITE_ONLY
async def test_request_is_retried_after_timeout(service, tmp_path, receiver, monkeypatch):
    async def list_errors():
        return [item.last_error for item in await list_deliveries(service) if item.last_error]

    monkeypatch.setattr("sortline.events.dispatcher.REQUEST_TIMEOUT_SECONDS", 0.1)
    receiver.gate.clear()
    async with run_backend(service, tmp_path, receiver) as backend:
        await backend.submit_transition(create_opening())
        assert await poll_until(list_errors) == ["TimeoutError"]
        assert await list_deliveries(service, state="pending")


async def test_lease_excludes_other_watchers_and_later_messages_until_it_ends(service):
    message_outbox = await enqueue_closed_event(service)
    (expired,) = await message_outbox.lease_deliveries("city", 8, timedelta(0))
    leases = await asyncio.gather(
        *(message_outbox.lease_deliveries("city", 8, LONG_LEASE) for _ in range(4))
    )
    (current,) = [delivery for lease in leases for delivery in lease]
    assert current.id == expired.id
    await message_outbox.record_attempt(expired, None)
    assert await message_outbox.lease_deliveries("city", 8, LONG_LEASE) == []
    await message_outbox.record_attempt(current, None)
    (closing,) = await message_outbox.lease_deliveries("city", 8, LONG_LEASE)
    assert "event.closed" in closing.body


async def test_retry_of_failed_delivery_repeats_later_message_in_order(service, monkeypatch):
    monkeypatch.setattr(outbox, "RETRY_PERIOD", timedelta(0))
    message_outbox, api = await enqueue_closed_event(service), DeliveryService(service)

    async def attempt_next(error):
        (delivery,) = await message_outbox.lease_deliveries("city", 8, LONG_LEASE)
        await message_outbox.record_attempt(delivery, error)
        return delivery.id

    expected_ids = [await attempt_next("HTTP 500"), await attempt_next(None)]
    assert [item.id for item in await list_deliveries(service, state="failed")] == expected_ids[:1]
    assert await api.retry_failed("other", ANONYMOUS) == 0
    assert await api.retry_failed(None, ANONYMOUS) == 2
    assert [await attempt_next(None), await attempt_next(None)] == expected_ids
    assert await api.retry_delivery(expected_ids[1], ANONYMOUS) == 1

    await message_outbox.register_receivers([], "origin", None)
    assert [item.state for item in await list_deliveries(service)] == ["failed", "delivered"]
    with assert_error(409, "unknown_receiver"):
        await api.retry_delivery(expected_ids[1], ANONYMOUS)
    monkeypatch.setitem(deliveries.MAX_AGES, "delivered", timedelta(0))
    await service.prune_deliveries()
    assert [item.state for item in await list_deliveries(service)] == ["failed"]


async def test_backoff_is_shortened_when_receiver_recovers(service, monkeypatch):
    monkeypatch.setattr(outbox, "MIN_RETRY_DELAY", LONG_LEASE)
    monkeypatch.setattr(outbox, "MIN_EXPEDITED_DELAY", timedelta(0))
    message_outbox = await enqueue_closed_event(service)
    (delivery,) = await message_outbox.lease_deliveries("city", 8, LONG_LEASE)
    assert await message_outbox.record_attempt(delivery, "ConnectError") == "pending"
    assert await message_outbox.lease_deliveries("city", 8, LONG_LEASE) == []
    await message_outbox.expedite_deliveries("city")
    assert len(await message_outbox.lease_deliveries("city", 8, LONG_LEASE)) == 1


async def test_inspection_failed_is_enqueued_when_verdict_becomes_fail(service):
    await outbox.Outbox(service.database).register_receivers(["city"], "origin", None)
    failed, _ = await record_items(service, "pen", key="repeated")
    await record_items(service, "pen", key="repeated")
    passed, _ = await record_items(service, "bread")
    assert [item.subject_id for item in await list_deliveries(service)] == [failed.id]
    for _ in range(2):
        await service.review_inspection(
            passed.id, ReviewRequest(verdict="fail", note="!"), ANONYMOUS
        )
    await service.delete_inspection(failed.id, ANONYMOUS)
    actual = [(item.type, item.subject_id) for item in await list_deliveries(service)]
    assert actual == [("inspection.failed", passed.id)]


def test_retry_schedule_lasts_one_day_with_growing_delays():
    times = [START_TIME]
    while retry_at := outbox.schedule_retry(START_TIME, times[-1]):
        times.append(retry_at)
    assert timedelta(hours=24) <= times[-1] - START_TIME <= timedelta(hours=25)
    assert times[1] <= get_time(1) and 30 < len(times) < 50


@pytest.mark.parametrize(
    "fields",
    [
        {"url": f"ftp://city.example/{URL_TOKEN}"},
        {"url": f"https://city.example:{URL_TOKEN}/"},
        {"url": f"https:///{URL_TOKEN}"},
        {"secret": "whsec_c2hvcnQ="},
        {"secret": f"{URL_TOKEN} {URL_TOKEN}"},
    ],
)
def test_receiver_rejects_invalid_field_without_quoting_it(fields):
    with pytest.raises(ValidationError) as error:
        WebhookReceiver(**{"url": "https://city.example/", "secret": SECRET} | fields)
    assert URL_TOKEN not in str(error.value)
