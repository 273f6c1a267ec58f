"""A deployment on loopback whose every component is a process that can be killed."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from sortline.client import Client
from tests.cli.blobs import publish_blob_models
from tests.events.peers import SECRET
from tests.postgres import start_postgres
from tests.rtsp import start_rtsp_server
from tests.support import COMMAND, ROOT, get_free_port, get_metric, start_server, wait_until

CAMERA_PASSWORD = "password-of-the-camera"
FOR_SECONDS = 1
RULES = [
    {
        "type": "detection",
        "model": "waste-detector",
        "labels": ["fruit"],
        "for_seconds": FOR_SECONDS,
    },
    {"type": "camera_offline", "for_seconds": 3, "clear_seconds": 1},
]


class Component:
    """The process of `command`, which appends to `log_path` and listens on `port`, if any."""

    def __init__(self, command, log_path, port=None):
        self._command, self._log_path, self._port = list(map(str, command)), log_path, port

    def start(self):
        """Start the process, and wait until it accepts connections."""
        with self._log_path.open("a") as log:
            self.process = subprocess.Popen(self._command, cwd=ROOT, stderr=log)
        wait_until(self._is_listening)

    def _is_listening(self):
        assert self.process.poll() is None, self._log_path.read_text()
        if not self._port:
            return True
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)):
            return True


def kill_component(component):
    """Send SIGKILL to `component.process` and to its children, such as PostgreSQL's backends."""
    if (process := component.process).poll() is not None:
        return
    process.send_signal(signal.SIGSTOP)  # so that it starts no further child
    child_ids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    for process_id in *child_ids, process.pid:
        with suppress(ProcessLookupError):
            os.kill(int(process_id), signal.SIGKILL)
    process.wait()


class Deployment:
    """A model server, a gateway, PostgreSQL, a watcher, cameras and a receiver, in `directory`.

    Attributes:
        components: By name. Each has `start()` and `process`.
        client: A client of the gateway.
    """

    def __init__(self, stack, directory, has_rtsp_camera):
        self.directory, self._stack, self.components = directory, stack, {}
        self.set_scene("clean")
        (directory / "messages").touch()
        ports = {name: get_free_port() for name in ("snapshot", "receiver", "gateway", "watcher")}
        self._watcher_url = f"http://127.0.0.1:{ports['watcher']}"
        self._start_peer("snapshot", ports["snapshot"], "scene")
        self._start_peer("receiver", ports["receiver"], "messages")
        self.camera_urls = {"snapshot": f"http://127.0.0.1:{ports['snapshot']}/picture"}
        if has_rtsp_camera:
            server = stack.enter_context(start_rtsp_server(CAMERA_PASSWORD))
            self.components["mediamtx"] = server
            self._start_peer("rtsp", server.port, "scene")
            self.camera_urls["rtsp"] = (
                f"rtsp://viewer:{CAMERA_PASSWORD}@127.0.0.1:{server.port}/camera"
            )

        self.components["database"] = database = stack.enter_context(start_postgres(fsync=True))
        storage = f"--database={database.create_database()}", f"--evidence={directory}/evidence"
        publish_blob_models(directory / "store")
        model_options = "--store", directory / "store", "--model=waste-detector", "--database=off"
        backend = (
            f"--backend=waste-detector={stack.enter_context(start_server(*model_options)).grpc}"
        )
        self._start_command("gateway", ports, "gateway", backend, "--grpc-port=0", *storage)
        gateway_url = f"http://127.0.0.1:{ports['gateway']}"
        self.client = stack.enter_context(Client(gateway_url, retries=8))
        self.client.list_cameras()  # returns when the gateway is serving
        cameras_path = self._write_cameras_file(ports["receiver"])
        options = f"--server={gateway_url}", f"--spool={directory}/spool", *storage
        self._start_command("watcher", ports, "watch", cameras_path, *options)

    def set_scene(self, scene):
        """Make every camera show `scene`."""
        (temporary_path := self.directory / "next-scene").write_text(scene)
        temporary_path.replace(self.directory / "scene")

    def count_pending_writes(self):
        """Return the number of transitions that the watcher has not stored."""
        with httpx.Client(base_url=self._watcher_url, timeout=60, trust_env=False) as client:
            return get_metric(client, "sortline_camera_pending_writes")

    def read_messages(self):
        """Return the messages that the receiver has verified, in order of arrival."""
        lines = (self.directory / "messages").read_text().split("\n")[:-1]
        return list(map(json.loads, lines))

    def _write_cameras_file(self, receiver_port):
        fields = {
            "interval_seconds": 0.5,
            "timeout_seconds": 2,
            "frozen_seconds": 3,
            "rules": RULES,
        }
        document = {
            "webhooks": [{"url": f"http://127.0.0.1:{receiver_port}/", "secret": SECRET}],
            "cameras": [
                {"id": name, "url": url} | fields for name, url in self.camera_urls.items()
            ],
        }
        (path := self.directory / "cameras.yaml").write_text(json.dumps(document))
        return path

    def _start_peer(self, role, port, file_name):
        command = sys.executable, "-m", "tests.events.peers", role, port, self.directory / file_name
        self._start_component(role, command, None if role == "rtsp" else port)

    def _start_command(self, name, ports, *arguments):
        self._start_component(name, [*COMMAND, *arguments, f"--port={ports[name]}"], ports[name])

    def _start_component(self, name, command, port):
        self.components[name] = component = Component(command, self.directory / f"{name}.log", port)
        self._stack.callback(kill_component, component)
        component.start()


@contextmanager
def start_deployment(directory, has_rtsp_camera):
    """Yield a running `Deployment`."""
    with ExitStack() as stack:
        yield Deployment(stack, directory, has_rtsp_camera)
