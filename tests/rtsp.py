"""A real RTSP server (mediamtx) on loopback, and cameras that publish to it."""

import itertools
import json
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import av

from tests.support import get_free_port, require_program, wait_until

ENCODER_OPTIONS = {
    "libx264": lambda gop_size: {"x264-params": f"keyint={gop_size}:scenecut=0"},
    "libx265": lambda gop_size: {"x265-params": f"keyint={gop_size}:scenecut=0:log-level=none"},
}


def encode_video(path, images, fps, gop_size, codec="libx264", **options):
    """Write `images` with a key frame every `gop_size` frames, and return `path`."""
    options = {"preset": "veryfast", **ENCODER_OPTIONS[codec](gop_size), **options}
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, fps, options)
        for index, image in enumerate(images):
            if index == 0:
                stream.codec_context.width, stream.codec_context.height = image.size
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode(None))
    return path


class RtspServer:
    """mediamtx, from which the user `viewer` may read with `password` and Digest authentication.

    With `tls_files`, a certificate and its key, it also serves RTSPS on `tls_port`.
    """

    def __init__(self, directory, password, tls_files=None):
        self.port, self.tls_port = get_free_port(), get_free_port()
        config = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
            "logLevel": "error",
            "rtspTransports": ["tcp"],
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspAuthMethods": ["digest"],
            "writeQueueSize": 4096,
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "viewer", "pass": password, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        if tls_files:
            config |= {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{self.tls_port}"}
            config |= {"rtspServerCert": str(tls_files[0]), "rtspServerKey": str(tls_files[1])}
        self._config_path = directory / "mediamtx.yml"
        self._config_path.write_text(json.dumps(config))

    def start(self):
        """Start the server, and wait until it accepts connections."""
        command = [require_program("mediamtx"), self._config_path]
        self.process = subprocess.Popen(command, cwd=self._config_path.parent)
        wait_until(self._is_listening)

    def stop(self):
        """Kill the server."""
        self.process.kill()
        self.process.wait()

    @contextmanager
    def publish_video(self, name, path):
        """Stream the video at `path` as `name`, in real time and in a loop, during the block."""
        stop_event = threading.Event()
        url = f"rtsp://127.0.0.1:{self.port}/{name}"
        with av.open(path) as source:
            output = av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"})
            stream = output.add_stream_from_template(source.streams.video[0])
            output.start_encoding()
            thread = threading.Thread(target=_send_packets, args=[source, stream, stop_event])
            thread.start()
            try:
                yield
            finally:
                stop_event.set()
                thread.join()
                with suppress(av.FFmpegError):  # the server may have stopped
                    output.close()

    def _is_listening(self):
        assert self.process.poll() is None, "mediamtx exited"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


def _send_packets(source, stream, stop_event):
    source_stream, start_time = source.streams.video[0], time.monotonic()
    packets = [
        (bytes(packet), packet.dts, packet.pts, packet.is_keyframe)
        for packet in source.demux(source_stream)
        if packet.size
    ]
    time_base = source_stream.time_base
    with suppress(av.FFmpegError):  # the server stopped
        for offset in itertools.count(-packets[0][1], source_stream.duration):
            for data, dts, pts, is_keyframe in packets:
                due_time = start_time + float((offset + dts) * time_base)
                if stop_event.wait(due_time - time.monotonic()):
                    return
                packet = av.Packet(data)
                packet.dts, packet.pts, packet.time_base = offset + dts, offset + pts, time_base
                packet.stream, packet.is_keyframe = stream, is_keyframe
                stream.container.mux(packet)


@contextmanager
def start_rtsp_server(password, tls_files=None):
    """Yield a running `RtspServer`."""
    with tempfile.TemporaryDirectory() as directory:
        server = RtspServer(Path(directory), password, tls_files)
        server.start()
        try:
            yield server
        finally:
            server.stop()
