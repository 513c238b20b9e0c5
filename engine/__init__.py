"""Shelfcast: coherent demand forecasts, quantiles and orders. The verbs are those of the command line.

Names are imported on first use, so that `shelfcast --help` loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.api import *  # noqa: F403


class InputError(ValueError):
    """The job or its input is wrong (exit status 2). The message names the cause and the mend."""


class RunError(RuntimeError):
    """The job is right but could not finish (exit status 1): a full disk, a lost cluster, a folder in use."""


_VERBS = (
    "backtest",
    "check",
    "demo",
    "explain",
    "export",
    "init",
    "open_run",
    "paths",
    "plot",
    "replay",
    "run",
    "submit",
    "what_if",
)
__all__ = ["InputError", "RunError", *_VERBS]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _VERBS:
        raise AttributeError(f"module 'engine' has no attribute {name!r}")
    return getattr(import_module("engine.api"), name)
