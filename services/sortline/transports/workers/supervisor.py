"""The parent of the workers: uvicorn's supervisor, adapted to workers that also serve gRPC."""

import logging
import os
import signal
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors.multiprocess import SIGNALS, Multiprocess, Process

from sortline.core.addresses import format_address
from sortline.core.errors import ErrorCode, SortlineError
from sortline.settings import ProcessSettings
from sortline.transports.sockets import reserve_port
from sortline.transports.workers.metrics import remove_worker_gauges
from sortline.transports.workers.supervised_worker import SupervisedWorker
from sortline.transports.workers.worker import Worker, log_addresses

log = logging.getLogger(__name__)

HEALTH_CHECK_TIMEOUT_SECONDS = 60  # loading a graph holds the interpreter lock
POLL_SECONDS = 0.05
RESTART_DELAY_SECONDS = 5  # after a replacement has failed to start


def supervise_workers(
    run_worker: Callable[[Worker], None], settings: ProcessSettings, worker_count: int
) -> None:
    """Run `run_worker` in `worker_count` subprocesses, until SIGINT or SIGTERM.

    Raises:
        SortlineError: A port is in use, or a worker failed to start or to stop.
    """
    with (
        reserve_port(settings.host, settings.port, "--host or --port") as (host, port),
        reserve_port(host, settings.get_grpc_port(), "--grpc-port") as (_, grpc_port),
        TemporaryDirectory(prefix="sortline-", dir="/dev/shm") as directory,
    ):
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = directory  # read when a worker imports the library
        template = SupervisedWorker(
            host,
            port,
            grpc_port,
            count=worker_count,
            run_worker=run_worker,
            shared_directory=Path(directory),
        )
        Supervisor(template, "https" if settings.tls_cert else "http").run()


class WorkerProcess(Process):
    """The subprocess of `worker`."""

    def __init__(self, config: uvicorn.Config, worker: SupervisedWorker) -> None:
        super().__init__(config, sockets=[])
        self.worker = worker

    @property
    def server(self) -> Any:
        return self.worker

    def start(self) -> None:
        """Start the subprocess with SIGINT blocked, since the supervisor forwards it."""
        signal_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        super().start()
        signal.pthread_sigmask(signal.SIG_SETMASK, signal_mask)
        self.child_conn.close()  # so that a health check fails as soon as the worker exits

    def send_signal(self, signal_number: int) -> None:
        """Send a signal to the subprocess, unless it has exited."""
        if self.pid and self.process.is_alive():
            os.kill(self.pid, signal_number)

    def pop_error_message(self) -> str:
        """Return the reason for which the subprocess exited, and delete its record."""
        path = self.worker.error_path
        message = path.read_text() if path.exists() else ""
        path.unlink(missing_ok=True)
        return message or f"A worker exited with status {self.exitcode}."


class Supervisor(Multiprocess):
    """Runs copies of `template`, replaces those that exit or hang, and forwards signals."""

    processes: list[WorkerProcess]  # type: ignore[assignment]

    def __init__(self, template: SupervisedWorker, http_scheme: str) -> None:
        config = uvicorn.Config("", workers=template.count, log_config=None, access_log=False)
        # These act as in a single process. uvicorn would use them to restart or add workers.
        other_signals = SIGNALS.keys() - {signal.SIGINT, signal.SIGTERM}
        handlers = {number: signal.getsignal(number) for number in other_signals}
        super().__init__(config, sockets=[])
        for signal_number, handler in handlers.items():
            signal.signal(signal_number, handler)
        self._template, self._http_scheme = template, http_scheme

    def init_processes(self) -> None:
        """Start the workers, and wait until all are ready or one has failed."""
        template = self._template
        self.processes = [self._start_worker(index) for index in range(template.count)]
        while not self.should_exit.wait(POLL_SECONDS):
            self.handle_signals()
            if any(process.exitcode is not None for process in self.processes):
                self.should_exit.set()
            elif all(process.is_ready(POLL_SECONDS) for process in self.processes):
                log.info("Workers: %d", template.count)
                http_url = f"{self._http_scheme}://{format_address(template.host, template.port)}"
                log_addresses(format_address(template.host, template.grpc_port), http_url)
                return

    def keep_subprocess_alive(self) -> None:
        """Replace each failed worker. Stop if none is ready and a replacement cannot start."""
        for index, process in enumerate(self.processes):
            if self.should_exit.is_set() or process.is_alive(HEALTH_CHECK_TIMEOUT_SECONDS):
                continue
            process.kill()
            process.join()
            remove_worker_gauges(self._template.shared_directory, process.pid or 0)
            failed_to_start = process.exitcode == STARTUP_FAILURE
            if failed_to_start and not any(other.is_ready() for other in self.processes):
                self.should_exit.set()
                return
            log.error("Replacing worker %d. %s", index, process.pop_error_message())
            if failed_to_start:
                time.sleep(RESTART_DELAY_SECONDS)
            self.processes[index] = self._start_worker(index)

    def handle_int(self) -> None:
        """Stop the workers without the drain period or, the second time, at once."""
        self.should_exit.set()
        for process in self.processes:
            process.send_signal(self._template.interrupt_signal)

    def join_all(self) -> None:
        """Wait for the workers to exit. Raise `SortlineError` if one of them failed."""
        while any(process.exitcode is None for process in self.processes):
            self.handle_signals()
            time.sleep(POLL_SECONDS)
        # A worker that is still starting has no signal handlers.
        normal_exit_codes = 0, -signal.SIGTERM, -self._template.interrupt_signal
        if messages := {
            process.pop_error_message()
            for process in self.processes
            if process.exitcode not in normal_exit_codes
        }:
            raise SortlineError(ErrorCode.WORKER_FAILED, "\n".join(sorted(messages)))

    def _start_worker(self, index: int) -> WorkerProcess:
        process = WorkerProcess(self.config, replace(self._template, index=index))
        process.start()
        return process
