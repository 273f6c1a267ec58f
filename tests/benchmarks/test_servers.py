import sys

from benchmarks import servers
from tests.support import wait_until

ALLOCATED_MEGABYTES = 100
ALLOCATOR_SCRIPT = (
    f"import time; data = b'x' * ({ALLOCATED_MEGABYTES} << 20); "
    "print('allocated', flush=True); time.sleep(120)"
)


def test_gateway_memory_includes_backend_memory(monkeypatch):
    monkeypatch.setattr(servers, "SORTLINE_COMMAND", [sys.executable, "-c", ALLOCATOR_SCRIPT])
    with (
        servers.start_model_server(["model"]) as backend,
        servers.start_gateway(["model"], backend) as gateway,
    ):
        wait_until(lambda: "allocated" in backend.read_log() and "allocated" in gateway.read_log())
        assert ALLOCATED_MEGABYTES < backend.get_resident_megabytes() < 2 * ALLOCATED_MEGABYTES
        assert gateway.get_resident_megabytes() > 2 * ALLOCATED_MEGABYTES
