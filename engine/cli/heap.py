"""One heap for all threads. It stands apart from `engine.runtime.memory`, whose imports would start threads first."""

import ctypes
import os
import platform

MOST_CORES = 8
"""More threads than this would wait for the heap's lock."""
_ARENA_MAX = -8


def share_one_heap() -> None:
    """Threads then reuse each other's freed arrays, however large. It cannot be undone, so no library call does it."""
    if platform.libc_ver()[0] == "glibc" and (os.cpu_count() or 1) <= MOST_CORES:
        ctypes.CDLL(None).mallopt(_ARENA_MAX, 1)
