"""GPU metrics, with a stub of NVML."""

import sys
from types import SimpleNamespace

import pytest
from prometheus_client import generate_latest

from sortline.core import metrics


class NvmlError(Exception):
    pass


def raise_no_permission():
    raise NvmlError("Insufficient Permissions")


@pytest.fixture
def nvml(monkeypatch):
    """Two GPUs, of which the second is partitioned with MIG."""
    stub = SimpleNamespace(
        NVMLError=NvmlError,
        nvmlInit=lambda: None,
        nvmlDeviceGetCount=lambda: 2,
        nvmlDeviceGetHandleByIndex=lambda index: index,
        nvmlDeviceGetMemoryInfo=lambda handle: (
            raise_no_permission() if handle else SimpleNamespace(used=3, total=8)
        ),
    )
    monkeypatch.setitem(sys.modules, "pynvml", stub)
    yield stub
    metrics.GPU_MEMORY.clear()


def test_scrape_succeeds_when_gpu_memory_is_not_permitted(nvml):
    metrics.register_gpu_metrics()
    text = generate_latest().decode()
    assert 'sortline_gpu_memory_bytes{gpu="0",kind="used"} 3.0' in text
    assert 'sortline_gpu_memory_bytes{gpu="1",kind="used"} NaN' in text


def test_warning_is_logged_when_nvml_fails_to_initialize(nvml, caplog):
    nvml.nvmlInit = raise_no_permission
    metrics.register_gpu_metrics()
    assert "Insufficient Permissions" in caplog.text
    assert "sortline_gpu_memory_bytes{" not in generate_latest().decode()
