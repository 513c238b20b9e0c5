"""The runs of the folder that is being served. A page stays on its own night while newer ones are published."""

import threading
from collections.abc import Callable
from pathlib import Path

from upath import UPath

from engine import InputError
from engine.report.planning.folder import open_log, root_of, url_of
from engine.report.planning.night import OpenNight
from engine.results import Result, open_run
from engine.runtime import history
from engine.runtime.files import MANIFEST, as_path

MOST_IN_MEMORY = 2


class Nights:
    def __init__(self, folder: str | Path, release: Callable[[UPath], Result]) -> None:
        """`release` publishes a held run."""
        first = open_run(history.waiting(as_path(folder)) or folder)
        self.root, self.release = root_of(first), release
        self.log = open_log(self.root, url_of(first))
        self._open: dict[str, OpenNight] = {}
        self._lock = threading.Lock()

    def held(self) -> Result | None:
        return None if (folder := history.waiting(self.root)) is None else open_run(folder)

    def latest(self) -> Result:
        """The last published run, or the held one while there is no other."""
        return (None if (self.root / "latest").exists() else self.held()) or open_run(self.root)

    def night(self, name: str | None) -> OpenNight:
        """By the name of its run. None is the latest."""
        result = self.latest()
        if name and name != result.manifest["run"]:
            if not (history.RUN_NAME.fullmatch(name) and (self.root / "runs" / name / MANIFEST).exists()):
                raise InputError("The run that this page showed is no longer kept. Its decisions are.")
            result = open_run(self.root / "runs" / name)
        with self._lock:
            night = self._open.pop(result.manifest["run"], None)
            while len(self._open) >= MOST_IN_MEMORY:
                del self._open[next(iter(self._open))]
            # Where a file system has no links, a run moves when the next is published.
            night = night if night and night.result.folder == result.folder else OpenNight(result, self.log)
            self._open[night.name] = night
            return night
