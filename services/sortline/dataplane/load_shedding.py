"""Adaptive concurrency limits, which reject excess requests before their bodies are read."""

import time
from collections import defaultdict
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass

from sortline.core.errors import ErrorCode, SortlineError, create_overloaded_error
from sortline.engine.batcher import MIN_OVERLOAD_CONCURRENCY

# A sort request waits in up to four queues, and must still meet its timeout.
QUEUE_TIME_DIVISOR = 6
LIMIT_TTL_SECONDS = 5  # since the last rejection
# Of the concurrency at which the overload occurred. The remaining queue keeps the models busy, and
# is too short for them to reject a request that has already been uploaded and partly processed.
INITIAL_LIMIT_FRACTION = 0.25
GROWTH_PER_SECOND = 0.02  # relative; it probes for added capacity
# At lower concurrency, too few requests complete in an interval to estimate the throughput.
MIN_SAMPLED_CONCURRENCY = 128
SAMPLE_SECONDS = 1


@dataclass
class ConcurrencyLimit:
    """The concurrency at which a workload's requests are rejected."""

    max_in_flight: float
    last_rejection_time: float


@dataclass
class WorkloadState:
    """The requests of one workload, and its successes since `sample_start_time`."""

    in_flight_count: int = 0
    limit: ConcurrencyLimit | None = None
    sample_start_time: float = 0
    success_count: int = 0

    def reduce_limit(self) -> None:
        """Set a limit below the current concurrency."""
        max_in_flight = max(INITIAL_LIMIT_FRACTION * self.in_flight_count, MIN_OVERLOAD_CONCURRENCY)
        self.limit = ConcurrencyLimit(max_in_flight, time.monotonic())


class LoadShedder:
    """Limits the concurrency of a workload (a model, or sorting) while it is overloaded.

    It is overloaded once a model reports so, or once its requests would take longer than
    `max_queue_seconds` at the measured throughput: a model server's report can arrive seconds late.
    """

    def __init__(self, max_queue_seconds: float) -> None:
        self._max_queue_seconds = max_queue_seconds
        self._states = defaultdict[str, WorkloadState](WorkloadState)

    def check_capacity(self, workload: str) -> None:
        """Raise 503 if `workload` is at its concurrency limit."""
        state = self._states.get(workload)
        if state and (limit := state.limit) and state.in_flight_count >= limit.max_in_flight:
            elapsed_seconds = time.monotonic() - limit.last_rejection_time
            if elapsed_seconds < LIMIT_TTL_SECONDS:
                limit.max_in_flight *= 1 + GROWTH_PER_SECOND * elapsed_seconds
                limit.last_rejection_time += elapsed_seconds
                raise create_overloaded_error()
            state.limit = None

    @contextmanager
    def track_request(self, workload: str) -> Generator[None]:
        """Count the block as one request in flight, and set a limit if it raises an overload."""
        self.check_capacity(workload)
        state = self._states[workload]
        self._sample_throughput(state)
        initial_limit = state.limit
        state.in_flight_count += 1
        try:
            yield
            state.success_count += 1
        except SortlineError as error:
            # A request that was admitted before the current limit is no evidence against it.
            if (
                error.code == ErrorCode.OVERLOADED
                and state.in_flight_count > MIN_OVERLOAD_CONCURRENCY
                and state.limit is initial_limit
            ):
                state.reduce_limit()
            raise
        finally:
            state.in_flight_count -= 1

    def _sample_throughput(self, state: WorkloadState) -> None:
        """At the end of an interval of high concurrency, set a limit if the queue is too long."""
        now = time.monotonic()
        if state.in_flight_count >= MIN_SAMPLED_CONCURRENCY:
            if (elapsed_seconds := now - state.sample_start_time) < SAMPLE_SECONDS:
                return
            throughput = state.success_count / elapsed_seconds
            if state.in_flight_count > throughput * self._max_queue_seconds:
                state.reduce_limit()
        state.sample_start_time, state.success_count = now, 0
