"""Measures one `sortline serve --cameras` process on simulated 1080p cameras.

Usage: python -m benchmarks.cameras snapshots | rtsp
"""

import base64
import json
import os
import statistics
import tempfile
import threading
import time
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
import typer
from PIL import Image, ImageDraw
from prometheus_client.parser import text_string_to_metric_families
from standardwebhooks import Webhook

from benchmarks.load import encode_get
from benchmarks.machine import describe_machine
from benchmarks.servers import SORTLINE_COMMAND, Server, find_free_port
from sortline.cameras.frame import encode_image
from sortline.inputs.sample_video import draw_station
from tests.rtsp import encode_video, start_rtsp_server
from tests.snapshot_server import PASSWORD, USER, SnapshotHandler, start_snapshot_server

SIZE, FPS, BITS_PER_SECOND = (1920, 1080), 25, 4_000_000
INTERVAL_SECONDS = 10
POSITION_COUNT = 6
CYCLE_SAMPLES, INCIDENT_SAMPLES = 40, 10  # each camera shows bags for 10 of every 40 samples
WEBHOOK_SECRET = "whsec_" + base64.b64encode(bytes(32)).decode()
CAMERA_FIELDS = {
    "interval_seconds": INTERVAL_SECONDS,
    "zones": {"kerb": [[0, 0.55], [1, 0.55], [1, 1], [0, 1]]},
    "masks": [[[0.7, 0], [1, 0], [1, 0.3], [0.7, 0.3]]],
    "rules": [
        {"type": "overflow"},
        {"type": "dumping", "zone": "kerb", "for_seconds": 20, "min_score": 0.25},
    ],
}

app = typer.Typer(add_completion=False)


def draw_scenes(has_bags: bool, position_count: int) -> Iterator[Image.Image]:
    """Yield frames with a fixed texture, in which a block moves along the wall."""
    texture = np.random.default_rng(0).normal(0, 5, (SIZE[1], SIZE[0], 1))
    pixels = np.asarray(draw_station(has_bags).resize(SIZE)) + texture
    scene = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    for index in range(position_count):
        left = 100 + 1100 * index / position_count
        ImageDraw.Draw(frame := scene.copy()).rectangle((left, 200, left + 60, 300), "#7a4a3a")
        yield frame


class WebhookHandler(BaseHTTPRequestHandler):
    """Verifies each webhook, and appends it with its arrival time to `server.messages`."""

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        message = Webhook(WEBHOOK_SECRET).verify(body, dict(self.headers))
        self.server.messages.append((time.time(), message))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *arguments: object) -> None:
        pass


class WatcherProcess:
    """A server with every shipped model, and the receiver of its webhooks."""

    def __init__(self, server: Server, cameras_path: Path, receiver: ThreadingHTTPServer) -> None:
        self.server, self.receiver, self._cameras_path = server, receiver, cameras_path

    def set_cameras(self, urls: Sequence[str]) -> None:
        """Replace the cameras file. Each camera's ID is its index."""
        receiver_url = f"http://127.0.0.1:{self.receiver.server_port}"
        cameras = [{"id": str(index), "url": url} | CAMERA_FIELDS for index, url in enumerate(urls)]
        webhooks = [{"url": receiver_url, "secret": WEBHOOK_SECRET}]
        self._cameras_path.write_text(json.dumps({"cameras": cameras, "webhooks": webhooks}))

    def measure_period(self, seconds: float) -> str:
        """Wait for `seconds`, and return a line about the samples and resources of that period."""
        initial_counters, initial_cpu_seconds = self._read_counters(), self.server.get_cpu_seconds()
        time.sleep(seconds)
        counters = self._read_counters() - initial_counters
        cores = (self.server.get_cpu_seconds() - initial_cpu_seconds) / seconds
        total_seconds, count = counters.pop("seconds_sum", 0), counters.pop("seconds_count", 1)
        return (
            f"samples {dict(counters)}, mean {1000 * total_seconds / count:.0f} ms each, "
            f"{cores:.2f} cores, RSS {self.server.get_resident_megabytes():.0f} MB "
            f"(peak {self.server.pop_peak_megabytes():.0f}), load average {os.getloadavg()[0]:.1f}"
        )

    def _read_counters(self) -> Counter[str]:
        """Return the sample counts by result, and `late`, `seconds_sum` and `seconds_count`."""
        counters = Counter[str]()
        for family in text_string_to_metric_families(self.server.fetch_path("/metrics").decode()):
            for name, labels, value, *_ in family.samples:
                if name.startswith("sortline_camera_sample") and "le" not in labels:
                    short_name = name.removesuffix("_total").split("_", 3)[-1]
                    counters[labels.get("result", short_name)] = (
                        value if name.endswith("_sum") else int(value)
                    )
        return counters


@contextmanager
def start_watcher(password: str) -> Generator[WatcherProcess]:
    """Yield a ready process without cameras, whose `${PASSWORD}` is `password`."""
    with (
        tempfile.TemporaryDirectory() as directory,
        ThreadingHTTPServer(("127.0.0.1", 0), WebhookHandler) as receiver,
    ):
        receiver.messages = []
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        (cameras_path := Path(directory, "cameras.yaml")).write_text("cameras: []")
        port = find_free_port()
        options = ["--port", port, "--grpc-port", port + 1, "--workers", 1]
        options += ["--cameras", cameras_path, "--spool", f"{directory}/spool"]
        options += ["--database", f"sqlite:///{directory}/sortline.db"]
        with Server([*SORTLINE_COMMAND, "serve", *options], port, {"PASSWORD": password}) as server:
            server.wait_until_ready(encode_get("/readyz"))
            print(describe_machine())
            yield WatcherProcess(server, cameras_path, receiver)
        receiver.shutdown()


@app.command("snapshots")
def measure_snapshots(camera_count: int = 200, minutes: int = 20) -> None:
    """Watch snapshot cameras with Digest authentication, whose scene changes at every sample."""
    jpegs = {
        has_bags: [
            encode_image(s, "JPEG", quality=80) for s in draw_scenes(has_bags, POSITION_COUNT)
        ]
        for has_bags in (False, True)
    }
    send_times: list[list[float]] = [[] for _ in range(camera_count)]

    def send_snapshot(camera_index: int, handler: SnapshotHandler) -> None:
        sample_index = len(send_times[camera_index])
        send_times[camera_index].append(time.time())
        has_bags = (sample_index + camera_index) % CYCLE_SAMPLES < INCIDENT_SAMPLES
        handler.send_body(jpegs[has_bags][sample_index % POSITION_COUNT])

    with start_snapshot_server() as cameras, start_watcher(PASSWORD) as watcher:
        for index in range(camera_count):
            cameras.responses[f"/hikvision/{index}"] = partial(send_snapshot, index)
        base_url = f"http://{USER}:${{PASSWORD}}@{cameras.address}"
        watcher.set_cameras([base_url + path for path in cameras.responses])
        print(f"{camera_count} cameras, {len(jpegs[True][0]) // 1000} kB for each snapshot")
        for minute in range(1, minutes + 1):
            print(f"minute {minute}: {watcher.measure_period(60)}", flush=True)
        gaps = np.concatenate([np.diff(times) for times in send_times])
        print(f"Between a camera's samples: median {np.median(gaps):.2f} s, max {gaps.max():.2f} s")
        _print_latencies(watcher.receiver.messages, send_times)


@app.command("rtsp")
def measure_streams(
    stream_counts: list[int], codec: str = "libx264", gop_seconds: int = 2, seconds: int = 30
) -> None:
    """Watch each number of streams from mediamtx in turn, each for `seconds` after a warm-up."""
    gop_size = FPS * gop_seconds
    with tempfile.TemporaryDirectory() as directory, start_rtsp_server("password") as rtsp_server:
        # Three GOPs differ at each sample, unless they add up to a divisor of the interval.
        scenes = draw_scenes(
            has_bags=False, position_count=gop_size * (3 if gop_seconds < 10 else 1)
        )
        rate = str(BITS_PER_SECOND)
        options = {"b": rate, "minrate": rate, "maxrate": rate, "bufsize": rate, "bf": "0"}
        path = encode_video(Path(directory, "a.mp4"), scenes, FPS, gop_size, codec, **options)
        url = f"rtsp://{USER}:${{PASSWORD}}@127.0.0.1:{rtsp_server.port}/camera"
        with rtsp_server.publish_video("camera", path), start_watcher("password") as watcher:
            for stream_count in stream_counts:
                watcher.set_cameras([url] * stream_count)
                time.sleep(INTERVAL_SECONDS + gop_seconds + 3)
                print(f"{stream_count} streams: {watcher.measure_period(seconds)}", flush=True)


def _print_latencies(
    messages: Sequence[tuple[float, dict[str, Any]]], send_times: Sequence[Sequence[float]]
) -> None:
    """Print the time from the request for a deciding frame to the arrival of its webhook."""
    latencies = defaultdict[str, list[float]](list)
    for arrival_time, message in messages:
        if message["type"] == "event.opened":
            times = send_times[int(message["data"]["camera"])]
            opened_time = datetime.fromisoformat(message["data"]["opened_at"]).timestamp()
            # The incidents that are in progress at the start all open within one interval.
            period = "in the first minute" if opened_time < times[0] + 60 else "later"
            latencies[period].append(arrival_time - times[bisect(times, opened_time) - 1])
    print(f"Webhooks: {dict(Counter((m['type'], m['data']['type']) for _, m in messages))}")
    for period, values in latencies.items():
        print(
            f"From frame to receiver, {len(values)} events {period}: "
            f"median {statistics.median(values):.2f} s, max {max(values):.2f} s"
        )


if __name__ == "__main__":
    app()
