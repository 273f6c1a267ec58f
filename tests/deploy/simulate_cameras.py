"""Simulated snapshot cameras and a webhook receiver, and the assertions on what watchers send them.

Runs inside an installation. The first argument names a function, and the others are its arguments.
Environment: URL and READ_KEY of the gateway, PHOTO, CAMERA_PASSWORD and WEBHOOK_SECRET.
"""

import base64
import io
import json
import os
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise, product
from pathlib import Path

import httpx2
from PIL import Image
from standardwebhooks import Webhook

CAMERA_IDS = [f"camera-{index:02}" for index in range(12)]
INTERVAL_SECONDS = 2
# Allows for two lookups of the peers and one interval, on a slow node.
MAX_SAMPLE_GAP_SECONDS = 15
STATE_DIRECTORY = Path("/tmp/cameras")
SAMPLES_PATH, WEBHOOKS_PATH = STATE_DIRECTORY / "samples", STATE_DIRECTORY / "webhooks"
# The ground is paved, because a uniform frame means a covered lens, and closes no event.
CLEAN_SCENE = Image.new("RGB", (640, 480), "#505050")
for left, top in product(range(0, 640, 80), range(0, 480, 80)):
    CLEAN_SCENE.paste("#6e6e6e", (left + 2, top + 2, left + 80, top + 80))
LITTER_SCENE = CLEAN_SCENE.copy()
LITTER_SCENE.paste(Image.open(os.environ["PHOTO"]).resize((400, 300)), (120, 90))


class RequestHandler(BaseHTTPRequestHandler):
    """GET returns a snapshot of the camera in the path, and POST receives a webhook."""

    def do_GET(self):
        credentials = base64.b64encode(f"viewer:{os.environ['CAMERA_PASSWORD']}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {credentials}":
            self.write_response(401, {"WWW-Authenticate": 'Basic realm="camera"'})
            return
        camera_id = self.path.removeprefix("/")
        scene = LITTER_SCENE if (STATE_DIRECTORY / camera_id).exists() else CLEAN_SCENE
        noise = Image.effect_noise(scene.size, 64).convert("RGB")  # Identical frames mean frozen.
        Image.blend(scene, noise, 0.05).save(buffer := io.BytesIO(), "JPEG", quality=90)
        append_record(SAMPLES_PATH, [time.time(), camera_id, self.client_address[0]])
        self.write_response(200, {"Content-Type": "image/jpeg"}, buffer.getvalue())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        message = Webhook(os.environ["WEBHOOK_SECRET"]).verify(body, dict(self.headers))
        append_record(WEBHOOKS_PATH, [self.headers["webhook-id"], message["type"], message["data"]])
        self.write_response(200, {})

    def write_response(self, status, headers, body=b""):
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # A watcher disconnects when it releases the camera.
            self.end_headers()
            self.wfile.write(body)


def append_record(path, record):
    with path.open("a") as file:
        file.write(json.dumps(record) + "\n")


def read_records(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]


def list_webhook_messages():
    """Return the (type, event) of each message. A retry has the same ID, and is counted once."""
    return list({message_id: rest for message_id, *rest in read_records(WEBHOOKS_PATH)}.values())


def wait_until(description, condition, timeout_seconds=180):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Timed out after {timeout_seconds} s while waiting for {description}")
        time.sleep(1)


def run_server(port):
    STATE_DIRECTORY.mkdir()
    SAMPLES_PATH.touch()
    WEBHOOKS_PATH.touch()
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("", int(port)), RequestHandler).serve_forever()


def print_cameras_file(address):
    rule = {"type": "detection", "model": "waste-detector", "labels": ["waste"], "for_seconds": 6}
    cameras = [
        {
            "id": camera_id,
            "site": f"district/{camera_id}",
            "url": f"http://viewer:${{CAMERA_PASSWORD}}@{address}/{camera_id}",
            "interval_seconds": INTERVAL_SECONDS,
            "rules": [rule],
        }
        for camera_id in CAMERA_IDS
    ]
    webhook = {"url": f"http://{address}/webhooks", "secret": "${WEBHOOK_SECRET}"}
    print(json.dumps({"webhooks": [webhook], "cameras": cameras}, indent=1))


def start_incidents(camera_count):
    """Put litter in the view of the first `camera_count` cameras."""
    for camera_id in CAMERA_IDS[: int(camera_count)]:
        (STATE_DIRECTORY / camera_id).touch()


def wait_for_watchers(watcher_count):
    """Wait until `watcher_count` watchers sample the cameras, and each camera has exactly one."""
    camera_counts = Counter()

    def check_assignment():
        start_time = time.time() - 3 * INTERVAL_SECONDS
        pairs = {tuple(pair) for at, *pair in read_records(SAMPLES_PATH) if at > start_time}
        camera_counts.clear()
        camera_counts.update(watcher_address for _, watcher_address in pairs)
        sampled_ids = sorted(camera_id for camera_id, _ in pairs)
        return sampled_ids == CAMERA_IDS and len(camera_counts) == int(watcher_count)

    wait_until(f"{watcher_count} watchers to divide the cameras", check_assignment)
    print("Cameras by watcher:", dict(camera_counts))


def wait_for_messages(message_type, expected_count):
    def check_count():
        return sum(kind == message_type for kind, _ in list_webhook_messages()) >= int(
            expected_count
        )

    wait_until(f"{expected_count} {message_type} messages", check_count)


def verify_incidents():
    """End each camera's incident, and assert that it was one event, sampled without a long gap."""
    wait_for_messages("event.opened", len(CAMERA_IDS))
    assert {message_type for message_type, _ in list_webhook_messages()} == {"event.opened"}
    for camera_id in CAMERA_IDS:
        (STATE_DIRECTORY / camera_id).unlink()
    wait_for_messages("event.closed", len(CAMERA_IDS))

    client = httpx2.Client(
        base_url=os.environ["URL"], headers={"X-API-Key": os.environ["READ_KEY"]}
    )
    events = client.get("/v1/events", params={"limit": 200}).raise_for_status().json()["events"]
    actual = sorted((event["camera"], event["type"], event["state"]) for event in events)
    assert actual == [(camera_id, "detection", "closed") for camera_id in CAMERA_IDS], actual
    message_types = defaultdict(list)
    for message_type, event in list_webhook_messages():
        message_types[event["id"]].append(message_type)
    expected_types = {event["id"]: ["event.opened", "event.closed"] for event in events}
    assert message_types == expected_types, message_types
    for event in events:
        client.get(event["image_url"]).raise_for_status()

    sample_times = defaultdict(list)
    for sample_time, camera_id, _ in read_records(SAMPLES_PATH):
        sample_times[camera_id].append(sample_time)
    max_gap_seconds = max(
        end - start
        for times in sample_times.values()
        for start, end in pairwise([*times, time.time()])
    )
    print(
        f"{len(CAMERA_IDS)} incidents, {len(events)} events, "
        f"{len(read_records(WEBHOOKS_PATH))} verified deliveries. "
        f"Longest time between a camera's samples: {max_gap_seconds:.1f} s"
    )
    assert max_gap_seconds < MAX_SAMPLE_GAP_SECONDS


globals()[sys.argv[1]](*sys.argv[2:])
