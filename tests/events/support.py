"""Transitions, a watcher's backend, and a receiver that verifies webhooks. No camera is needed."""

import asyncio
import inspect
import threading
import uuid
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from standardwebhooks import Webhook

from sortline.core.access import ANONYMOUS
from sortline.events.backend import WatcherBackend
from sortline.events.receivers import WebhookReceiver
from sortline.events.service import EventService
from sortline.schemas.cameras import CameraDescription
from sortline.schemas.events import EventQuery, Observation
from sortline.schemas.transitions import EventClosing, EventContext, EventOpening
from tests.events.peers import SECRET
from tests.inspections.support import IMAGE_SIZE, encode_image

URL_TOKEN = "token-of-the-receiver"
START_TIME = datetime(2026, 5, 1, tzinfo=UTC)
BAG = {"box": (10, 10, 60, 60), "label": "bag", "score": 0.9}


def get_time(seconds):
    """Return the time that is `seconds` after `START_TIME`."""
    return START_TIME + timedelta(seconds=seconds)


def create_opening(seconds=0, camera="gate", rule_key="dumping", context=None, **observation):
    """Return the opening of an event with evidence, which starts at `get_time(seconds)`."""
    defaults = {
        "type": "dumping",
        "site": "east/1",
        "image": {"width": IMAGE_SIZE[0], "height": IMAGE_SIZE[1]},
        "boxes": [BAG],
        "started_at": get_time(seconds),
        "opened_at": get_time(seconds + 1),
    }
    return EventOpening(
        id=uuid.uuid7().hex,
        rule_key=rule_key,
        observation=Observation(camera=camera, **defaults | observation),
        context=context or EventContext(rule_state=b"\xff\0"),
        evidence=encode_image(),
    )


def create_closing(seconds, camera="gate", rule_key="dumping"):
    """Return the closing of an event at `get_time(seconds)`."""
    return EventClosing(camera=camera, rule_key=rule_key, ended_at=get_time(seconds))


def describe_camera(camera_id="gate", **fields):
    """Return a `CameraDescription`."""
    return CameraDescription(id=camera_id, interval_seconds=10, **{"site": "east/1"} | fields)


async def list_events(service, principal=ANONYMOUS, **filters):
    """Return the first page of events in the database of the `InspectionService`."""
    return (await EventService(service).list_events(EventQuery(**filters), principal)).events


async def poll_until(condition, timeout_seconds=30):
    """Await or call `condition` until its result is true, and return that."""
    async with asyncio.timeout(timeout_seconds):
        while True:
            result = condition()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            await asyncio.sleep(0.01)


@asynccontextmanager
async def run_backend(service, directory, *receivers, cameras=None, file_name="cameras.yaml"):
    """Yield a running `WatcherBackend` that has acquired `cameras`; by default only `gate`."""
    cameras = [describe_camera()] if cameras is None else cameras
    paths = directory / file_name, directory / "spool"
    backend = WatcherBackend(service.database, service.evidence, *paths)
    backend.configure(cameras, [receiver.entry for receiver in receivers])
    for camera in cameras:
        backend.acquire_camera(camera.id, ["dumping", "overflow"])
    task = asyncio.create_task(backend.run())
    try:
        yield backend
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        await backend.close()


class ReceivedMessage(NamedTuple):
    webhook_id: str
    type: str
    data: dict
    status: int


class ReceiverServer(ThreadingHTTPServer):
    """Records each request whose signature is valid, and responds with `status`.

    Attributes:
        gate: Responses wait while this event is clear.
        body_size: The length of each response's body.
    """

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), ReceiverHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook?token={URL_TOKEN}"
        self.entry = WebhookReceiver(url=self.url, secret=SECRET)
        self.status, self.body_size, self.messages, self.gate = 200, 0, [], threading.Event()
        self.gate.set()

    def list_accepted(self):
        """Return the type and the subject's ID of each message that got status 200."""
        return [(item.type, item.data["id"]) for item in self.messages if item.status == 200]

    def record_message(self, message):
        self.messages.append(message)


class ReceiverHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["content-length"])), self.server.status
        message = Webhook(SECRET).verify(body, dict(self.headers))
        self.server.record_message(
            ReceivedMessage(self.headers["webhook-id"], message["type"], message["data"], status)
        )
        self.server.gate.wait()
        with suppress(OSError):  # the sender may have timed out, or stopped reading
            self.send_response(status)
            self.send_header("location", "/redirected")
            self.send_header("content-length", str(self.server.body_size))
            self.end_headers()
            for _ in range(self.server.body_size // 2**16):
                self.wfile.write(bytes(2**16))

    def log_message(self, *arguments):
        pass


@contextmanager
def start_receiver():
    """Yield a running `ReceiverServer`."""
    with ReceiverServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.gate.set()
            server.shutdown()
