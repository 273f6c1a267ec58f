"""Server processes: starting and stopping them, and their CPU and memory usage."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count, repeat
from pathlib import Path

from benchmarks.load import TIMEOUT_SECONDS, LoadError, encode_get, generate_load

ROOT = Path(__file__).parent.parent
SORTLINE_COMMAND = [sys.executable, "-m", "sortline"]
ISOLATED_VARIABLE = "BENCH_ISOLATED"

_candidate_ports = count(10_000, 10)


def find_free_port() -> int:
    """Return a loopback port that is free, as are the next two, for gRPC and metrics."""
    while True:
        port = next(_candidate_ports)
        with suppress(OSError):
            for offset in range(3):
                socket.create_server(("127.0.0.1", port + offset)).close()
            return port


def enter_network_namespace() -> None:
    """Re-execute this command with only a loopback interface, as some peers bind to 0.0.0.0."""
    if ISOLATED_VARIABLE not in os.environ:
        os.environ[ISOLATED_VARIABLE] = "1"
        # A private /dev/shm, because Triton leaks shared memory when it is killed.
        setup_script = 'ip link set lo up && mount -t tmpfs tmpfs /dev/shm && exec "$@"'
        unshare = ["unshare", "--map-root-user", "--net", "--mount"]
        command = [sys.executable, *sys.orig_argv[1:]]
        os.execvp("unshare", [*unshare, "sh", "-c", setup_script, "sh", *command])


class Server:
    """A process group that runs `command` and listens on `port`. Leaving its context kills it."""

    def __init__(self, command: Sequence[object], port: int, env: Mapping[str, str] = {}) -> None:
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.dependencies: list[Server] = []  # Measured together with this server.
        self._directory = tempfile.TemporaryDirectory()
        self._log_path = Path(self._directory.name, "log")
        with self._log_path.open("wb") as log_file:
            self._process = subprocess.Popen(
                [str(argument) for argument in command],
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                cwd=self._directory.name,
                env={**os.environ, "TMPDIR": self._directory.name, **env},
                process_group=0,
            )

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.send_signal(signal.SIGKILL)
        self._process.wait()
        self._directory.cleanup()

    def wait_until_ready(self, request: bytes) -> None:
        """Retry `request` until it returns 200. Raise `LoadError` on timeout or process exit."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self._process.poll() is None:
            try:
                self._send_request(request)
            except LoadError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
            else:
                return
        raise LoadError(f"process exited: {self.read_log().strip()[-200:]!r}")

    def wait_until_idle(self) -> None:
        """Wait up to 60 s for CPU usage to drop: one worker can respond while another loads."""
        for _ in range(600):
            initial_cpu_seconds = self.get_cpu_seconds()
            time.sleep(0.1)
            if self.get_cpu_seconds() - initial_cpu_seconds < 0.025:
                return

    def send_signal(self, signal_number: int) -> None:
        """Send `signal_number` to this server's process group."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal_number)

    def fetch_path(self, path: str) -> bytes:
        """Return the response body of a GET request for `path`."""
        return self._send_request(encode_get(path))

    def read_log(self) -> str:
        """Return the combined stdout and stderr."""
        return self._log_path.read_text(errors="replace")

    def get_cpu_seconds(self) -> float:
        """Return the user and system CPU time of this server and its dependencies."""
        ticks = sum(int(stat[11]) + int(stat[12]) for stat in self._read_process_stats().values())
        return ticks / os.sysconf("SC_CLK_TCK")

    def get_resident_megabytes(self) -> float:
        """Return the RSS of this server and its dependencies, counting file pages once."""
        usages = [_read_memory_megabytes(directory) for directory in self._read_process_stats()]
        shared = [usage["RssFile"] + usage["RssShmem"] for usage in usages]
        return sum(usage["VmRSS"] for usage in usages) - sum(shared) + max(shared, default=0)

    def pop_peak_megabytes(self) -> float:
        """Return the sum of the peak RSS of the processes, and reset it."""
        peak_megabytes = 0.0
        for proc_directory in self._read_process_stats():
            peak_megabytes += _read_memory_megabytes(proc_directory)["VmHWM"]
            (proc_directory / "clear_refs").write_text("5")
        return peak_megabytes

    def _send_request(self, request: bytes) -> bytes:
        result = generate_load(self.port, repeat((0, request)), connection_count=1, seconds=0)
        return result.responses[0]

    def _read_process_stats(self) -> dict[Path, list[str]]:
        """Map the /proc directory of each live process to its `stat` fields, from the state on."""
        stats, group_ids = {}, {server._process.pid for server in (self, *self.dependencies)}
        for proc_directory in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                stat = (proc_directory / "stat").read_text().rpartition(")")[2].split()
                if int(stat[2]) in group_ids and stat[0] != "Z":
                    stats[proc_directory] = stat
        return stats


def start_model_server(
    models: Sequence[str], *options: object, python: Path | None = None
) -> Server:
    """Spawn `sortline serve --no-cache` for `models`, from the checkout of `python` if given."""
    model_options = [f"--model={name}" for name in models]
    return _start_sortline(["serve", "--no-cache", *model_options, *options], python)


def start_gateway(models: Sequence[str], backend: Server, *options: object) -> Server:
    """Spawn `sortline gateway` for `backend`. Its CPU time and memory include the backend's."""
    backend_options = [f"--backend={name}=127.0.0.1:{backend.port + 1}" for name in models]
    gateway = _start_sortline(["gateway", *backend_options, *options])
    gateway.dependencies = [backend]
    return gateway


@contextmanager
def start_deployment(models: Sequence[str], *options: str) -> Iterator[tuple[Server, Server]]:
    """Yield a ready model server and a ready gateway in front of it, both with `options`."""
    with start_model_server(models, *options) as server:
        server.wait_until_ready(encode_get("/readyz"))
        with start_gateway(models, server, "--no-cache", *options) as gateway:
            gateway.wait_until_ready(encode_get(f"/v1/models/{models[-1]}"))
            yield server, gateway


def _get_interpreter_env(python: Path | None) -> dict[str, str]:
    """Return the variables that keep another checkout's `python` from importing this checkout."""
    return {"PYTHONPATH": ""} if python else {}


def _start_sortline(arguments: Sequence[object], python: Path | None = None) -> Server:
    port = find_free_port()
    command = [python, "-m", "sortline"] if python else SORTLINE_COMMAND
    port_options = ["--port", port, "--grpc-port", port + 1]
    return Server([*command, *arguments, *port_options], port, _get_interpreter_env(python))


def _read_memory_megabytes(proc_directory: Path) -> dict[str, float]:
    """Return the sizes in a process's `status`, with 0 for those that gVisor does not report."""
    fields = re.findall(r"(\w+):\s+(\d+) kB", (proc_directory / "status").read_text())
    return defaultdict(float, {name: int(kilobytes) / 1024 for name, kilobytes in fields})
