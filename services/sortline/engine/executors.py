"""The CPU count available to this process, and the shared thread pools."""

import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from sortline.core.cgroups import read_cpu_quota

# A copy to or from the GPU, on any thread, invalidates a CUDA graph capture in progress.
capture_lock = threading.Lock()
_worker_count = 1


@cache
def get_cpu_count() -> int:
    """Return the number of usable CPUs: the affinity mask, limited by the cgroup's CPU quota."""
    visible_count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    return max(1, math.floor(min(visible_count, read_cpu_quota()) + 0.5))


def divide_cpus(worker_count: int) -> None:
    """Size the threads of sessions that are opened later for one of `worker_count` processes."""
    global _worker_count
    _worker_count = worker_count


def get_intra_op_thread_count() -> int:
    """Return the number of threads in one run of a graph: this process's share of the CPUs."""
    return max(1, get_cpu_count() // _worker_count)


def get_max_concurrent_runs() -> int:
    """Return how many runs a model may have at once.

    It is up to twice a worker's share, because connections are not spread evenly among workers.
    """
    return min(get_cpu_count(), math.ceil(2 * get_cpu_count() / _worker_count))


@cache
def get_decode_executor() -> ThreadPoolExecutor:
    """Return the shared pool for image decoding."""
    return ThreadPoolExecutor(get_max_concurrent_runs(), "decode")


@cache
def get_cuda_executor() -> ThreadPoolExecutor:
    """Return the thread that captures, runs and frees every CUDA graph, which is thread-bound."""
    return ThreadPoolExecutor(1, "cuda")
