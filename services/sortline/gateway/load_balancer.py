"""Load balancing of inference requests across the replicas of each model."""

import asyncio
import random
from collections.abc import Sequence
from contextlib import suppress
from contextvars import Context
from typing import Any

from sortline.core import metrics
from sortline.core.errors import ErrorCode, SortlineError
from sortline.gateway.discovery import Endpoint
from sortline.gateway.replica import BackendCredentials, Replica
from sortline.inference.predictor import InferenceResult, create_unknown_model_error
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.lookup import get_task_class
from sortline.protocol.backend_codec import Job, LoadedVersion, ReplicaStatus, encode_request
from sortline.schemas.inference import ModelStatus

# With more attempts, one image that crashes a model server could crash every replica.
MAX_ATTEMPTS = 2
INITIAL_CONNECT_TIMEOUT_SECONDS = 5


class ReplicaPool:
    """The replicas of the model `name`, across all of its `endpoints`."""

    def __init__(self, name: str, endpoints: Sequence[Endpoint]) -> None:
        self.name, self._endpoints = name, endpoints
        self.superseded_digest: str | None = None  # the default that a replica last replaced
        self._preload_tasks: set[asyncio.Task[None]] = set()
        metrics.REPLICAS.labels(name).set_function(
            lambda: len({replica.address for replica in self._list_replicas()})
        )

    def find_version(self, version: str | None) -> LoadedVersion | None:
        """Return `version` (None for the default) if any replica has it loaded.

        While replicas disagree on the default, the superseded one is chosen last, so that
        responses do not alternate between versions.
        """
        candidates = [
            candidate
            for replica in self._list_replicas()
            if (candidate := self._get_loaded_version(replica, version))
        ]
        return min(
            candidates,
            key=lambda candidate: candidate.digest == self.superseded_digest,
            default=None,
        )

    async def submit_job(self, preferred_version: LoadedVersion | None, **job_fields: Any) -> bytes:
        """Run a job on the least loaded replica, and retry on another after a 503.

        Replicas that have `preferred_version` loaded are tried first.

        Raises:
            SortlineError: The last replica's error, or status 503 if none is connected.
        """
        message = f"No replica of model {self.name} is reachable. Try again shortly."
        last_error = SortlineError(ErrorCode.MODEL_UNAVAILABLE, message, 503)
        attempted_replicas: set[Replica] = set()
        while len(attempted_replicas) < MAX_ATTEMPTS and (
            replica := self._select_replica(preferred_version, attempted_replicas)
        ):
            if attempted_replicas:
                metrics.RETRIES.labels(self.name).inc()
            attempted_replicas.add(replica)
            try:
                return await replica.submit_job(model=self.name, **job_fields)
            except SortlineError as error:
                if error.status != 503:
                    raise
                last_error = error.with_traceback(None)
        raise last_error

    def preload_version(self, version: str) -> None:
        """Load `version` on every replica in the background. A failed load is not retried."""
        attempt = self.name, version

        async def load_version(replica: Replica) -> None:
            with suppress(SortlineError):
                await replica.submit_job(kind=Job.LOAD, model=self.name, version=version)
                replica.preload_attempts.discard(attempt)

        for replica in self._list_replicas():
            if not (
                self._get_loaded_version(replica, version) or attempt in replica.preload_attempts
            ):
                replica.preload_attempts.add(attempt)
                task = asyncio.create_task(load_version(replica), context=Context())
                self._preload_tasks.add(task)
                task.add_done_callback(self._preload_tasks.discard)

    def _list_replicas(self) -> list[Replica]:
        """Return the connected replicas by ascending load, with draining ones last."""
        replicas = [
            replica
            for endpoint in self._endpoints
            for replica in endpoint.replicas.values()
            if self.name in replica.status.models
        ]
        return sorted(
            replicas,
            key=lambda replica: (replica.is_draining, replica.pending_job_count, random.random()),
        )

    def _select_replica(
        self, preferred_version: LoadedVersion | None, excluded_replicas: set[Replica]
    ) -> Replica | None:
        def lacks_version(replica: Replica) -> bool:
            return not (
                preferred_version
                and (
                    actual := self._get_loaded_version(replica, preferred_version.manifest.version)
                )
                and actual.digest == preferred_version.digest
                and actual.precision == preferred_version.precision
            )

        replicas = [
            replica for replica in self._list_replicas() if replica not in excluded_replicas
        ]
        # The workers of one server often fail together.
        failed_addresses = {replica.address for replica in excluded_replicas}
        return min(
            replicas,
            key=lambda replica: (replica.address in failed_addresses, lacks_version(replica)),
            default=None,
        )

    def _get_loaded_version(self, replica: Replica, version: str | None) -> LoadedVersion | None:
        model_versions = replica.status.models[self.name]
        return model_versions.versions.get(version or model_versions.default or "")


class RemoteModel:
    """A `Predictor` for one model version that runs on the replicas of `pool`."""

    def __init__(self, pool: ReplicaPool, loaded_version: LoadedVersion) -> None:
        self.manifest, self.digest = loaded_version.manifest, loaded_version.digest
        self.precision = loaded_version.precision
        self._pool, self._loaded_version = pool, loaded_version

    async def predict(self, request: InferenceRequest) -> InferenceResult:
        """Run `request` on a replica and return the decoded result."""
        encoded_result = await self._pool.submit_job(
            self._loaded_version,
            version=self.manifest.version,
            digest=self.digest,
            **encode_request(request),
        )
        return get_task_class(self.manifest).codec.decode(self.manifest, encoded_result)


class RemoteModelProvider:
    """A `ModelProvider` for `backends`, which are (model name, HOST:PORT) pairs."""

    def __init__(
        self, backends: Sequence[tuple[str, str]], credentials: BackendCredentials
    ) -> None:
        self._endpoints = {
            target: Endpoint(target, credentials, self._record_default_change)
            for _, target in backends
        }
        self.names = list(dict.fromkeys(name for name, _ in backends))
        self._pools = {
            name: ReplicaPool(
                name,
                [
                    self._endpoints[target]
                    for target in self._endpoints
                    if (name, target) in backends
                ],
            )
            for name in self.names
        }

    async def run(self) -> None:
        """Maintain the connections to all backends, until cancelled."""
        await asyncio.gather(*(endpoint.run() for endpoint in self._endpoints.values()))

    async def wait_for_initial_connections(self) -> None:
        """Wait for one connection attempt per replica, so that early requests get no 503."""
        with suppress(TimeoutError):
            async with asyncio.timeout(INITIAL_CONNECT_TIMEOUT_SECONDS):
                for endpoint in self._endpoints.values():
                    await endpoint.wait_for_initial_connections()

    async def get_model(self, name: str, version: str | None = None) -> RemoteModel:
        """Return a predictor for `version` (None for the default), loading it if necessary.

        Raises:
            SortlineError: If the model or version is unknown, or no replica is reachable.
        """
        pool = self._get_pool(name)
        if (loaded_version := pool.find_version(version)) is None:
            encoded_version = await pool.submit_job(None, kind=Job.LOAD, version=version)
            loaded_version = LoadedVersion.model_validate_json(encoded_version)
        if version:
            pool.preload_version(version)
        return RemoteModel(pool, loaded_version)

    async def get_status(self, name: str) -> ModelStatus:
        """Return the model's status from a replica that serves the current default version."""
        pool = self._get_pool(name)
        encoded_status = await pool.submit_job(pool.find_version(None), kind=Job.STATUS)
        return ModelStatus.model_validate_json(encoded_status)

    def _record_default_change(self, previous: ReplicaStatus, current: ReplicaStatus) -> None:
        for name in previous.models.keys() & current.models.keys() & self._pools.keys():
            previous_default = previous.models[name].default
            if previous_default and previous_default != current.models[name].default:
                superseded_version = previous.models[name].versions[previous_default]
                self._pools[name].superseded_digest = superseded_version.digest

    def _get_pool(self, name: str) -> ReplicaPool:
        if name not in self._pools:
            raise create_unknown_model_error(name, self.names)
        return self._pools[name]
