"""Array types, and the one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]
Flags = NDArray[Any]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **more: Any) -> Function:
    """Compile on first use and cache on disk. Kernels release the GIL: parallelism comes from running shards at once.

    Sums may be reordered so that loops vectorise, but NaN keeps its meaning.
    """
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
    compiled = numba.njit(**options, **more)(function)  # type: ignore[call-overload]
    with suppress(RuntimeError):  # A read-only install with no home folder compiles on every run.
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small kernel in an inner loop, whose code is copied into its callers."""
    return kernel(function, inline="always")


def borrowing(function: Function) -> Function:
    """A kernel that makes no array. It counts no references to those that it is passed, which costs more than sums."""
    return kernel(function, _nrt=False)


def batches(series: int, cells_each: int, cells: int = 100_000) -> list[slice]:
    """Runs of series that stay in the processor's cache through several passes. There is at least one."""
    step = max(cells // max(cells_each, 1), 1)
    return [slice(first, first + step) for first in range(0, max(series, 1), step)]
