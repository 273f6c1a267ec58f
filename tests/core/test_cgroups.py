import math

import pytest

from sortline.core.cgroups import read_cpu_quota, read_memory_limit


def write_cgroup_files(root, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": "4:memory:/job\n0::/pod/app\n"}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    ("files", "expected_quota"),
    [
        ({}, math.inf),
        ({"cpu.max": "max 100000\n"}, math.inf),
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"pod/cpu.max": "150000 100000\n", "pod/app/cpu.max": "max 100000\n"}, 1.5),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 0.5),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, math.inf),
    ],
)
def test_cpu_quota_is_read_from_cgroup_v1_and_v2(tmp_path, files, expected_quota):
    write_cgroup_files(tmp_path, files)
    assert read_cpu_quota(tmp_path) == expected_quota


@pytest.mark.parametrize(
    ("files", "expected_limit"),
    [
        ({"memory.max": "max\n"}, math.inf),
        ({"pod/memory.max": "4096\n", "pod/app/memory.max": "8192\n"}, 4096),
        ({"memory/job/memory.limit_in_bytes": "4096\n"}, 4096),
    ],
)
def test_memory_limit_is_read_from_cgroup_v1_and_v2(tmp_path, files, expected_limit):
    write_cgroup_files(tmp_path, files)
    assert read_memory_limit(tmp_path) == expected_limit
