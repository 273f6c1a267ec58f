"""The model versions that this process has loaded, synchronised with the model store."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial

from sortline.artifacts.store import Artifact, ModelStore, create_not_calibrated_error
from sortline.core import metrics
from sortline.core.errors import ErrorCode, SortlineError
from sortline.engine.devices import Device, PrecisionMode
from sortline.inference.predictor import create_unknown_model_error
from sortline.inference.registered_model import RegisteredModel, run_in_store_executor
from sortline.inference.smoke_test import VerifiedModel
from sortline.schemas.inference import ModelStatus

log = logging.getLogger(__name__)

POLL_SECONDS = 2
POLL_TIMEOUT_SECONDS = 30
RETRY_SECONDS = 60
# An inactive version is a loaded version that is not a default. Each can use 0.5 GB.
MAX_INACTIVE_VERSIONS = 4
INACTIVE_TTL_SECONDS = 120

VersionKey = tuple[str, str]  # model name, version


class ModelRegistry:
    """A `ModelProvider` that loads default versions at startup and other versions on demand.

    Args:
        store: The model store.
        names: The models to serve. If empty, every model in `store`, including those added later.
        device: See `LocalModel`.
        max_queue_seconds: See `LocalModel`.
        precision_mode: See `LocalModel`.
        pinned_versions: The version to serve instead of the store's default, by model name.
        preload_fp32: The models whose graph for `precision=fp32` is loaded with each version.
            For other models, the first request with that option loads it.

    Raises:
        SortlineError: If a model is unknown, or its default version cannot be loaded.
    """

    def __init__(
        self,
        store: ModelStore,
        names: Sequence[str] = (),
        device: Device = Device.AUTO,
        max_queue_seconds: float = 30,
        precision_mode: PrecisionMode = PrecisionMode.AUTO,
        pinned_versions: Mapping[str, str] = {},
        preload_fp32: Collection[str] = (),
    ) -> None:
        def load_artifact(artifact: Artifact) -> RegisteredModel:
            load_graph = partial(VerifiedModel, artifact, device, max_queue_seconds)
            preload = artifact.manifest.name in preload_fp32
            return RegisteredModel(load_graph, precision_mode, preload)

        store.log_if_missing()
        self.names = list(dict.fromkeys(names)) or store.list_models()
        self.defaults: dict[str, RegisteredModel] = {}
        self.loaded: dict[VersionKey, RegisteredModel] = {}
        self.change_listeners: list[Callable[[], None]] = []
        self._store, self._pinned_versions, self._serves_all = store, pinned_versions, not names
        self._load_artifact, self._load_lock = load_artifact, asyncio.Lock()
        self._last_used_at: dict[VersionKey, float] = {}
        self._retry_at: dict[VersionKey, float] = {}  # for each default that failed to load
        self._outage_logged_at: dict[str, float] = {}  # for each model whose store is unavailable
        self._cards: dict[str, dict[str, str]] = {}
        for name in pinned_versions:
            self._check_name(name)
        self._versions = {name: store.list_versions(name) for name in self.names}
        for name in self.names:
            metrics.VERSION_LOAD_FAILURES.labels(name)  # exports the series as 0
            metrics.STORE_UP.labels(name).set(1)
            if version := self._read_target_version(name):
                self.defaults[name] = self._register_model(load_artifact(store.open(name, version)))

    async def get_model(self, name: str, version: str | None = None) -> RegisteredModel:
        """Return `version` of the model `name`, loading it if necessary, or its default version."""
        self._check_name(name)
        if not version:
            if name not in self.defaults:
                raise create_not_calibrated_error(name, self._versions.get(name, []))
            return self.defaults[name]
        if (name, version) not in self.loaded:
            # Shielded, so that the load completes even if the client disconnects.
            return await asyncio.shield(self._load_version(name, version))
        self._last_used_at[name, version] = time.monotonic()
        return self.loaded[name, version]

    async def get_status(self, name: str) -> ModelStatus:
        """Return the status of the model `name`. During a store outage, use cached versions."""
        self._check_name(name)
        if name not in self._outage_logged_at or name not in self._versions:
            self._versions[name] = await run_in_store_executor(self._store.list_versions, name)
        versions, model = self._versions[name], self.defaults.get(name)
        source: RegisteredModel | Artifact = model or await run_in_store_executor(
            self._store.open, name, versions[-1]
        )
        return ModelStatus(
            **dict(source.manifest),
            status="ready" if model else "not_calibrated",
            versions=versions,
            cards=await run_in_store_executor(self._read_cards, name, versions),
            device=model.device if model else None,
            precision=model.precision if model else None,
        )

    async def run(self) -> None:
        """Poll the store until cancelled. A new default is loaded before it replaces the old one.

        A poll reads each model's `default.json`. It reads a manifest only to load its version.
        """
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if self._serves_all:
                with suppress(SortlineError):  # `_poll_default` reports an unavailable store
                    new_names = await _poll_store(self._store.list_models, self.names)
                    self.names = sorted({*self.names, *new_names})
            for name in self.names:
                await self._update_default(name)
            self._evict_inactive_versions()

    async def _update_default(self, name: str) -> None:
        old_model, version = self.defaults.get(name), await self._poll_default(name)
        if not version or (old_model and old_model.manifest.version == version):
            return
        if time.monotonic() < self._retry_at.get((name, version), 0):
            return
        try:
            self.defaults[name] = await self.get_model(name, version)
        except SortlineError as error:
            log.error("%s keeps its version: %s", name, error)
            metrics.VERSION_LOAD_FAILURES.labels(name).inc()
            self._retry_at[name, version] = time.monotonic() + RETRY_SECONDS
            return
        if old_model:  # a gateway may still send requests for the old version
            self._last_used_at[name, old_model.manifest.version] = time.monotonic()
        log.info("%s: the default version is now %s", name, version)
        self._notify_listeners()

    async def _poll_default(self, name: str) -> str | None:
        """Return the version to serve, or None if there is none or the store is unavailable."""
        try:
            version = await _poll_store(self._read_checked_version, name)
        except SortlineError as error:
            metrics.STORE_UP.labels(name).set(0)
            if time.monotonic() - self._outage_logged_at.get(name, -math.inf) >= RETRY_SECONDS:
                self._outage_logged_at[name] = time.monotonic()
                log.error("%s keeps its version: %s", name, error)
            return None
        metrics.STORE_UP.labels(name).set(1)
        if self._outage_logged_at.pop(name, None) is not None:
            log.info("%s: the model store is available again", name)
        return version

    def _read_checked_version(self, name: str) -> str | None:
        """Return the version to serve. Raise if the store or the live version has disappeared."""
        self._store.check_exists()
        version, live_model = self._read_target_version(name), self.defaults.get(name)
        if live_model and live_model.manifest.version == version:
            self._store.check_version_exists(name, live_model.manifest.version)
        return version

    def _read_target_version(self, name: str) -> str | None:
        return self._pinned_versions.get(name) or self._store.get_default_version(name)

    def _read_cards(self, name: str, versions: Sequence[str]) -> dict[str, str]:
        cards = self._cards.setdefault(name, {})
        for version in {*versions} - cards.keys():
            with suppress(SortlineError):
                cards[version] = self._store.open(name, version).read("card.md").decode()
        return {version: cards[version] for version in versions if version in cards}

    async def _load_version(self, name: str, version: str) -> RegisteredModel:
        artifact = await run_in_store_executor(self._store.open, name, version)
        async with self._load_lock:
            if (name, version) in self.loaded:
                return self.loaded[name, version]
            model = self._register_model(await run_in_store_executor(self._load_artifact, artifact))
            if version not in self._versions.setdefault(name, []):
                self._versions[name].append(version)
            self._evict_inactive_versions()
            return model

    def _register_model(self, model: RegisteredModel) -> RegisteredModel:
        key = model.manifest.name, model.manifest.version
        self.loaded[key], self._last_used_at[key] = model, time.monotonic()
        metrics.MODEL_INFO.labels(*key, model.device).set(1)
        self._notify_listeners()
        return model

    def _evict_inactive_versions(self) -> None:
        keys = [key for key, model in self.loaded.items() if model not in self.defaults.values()]
        for rank, key in enumerate(sorted(keys, key=self._last_used_at.__getitem__, reverse=True)):
            idle_seconds = time.monotonic() - self._last_used_at[key]
            if rank >= MAX_INACTIVE_VERSIONS or idle_seconds > INACTIVE_TTL_SECONDS:
                metrics.MODEL_INFO.remove(*key, self.loaded.pop(key).device)
                self._notify_listeners()

    def _notify_listeners(self) -> None:
        for listener in self.change_listeners:
            listener()

    def _check_name(self, name: str) -> None:
        if name not in self.names:
            raise create_unknown_model_error(name, self.names)


async def _poll_store[T](function: Callable[..., T], *arguments: object) -> T:
    """Return `function(*arguments)`. Raise `store_unavailable` after `POLL_TIMEOUT_SECONDS`."""
    try:
        async with asyncio.timeout(POLL_TIMEOUT_SECONDS):
            return await run_in_store_executor(function, *arguments)
    except TimeoutError:
        message = f"The model store did not respond within {POLL_TIMEOUT_SECONDS} s."
        raise SortlineError(ErrorCode.STORE_UNAVAILABLE, message, 503) from None
