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


def kernel(function: Function, inline: str = "never") -> Function:
    """Compile on first use and cache on disk. Kernels release the GIL: parallelism comes from running shards at once.

    Sums may be reordered so that loops vectorise, but NaN keeps its meaning.
    """
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
    compiled = numba.njit(inline=inline, **options)(function)  # type: ignore[call-overload]
    with suppress(RuntimeError):  # A read-only install with no home folder compiles on every run.
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small kernel in an inner loop, where a call would count references to each array that it is passed."""
    return kernel(function, "always")
