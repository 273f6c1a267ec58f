"""Throughput and CPU time of several servers on the same workloads, in alternating rounds."""

import logging
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from statistics import fmean, median
from typing import Literal

import numpy as np
import orjson

from benchmarks import servers
from benchmarks.load import LoadError, LoadResult, generate_load
from benchmarks.peer_setup import PEERS, start_peer
from benchmarks.peers.pipelines import Json
from benchmarks.servers import Server
from benchmarks.tables import format_server_title
from benchmarks.workloads import Workload

log = logging.getLogger(__name__)

LOG_DIRECTORY = servers.ROOT / "build/bench"

# A `like_for_like` server is a peer with Sortline's graph and decoding.
Role = Literal["sortline", "peer", "like_for_like"]


@dataclass(frozen=True)
class RoundConfig:
    """The minimum duration and number of the measurement rounds of each server."""

    round_seconds: float
    round_count: int


@dataclass(eq=False)
class Competitor:
    """A server under test."""

    title: str
    role: Role
    server: Server
    encode_request: Callable[[Workload, bytes], bytes] = Workload.encode_request
    parse_response: Callable[[bytes], Json] = orjson.loads
    failure: str | None = None

    def encode_requests(self, workload: Workload) -> list[bytes]:
        """Return the HTTP request for each input of `workload`."""
        return [self.encode_request(workload, body) for body in workload.bodies]

    @contextmanager
    def resume_server(self) -> Iterator[None]:
        """Resume the server for the block, and record a `LoadError` as its failure.

        Peers are suspended afterwards, because some poll when idle.
        """
        self.server.send_signal(signal.SIGCONT)
        try:
            yield
        except LoadError as error:
            LOG_DIRECTORY.mkdir(parents=True, exist_ok=True)
            log_path = LOG_DIRECTORY / f"{self.title}, {self.role}.log"
            log_path.write_text(self.server.read_log())
            log.error("%s failed: %s. See %s", self.title, error, log_path)
            self.failure = str(error)
            self.server.send_signal(signal.SIGKILL)
        if self.role != "sortline":
            self.server.send_signal(signal.SIGSTOP)


@dataclass
class Measurement:
    """The rounds of one competitor on one workload."""

    competitor: Competitor
    workload: Workload
    rounds: list[LoadResult] = field(default_factory=list)
    match_flags: list[bool] = field(default_factory=list)
    item_counts: list[int] = field(default_factory=list)
    stage_timings: list[Json] = field(default_factory=list)

    def run_round(self, seconds: float) -> None:
        """Send whole passes over the inputs for at least `seconds`, and check the responses."""
        competitor, workload = self.competitor, self.workload
        if competitor.failure:
            return
        requests = cycle(enumerate(competitor.encode_requests(workload)))
        with competitor.resume_server():
            result = generate_load(
                competitor.server.port,
                requests,
                workload.connection_count,
                seconds,
                workload.input_count,
                competitor.server.get_cpu_seconds,
            )
            self.rounds.append(result)
            while result.responses:
                self._check_response(*result.responses.popitem())

    def summarize_rounds(self) -> Json:
        """Return the measurements, or the failure, in the format of performance.json."""
        summary = {"title": self.competitor.title, "role": self.competitor.role}
        if self.competitor.failure:
            return summary | {"failure": self.competitor.failure}
        is_cpu_bound = self.workload.device == "cpu"
        rates = [result.saturated_rate if is_cpu_bound else result.rate for result in self.rounds]
        latencies = [latency for result in self.rounds for latency in result.latencies]
        if self.stage_timings:
            summary["stage_ms"] = {
                stage: fmean(timings.get(stage, 0) for timings in self.stage_timings)
                for stage in ("decode", "graph")
            }
        return summary | {
            "rate": median(rates),
            "rates": rates,
            "latency": compute_percentiles(latencies),
            "cpu_ms": 1000
            * sum(result.server_cpu_seconds for result in self.rounds)
            / len(latencies),
            "megabytes": self.competitor.server.get_resident_megabytes(),
            "item_count": fmean(self.item_counts),
            "checked": len(self.match_flags),
            "agreed": sum(self.match_flags),
        }

    def _check_response(self, input_index: int, body: bytes) -> None:
        try:
            response = self.competitor.parse_response(body)
            self.match_flags.append(self.workload.matches_expected(input_index, response))
        except (ValueError, LookupError) as error:
            raise LoadError(f"malformed response ({error!r})") from None
        self.item_counts.append(len(response.get("items") or response.get("detections") or []))
        if "stage_ms" in response:
            self.stage_timings.append(response["stage_ms"])


class Comparison(ExitStack):
    """Servers that run `workloads`, which have the same models. Leaving its context kills them."""

    def __init__(self, workloads: Sequence[Workload], config: RoundConfig) -> None:
        super().__init__()
        self._workloads, self._config = workloads, config
        self.competitors: list[Competitor] = []

    def add_sortline(self, title: str, *options: str, python: Path | None = None) -> Server:
        """Start `sortline serve`, and wait for it: it calibrates its batching on idle cores."""
        workload = self._workloads[0]
        options += (f"--device={workload.device}",)
        if workload.pinned_version:
            options += tuple(f"--pin={name}={workload.pinned_version}" for name in workload.models)
        server = servers.start_model_server(workload.models, *options, python=python)
        self.add_server(title, server)
        return server

    def add_server(self, title: str, server: Server) -> None:
        """Add a `server` that has Sortline's API, and wait until it is ready."""
        self._add_competitor(competitor := Competitor(title, "sortline", server))
        self._wait_until_ready(competitor)

    def add_peer(self, name: str, job: Json, python: str | None = None, title: str = "") -> None:
        """Spawn peer `name` for `job`, without waiting for it."""
        peer, role = PEERS[name], "like_for_like" if job["sortline_path"] else "peer"
        server = start_peer(name, job, python)
        self._add_competitor(
            Competitor(title or peer.title, role, server, peer.encode_request, peer.parse_response)
        )

    def measure_workloads(self) -> Json:
        """Warm the servers up, and return the summary of each on each workload."""
        for competitor in self.competitors:
            if competitor.role != "sortline":
                self._wait_until_ready(competitor)
        for competitor in self.competitors:
            self._warm_up_server(competitor)
        return {"workloads": [*map(self._measure_workload, self._workloads)]}

    def _add_competitor(self, competitor: Competitor) -> None:
        self.enter_context(competitor.server)
        self.competitors.append(competitor)

    def _wait_until_ready(self, competitor: Competitor) -> None:
        with competitor.resume_server():
            competitor.server.wait_until_ready(competitor.encode_requests(self._workloads[0])[0])

    def _warm_up_server(self, competitor: Competitor) -> None:
        if competitor.failure:
            return
        workload, seconds = self._workloads[0], self._config.round_seconds / 4
        requests = cycle(enumerate(competitor.encode_requests(workload)))
        with competitor.resume_server():
            competitor.server.wait_until_idle()
            generate_load(competitor.server.port, requests, workload.connection_count, seconds)

    def _measure_workload(self, workload: Workload) -> Json:
        """Run the rounds in alternating order, to cancel drift.

        The ratios among the servers with Sortline's graph are near 1 and need more samples, so
        those servers run both before and after the other peers.
        """
        measurements = [Measurement(competitor, workload) for competitor in self.competitors]
        repeated = [entry for entry in measurements if entry.competitor.role != "peer"]
        peers = [entry for entry in measurements if entry.competitor.role == "peer"]
        for round_index in range(min(self._config.round_count, workload.max_round_count)):
            for measurement in *repeated, *peers[:: -1 if round_index % 2 else 1], *repeated[::-1]:
                measurement.run_round(self._config.round_seconds)
        summaries = [measurement.summarize_rounds() for measurement in measurements]
        rates = (f"{format_server_title(entry)} {entry.get('rate', 0):.1f}" for entry in summaries)
        log.info("  %s, requests/s: %s", workload.title, "; ".join(rates))
        manifests = [artifact.manifest for artifact in workload.artifacts]
        return {
            "title": workload.title,
            "target": workload.target_ratio,
            "versions": {manifest.name: manifest.version for manifest in manifests},
            "bytes": fmean(map(len, workload.bodies)),
            "competitors": summaries,
        }


def compute_percentiles(latencies: list[float]) -> Json:
    """Return the p50 and p99 in milliseconds, and the count, of `latencies` in seconds."""
    p50, p99 = np.percentile(latencies, [50, 99], method="higher") * 1000
    return {"p50": float(p50), "p99": float(p99), "count": len(latencies)}
