"""Simulated conveyor belts, as video files and as an RTSP camera."""

import re
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count

import av
import numpy as np
from PIL import Image

WIDTH, HEIGHT = 640, 360
SDP = (
    "v=0\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:v\r\n"
)


def generate_belt_frames(items, speed, spacing, fps, side=150, colour=(150, 152, 148), seed=0):
    """Yield frames in which the images `items` move left to right at `speed` pixels per second."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(0, 4, (HEIGHT, WIDTH, 1))
    background, sprites = (np.array(colour) + noise).clip(0, 255).astype(np.uint8), []
    for index, item in enumerate(items):
        sprite = item.convert("RGBA").rotate(rng.uniform(-40, 40), Image.BICUBIC, expand=True)
        sprite = sprite.crop(sprite.getbbox())
        sprite.thumbnail((side, side))
        y = rng.integers(15, HEIGHT - 15 - sprite.height)
        sprites.append((sprite, -side - spacing * index, int(y)))
    for offset in range(0, WIDTH - sprites[-1][1], round(speed / fps)):
        frame = Image.fromarray(np.roll(background, offset, 1))
        for sprite, x, y in sprites:
            frame.paste(sprite, (x + offset, y), sprite)
        yield frame


def save_video(path, frames, fps, rotation=0, **options):
    """Encode the images `frames` as H.264 with the container `options`, and return `path`."""
    with av.open(path, "w", container_options=options) as container:
        stream = container.add_stream("libx264", fps, {"preset": "ultrafast"})
        if rotation:
            stream.set_display_rotation(rotation)
        for index, frame in enumerate(frames):
            if index == 0:
                stream.codec_context.width, stream.codec_context.height = frame.size
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode(None))
    return path


def read_video(path):
    """Return the timestamp and the image of each frame."""
    with av.open(path) as container:
        return [(frame.time, frame.to_image()) for frame in container.decode(video=0)]


class RtspHandler(socketserver.StreamRequestHandler):
    """The subset of RTSP (RFC 2326) that sends interleaved H.264 over TCP, in real time."""

    def handle(self):
        with suppress(OSError):
            while request := b"".join(iter(lambda: self.rfile.readline().lstrip(), b"")).decode():
                method, sequence_number = request.split()[0], re.search(r"CSeq: (\d+)", request)[1]
                body = SDP if method == "DESCRIBE" else ""
                self.wfile.write(
                    f"RTSP/1.0 200 OK\r\nCSeq: {sequence_number}\r\nSession: 1\r\n"
                    "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                    f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
                )
                if method == "PLAY":
                    self.send_frames()
                    break

    def send_frames(self, fps=20):
        self.server.connections += 1
        encoder = av.CodecContext.create("libx264", "w")
        encoder.width, encoder.height, encoder.pix_fmt, encoder.framerate = 160, 96, "yuv420p", fps
        encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "g": "10"}
        sequence_numbers, start_time = count(), time.monotonic()
        for index in count():
            time.sleep(max(0, start_time + self.server.slowness * index / fps - time.monotonic()))
            if self.server.disconnect_event.is_set():
                self.server.disconnect_event.clear()
                break
            frame = av.VideoFrame.from_image(self.server.picture)
            frame.pts, timestamp = index, index * 90000 // fps
            (packet,) = encoder.encode(frame)
            nal_units = re.split(b"\0\0\0?\1", bytes(packet))[1:]
            for nal_unit in nal_units:
                payload_type = 96 + 128 * (nal_unit is nal_units[-1])  # with the RTP marker bit
                header = struct.pack(
                    ">BBHII", 128, payload_type, next(sequence_numbers), timestamp, 1
                )
                rtp_packet = header + nal_unit
                self.wfile.write(struct.pack(">cBH", b"$", 0, len(rtp_packet)) + rtp_packet)


@contextmanager
def serve_camera(image):
    """Yield an RTSP server that streams its `picture`, initially `image`, at its `url`.

    `slowness` multiplies the frame interval, `connections` counts the playbacks, and setting
    `disconnect_event` closes the current connection.
    """
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), RtspHandler) as server:
        server.daemon_threads, server.picture, server.connections = True, image, 0
        server.disconnect_event, server.slowness = threading.Event(), 1
        server.url = f"rtsp://admin:secret@127.0.0.1:{server.server_address[1]}/belt"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server
        finally:
            server.shutdown()
