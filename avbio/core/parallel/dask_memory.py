"""Dask starts its workers with an allocator that gives each large array back to the system.

A check makes thousands of those, and then spends a quarter of its time on page faults.
"""

import ctypes
import os
import platform
from functools import cache

_DASK_SETTING = "65536"  # any other is the user's own choice
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names for the two settings


@cache
def reuse_freed_memory() -> None:
    """Set the limits to those at which glibc would have arrived by itself."""
    if (
        os.environ.get("MALLOC_TRIM_THRESHOLD_") == _DASK_SETTING
        and platform.libc_ver()[0] == "glibc"
    ):
        for setting, size in ((_TRIM_THRESHOLD, 64 << 20), (_MMAP_THRESHOLD, 32 << 20)):
            ctypes.CDLL(None).mallopt(setting, size)
