"""Assembly of a model server process."""

import logging
from contextlib import suppress
from functools import partial

from sortline.artifacts.store import ModelStore
from sortline.core import metrics
from sortline.core.errors import SortlineError
from sortline.dataplane.load_shedding import QUEUE_TIME_DIVISOR
from sortline.engine.devices import Device, is_gpu_visible
from sortline.inference.registry import ModelRegistry
from sortline.model_server.backend_servicer import BackendServicer
from sortline.schemas.manifest import RegressSpec
from sortline.settings import ServerSettings
from sortline.sorting.sorter import DETECTOR
from sortline.transports.process import ServerProcess, run_process
from sortline.transports.sockets import enlarge_resolver_pool
from sortline.transports.workers.sizing import compute_worker_count

log = logging.getLogger(__name__)

# Decoding and inference release the interpreter lock.
CPUS_PER_IMAGE_WORKER = 4
IMAGE_MODEL_BYTES = 1536 * 2**20  # the shipped models, and a second version while one is replaced


def run_model_server(settings: ServerSettings) -> None:
    """Load the models, and serve them until SIGINT or SIGTERM."""
    service_name = "-".join(["sortline", *settings.model])
    if settings.cameras:
        enlarge_resolver_pool()
    worker_count = settings.workers or compute_default_worker_count(settings)
    run_process(service_name, settings, partial(_serve_models, settings), worker_count)


def compute_default_worker_count(settings: ServerSettings) -> int:
    """Return the number of workers for the models and the device of `settings`."""
    if settings.device is not Device.CUDA and _serves_only_tables(settings):
        return compute_worker_count(cpus_per_worker=1)  # parsing holds the interpreter lock
    if settings.device is Device.CUDA or (settings.device is Device.AUTO and is_gpu_visible()):
        return 1  # workers would duplicate the graphs in GPU memory, and shrink the batches
    return compute_worker_count(CPUS_PER_IMAGE_WORKER, IMAGE_MODEL_BYTES)


def _serves_only_tables(settings: ServerSettings) -> bool:
    store = ModelStore(settings.store)
    with suppress(SortlineError):  # loading the models reports it
        return bool(settings.model) and all(
            isinstance(store.open(name, store.list_versions(name)[-1]).manifest.spec, RegressSpec)
            for name in settings.model
        )
    return False


async def _serve_models(settings: ServerSettings, process: ServerProcess) -> None:
    registry = _load_registry(settings)
    process.services.start_task(registry.run())
    data_plane = await process.create_data_plane(registry)
    if settings.cameras:
        from sortline.model_server.watcher import start_watcher  # imports SQLAlchemy and FFmpeg

        await start_watcher(process, data_plane, settings.cameras, settings.spool)
    await process.serve_requests(data_plane, BackendServicer(data_plane, registry, process.worker))


def _load_registry(settings: ServerSettings) -> ModelRegistry:
    store = ModelStore(settings.store)
    registry = ModelRegistry(
        store,
        settings.model,
        settings.device,
        settings.timeout / QUEUE_TIME_DIVISOR,
        settings.precision,
        settings.parse_pinned_versions(),
        preload_fp32=[DETECTOR],
    )
    log.info("Model store: %s", store.describe())
    for name in registry.names:
        if model := registry.defaults.get(name):
            version = model.manifest.version
            log.info("%s: %s on %s, %s", name, version, model.device, model.precision)
        else:
            log.info("%s: not calibrated", name)
    if any(model.device != "cpu" for model in registry.defaults.values()):
        metrics.register_gpu_metrics()
    return registry
