"""Simulated cameras and a webhook receiver, as processes that the crash test can kill.

Usage: python -m tests.events.peers snapshot|rtsp|receiver PORT FILE

A camera shows the scene that FILE names: `clean`, `dirty`, `frozen` or `silent`. The receiver
appends each message with a valid signature to FILE.
"""

import io
import itertools
import json
import sys
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from PIL import Image
from standardwebhooks import Webhook

SECRET = "whsec_c29ydGxpbmUtdGVzdC13ZWJob29rLWtleQ=="
FRAME_SIZE, FRAMES_PER_SECOND = (320, 180), 4
BLOB_COLOUR, BLOB_BOX = (0, 220, 0), (120, 60, 200, 130)


def render_scene(scene):
    """Return a frame of a grey texture, with sensor noise unless `scene` is `frozen`."""
    texture = Image.fromarray(np.random.default_rng(0).integers(80, 180, (18, 32), np.uint8))
    pixels = np.asarray(texture.resize(FRAME_SIZE, Image.Resampling.BILINEAR))
    if scene != "frozen":
        pixels = pixels + np.random.default_rng().integers(0, 8, pixels.shape, np.uint8)
    image = Image.fromarray(pixels).convert("RGB")
    if scene == "dirty":
        image.paste(BLOB_COLOUR, BLOB_BOX)
    return image


def read_scene(path):
    """Return the scene in `path`. Blocks while it is `silent`."""
    while (scene := path.read_text()) == "silent":
        time.sleep(0.1)
    return scene


class PeerHandler(BaseHTTPRequestHandler):
    """Serves a snapshot for GET, and receives a webhook for POST."""

    def do_GET(self):
        render_scene(read_scene(self.server.file_path)).save(output := io.BytesIO(), "JPEG")
        self._send_body(output.getvalue())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        message = Webhook(SECRET).verify(body, dict(self.headers))
        message |= {"webhook_id": self.headers["webhook-id"], "received_at": time.time()}
        with self.server.file_path.open("ab", buffering=0) as file:
            file.write(json.dumps(message).encode() + b"\n")
        self._send_body(b"")

    def log_message(self, *arguments):
        pass

    def _send_body(self, body):
        with suppress(OSError):  # the client timed out or was killed
            self.send_response(200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)


def publish_stream(port, scene_path):
    """Publish H.264 to the RTSP server at `port`, and reconnect after a failure."""
    import av

    url = f"rtsp://127.0.0.1:{port}/camera"
    options = {"tune": "zerolatency", "qp": "20", "x264-params": "keyint=1"}
    while True:
        with (
            suppress(av.FFmpegError),
            av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as output,
        ):
            stream = output.add_stream("libx264", FRAMES_PER_SECOND, options)
            stream.width, stream.height = FRAME_SIZE
            for index in itertools.count():
                frame = av.VideoFrame.from_image(render_scene(read_scene(scene_path)))
                frame.pts = index
                output.mux(stream.encode(frame))
                time.sleep(1 / FRAMES_PER_SECOND)
        time.sleep(0.2)


def main():
    role, port, file_path = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    if role == "rtsp":
        publish_stream(port, file_path)
    with ThreadingHTTPServer(("127.0.0.1", port), PeerHandler) as server:
        server.file_path = file_path
        server.serve_forever()


if __name__ == "__main__":
    main()
