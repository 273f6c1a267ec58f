"""The hardware and software of a benchmark run."""

import os
import platform
import re
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import onnxruntime

from benchmarks.load import CPU_COUNT

# The instruction set extensions that determine INT8 throughput.
CPU_EXTENSIONS = {"avx2": "AVX2", "avx512f": "AVX-512", "avx512_vnni": "VNNI", "amx_int8": "AMX"}


def describe_processor() -> str:
    """Return the number of cores, the CPU's name and its newest extension for INT8."""
    cpu_info = Path("/proc/cpuinfo").read_text()
    cpu_name = re.search(r"model name\s*: (.*)|$", cpu_info)[1] or platform.machine()
    cpu_name = re.sub(r"\((R|TM)\)| Processor| CPU| @", "", cpu_name)
    extensions = [title for flag, title in CPU_EXTENSIONS.items() if flag in cpu_info.split()]
    return ", ".join([f"{CPU_COUNT} cores of {cpu_name}", *extensions[-1:]])


def describe_gpu() -> str:
    """Return the name and driver version of the first GPU."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader", "--id=0"]
    return subprocess.run(query, capture_output=True, text=True).stdout.strip()


def describe_machine() -> str:
    """Return one line with the CPU, memory, GPU, runtime versions and date."""
    memory_gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    parts = [describe_processor(), f"{memory_gigabytes:.0f} GB"]
    if "hypervisor" in Path("/proc/cpuinfo").read_text().split():
        parts.append("a virtual machine")
    if shutil.which("nvidia-smi"):
        parts.append(describe_gpu())
    parts += [f"Python {platform.python_version()}", f"ONNX Runtime {onnxruntime.__version__}"]
    return f"{', '.join(parts)}, on {datetime.now(UTC):%Y-%m-%d}"
