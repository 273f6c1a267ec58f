"""Tuning of glibc's memory allocator. With another C library, these functions do nothing."""

import ctypes
import platform

LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def trim_heap() -> None:
    """Return free heap pages to the OS, after loading a graph or decoding a large input."""
    if LIBC:
        LIBC.malloc_trim(0)


def enable_buffer_reuse() -> None:
    """Allocate image buffers on the heap: page faults in a new mapping cost more than the copy."""
    if LIBC:
        LIBC.mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        LIBC.mallopt(M_TRIM_THRESHOLD, 64 * 2**20)
