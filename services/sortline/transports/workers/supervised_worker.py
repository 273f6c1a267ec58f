"""The code that runs in each subprocess of the supervisor."""

import fcntl
import logging
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from uvicorn.config import STARTUP_FAILURE

from sortline.core.errors import SortlineError
from sortline.core.logging import configure_logging
from sortline.dataplane.rate_limit import SharedCounter
from sortline.engine.executors import divide_cpus
from sortline.transports.background import BackgroundServices
from sortline.transports.workers.metrics import WorkerMetricsCollector
from sortline.transports.workers.worker import Worker


@dataclass(kw_only=True)
class SupervisedWorker(Worker):
    """One of several workers. `run` and `started` are the interface of uvicorn's `Server`.

    Attributes:
        run_worker: Serves requests until a signal arrives.
        shared_directory: Holds the workers' metrics, rate limit counters and error messages.
    """

    run_worker: Callable[[Worker], None]
    shared_directory: Path
    # A terminal sends SIGINT to every process, so the forwarded one would count as the second.
    interrupt_signal: signal.Signals = signal.SIGUSR1
    started: bool = False

    @property
    def error_path(self) -> Path:
        """The file with the message of the error that ended this worker."""
        return self.shared_directory / f"{self.index}.error"

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        """Serve requests, and pass an expected error to the supervisor, which prints it once."""
        configure_logging()
        if self.index > 0:  # the first worker logs the same start-up messages
            logging.disable(logging.WARNING)
        divide_cpus(self.count)
        threading.Thread(target=self._stop_when_orphaned, daemon=True).start()
        directory_descriptor = os.open(self.shared_directory, os.O_RDONLY)
        fcntl.flock(directory_descriptor, fcntl.LOCK_SH)
        try:
            self.run_worker(self)
        except (SortlineError, OSError) as error:
            self.error_path.write_text(str(error), errors="replace")
            sys.exit(1 if self.started else STARTUP_FAILURE)
        finally:
            if (supervisor := multiprocessing.parent_process()) and not supervisor.is_alive():
                self._remove_directory_if_unused(directory_descriptor)

    def create_request_counter(self) -> SharedCounter:
        return SharedCounter(self.shared_directory)

    def start_metrics_collector(self, services: BackgroundServices) -> WorkerMetricsCollector:
        collector = WorkerMetricsCollector(self.shared_directory)
        services.start_task(collector.run())
        return collector

    def report_ready(self, grpc_address: str, http_url: str) -> None:
        logging.disable(logging.NOTSET)
        self.started = True

    def _remove_directory_if_unused(self, directory_descriptor: int) -> None:
        """Remove `shared_directory`, unless another worker still holds its shared lock."""
        fcntl.flock(directory_descriptor, fcntl.LOCK_UN)
        with suppress(BlockingIOError):
            fcntl.flock(directory_descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(self.shared_directory, ignore_errors=True)

    def _stop_when_orphaned(self) -> None:
        if supervisor := multiprocessing.parent_process():
            supervisor.join()
            os.kill(os.getpid(), self.interrupt_signal)
