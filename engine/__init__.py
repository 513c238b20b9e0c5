"""Shelfcast: coherent demand forecasts, quantiles and orders. The verbs are those of the command line.

Names are imported on first use, so that `shelfcast --help` loads nothing heavy.
"""

import shlex
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.api import *  # noqa: F403
    from engine.results import Result


class InputError(ValueError):
    """The job or its input is wrong (exit status 2). The message names the cause and the mend."""


class RunError(RuntimeError):
    """The job is right but could not finish (exit status 1): a full disk, a lost cluster, a folder in use."""


class HeldError(RunError):
    """The run finished, but its input looks faulty, so it was not published (exit status 3)."""

    def __init__(self, run: "Result") -> None:
        super().__init__(run)
        self.run = run
        self.reasons: list[str] = [reason["message"] for reason in run.manifest["held"]]

    def __str__(self) -> str:
        listed = "".join(f"- {reason}\n" for reason in self.reasons)
        return (
            f"This night is held, and nothing was published.\n{listed}The run is kept in {self.run.folder}. Mend the "
            f"input and run again or, if it is right, publish the run with: shelfcast release "
            f"{shlex.quote(str(self.run.folder.parent.parent))}"
        )


_VERBS = (
    "amend",
    "backtest",
    "check",
    "demo",
    "explain",
    "export",
    "forecast",
    "init",
    "open_run",
    "paths",
    "plot",
    "release",
    "replay",
    "run",
    "serve",
    "submit",
    "what_if",
)
__all__ = ["HeldError", "InputError", "RunError", *_VERBS]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("shelfcast")
    if name not in _VERBS:
        raise AttributeError(f"module 'engine' has no attribute {name!r}")
    return getattr(import_module("engine.api"), name)
