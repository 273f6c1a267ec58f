"""The limits that Linux control groups, version 1 or 2, set on this process."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def read_cpu_quota(root: Path = Path("/")) -> float:
    """Return the lowest quota, in CPUs, of this process's cgroup and its ancestors, or infinity."""
    settings = [
        *_read_settings(root, "", "cpu.max"),
        *_read_settings(root, "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min((quota / period for quota, period in settings if quota > 0), default=math.inf)


def read_memory_limit(root: Path = Path("/")) -> float:
    """Return the lowest byte limit of this process's cgroup and its ancestors, or infinity."""
    settings = [
        *_read_settings(root, "", "memory.max"),
        *_read_settings(root, "memory", "memory.limit_in_bytes"),
    ]
    return min((limit for (limit,) in settings), default=math.inf)


def _read_settings(root: Path, controller: str, *file_names: str) -> Iterator[list[int]]:
    """Yield the integers in `file_names` for each cgroup. `controller` is empty for version 2."""
    cgroup = Path()
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                cgroup = Path(path.lstrip("/"))
    for ancestor in cgroup, *cgroup.parents:
        directory = root / "sys/fs/cgroup" / controller / ancestor
        with suppress(OSError, ValueError):  # a file is missing, or the limit is "max"
            text = " ".join((directory / name).read_text() for name in file_names)
            yield [int(word) for word in text.split()]
