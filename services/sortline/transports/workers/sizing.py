"""The number of worker processes that the CPUs and the memory allow."""

import math
import os
import sys

from sortline.core import cgroups, limits
from sortline.dataplane.cache_backends import MAX_MEMORY_BYTES as CACHE_BYTES
from sortline.engine.executors import get_cpu_count

# Each worker has its own database connections, cache and streams to the model servers.
MAX_DEFAULT_WORKERS = 8
INTERPRETER_BYTES = 192 * 2**20
WORKER_BYTES = (
    INTERPRETER_BYTES + limits.MAX_BUFFERED_BYTES + limits.MAX_DECODING_BYTES + CACHE_BYTES
)


def compute_worker_count(cpus_per_worker: int, model_bytes: int = 0) -> int:
    """Return the default number of workers, such that all can fill their input budgets at once.

    Args:
        cpus_per_worker: The number of CPUs that one interpreter keeps busy.
        model_bytes: The memory that one worker's models may need.
    """
    if sys.platform != "linux":
        return 1
    physical_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    memory_bytes = min(physical_bytes, cgroups.read_memory_limit()) - INTERPRETER_BYTES
    memory_count = math.floor(memory_bytes / (WORKER_BYTES + model_bytes))
    return max(1, min(get_cpu_count() // cpus_per_worker, memory_count, MAX_DEFAULT_WORKERS))
