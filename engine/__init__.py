"""Shelfcast: coherent demand forecasts, quantiles and orders. The verbs are those of the command line.

Names are imported on first use, so that `shelfcast --help` loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from engine.errors import InputError, RunError

if TYPE_CHECKING:
    from engine.api import *  # noqa: F403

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
