"""Assembly of a gateway process."""

from functools import partial

from sortline.gateway.load_balancer import RemoteModelProvider
from sortline.gateway.replica import BackendCredentials
from sortline.settings import GatewaySettings
from sortline.transports.process import ServerProcess, run_process
from sortline.transports.workers.sizing import compute_worker_count

# The model servers often run on the same CPUs, and need most of them.
CPUS_PER_WORKER = 2


def run_gateway(settings: GatewaySettings) -> None:
    """Serve the API in front of the model servers until SIGINT or SIGTERM."""
    root_certificates = settings.backend_ca.read_bytes() if settings.backend_ca else None
    credentials = BackendCredentials(settings.parse_backend_key(), root_certificates)
    main = partial(_serve_backends, settings.parse_backends(), credentials)
    worker_count = settings.workers or compute_worker_count(CPUS_PER_WORKER)
    run_process("sortline-gateway", settings, main, worker_count)


async def _serve_backends(
    backends: list[tuple[str, str]], credentials: BackendCredentials, process: ServerProcess
) -> None:
    models = RemoteModelProvider(backends, credentials)
    process.services.start_task(models.run())
    await models.wait_for_initial_connections()
    await process.serve_requests(await process.create_data_plane(models))
