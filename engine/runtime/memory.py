"""Keep freed memory for the next shard.

The GNU C library gives each large array back to the system, which clears every page again for the next one. That can
take a fifth of a run's time. Other systems' allocators are left as they are.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -2, -3, -4
_KEEPING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: 512 << 20, _TOP_PAD: 64 << 20}
"""No array is mapped apart, and free memory is kept. The padding spares the empty heaps of threads, of 64 MiB each."""
_USUAL = {_MMAP_MAX: 65_536, _MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 64 << 20, _TOP_PAD: 128 << 10}
"""Where the library's own settings end up in a process that uses large arrays."""
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """For the rest of the process's life."""
    _configure(_KEEPING)


def return_freed_memory() -> None:
    """Between stages, whose work is on other threads or in other libraries' pools, and could not use it."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


@contextmanager
def freed_memory_kept() -> Iterator[None]:
    keep_freed_memory()
    try:
        yield
    finally:
        _configure(_USUAL)
        return_freed_memory()


def _configure(settings: dict[int, int]) -> None:
    if _GLIBC:
        for parameter, value in settings.items():
            _GLIBC.mallopt(parameter, value)
