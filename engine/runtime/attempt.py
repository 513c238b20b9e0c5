"""The files of the run in progress, which the next run takes over if this one is killed."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace

from upath import UPath

from engine.runtime import history
from engine.runtime.files import PARTIAL, files_under, is_link, remove_files, remove_folder, write_text
from engine.runtime.fingerprint import digest
from engine.runtime.store import Store

PRIVATE = ".shelfcast"
"""The folder in DIR that holds the lock, the cache and unfinished work."""


@dataclass(frozen=True)
class Attempt:
    root: UPath
    name: str
    code: str
    """The code's fingerprint. Each has its own cache, so no entry is read by other code than wrote it."""
    cached: frozenset[str] = frozenset()
    """What the cache held when the attempt began."""

    @classmethod
    def begin(cls, root: UPath, key: str, code: str) -> "Attempt":
        """Take over the interrupted attempt if it has the same key. Otherwise clear it away, and start another."""
        record, before = _record(root), {"run": "", "key": ""}
        with suppress(FileNotFoundError, ValueError, TypeError):
            before |= json.loads(record.read_bytes())
        earlier = cls(root, str(before["run"]), code, frozenset(files_under(_own(root, "cache") / code)))
        if earlier.name != history.latest_name(root) and history.RUN_NAME.fullmatch(earlier.name):
            if before["key"] == key and earlier.witness.exists():
                return earlier
            if not history.is_held(earlier.output):
                earlier.discard()
        _clear_work(root)
        attempt = replace(earlier, name=history.new_name())
        write_text(json.dumps({"run": attempt.name, "key": key}), record)
        write_text("This run has not finished.\n", attempt.witness)
        return attempt

    @property
    def output(self) -> UPath:
        return self.root / "runs" / self.name

    @property
    def witness(self) -> UPath:
        """A file that exists from the attempt's beginning until its output is sealed."""
        return self.output / f"unfinished{PARTIAL}"

    @property
    def checkpoints(self) -> Store:
        return self._store("work", "checkpoints")

    @property
    def scratch(self) -> Store:
        return self._store("work", "scratch")

    @property
    def cache(self) -> Store:
        return self._store("cache", self.code)

    def finish(self) -> None:
        """After publishing: remove scratch files, and what the next run will not need from the cache."""
        self.cache.remove_unkept()
        _clear_caches(self.root, but=self.code)
        self.clear_work()

    def restore_cache(self) -> None:
        """Nothing that came of a faulty night is kept for the next."""
        remove_files(self.cache.folder, set(self.cache.names()) - self.cached)

    def clear_work(self) -> None:
        _clear_work(self.root)

    def discard(self) -> None:
        # Checkpoints vouch for the output, so they go first. The record names the output, so it goes last.
        remove_folder(self.checkpoints.folder)
        remove_folder(self.output)
        _clear_work(self.root)

    def _store(self, part: str, name: str) -> Store:
        return Store(_own(self.root, part) / name, _own(self.root, "work") / "kept" / part / name)


def remove_private(root: UPath) -> None:
    """All that Shelfcast keeps for itself in a local folder. Links, and what others put there, stay."""
    _clear_work(root)
    _clear_caches(root)
    (root / PRIVATE / "lock").unlink(missing_ok=True)
    with suppress(OSError):
        (root / PRIVATE).rmdir()


def _own(root: UPath, part: str) -> UPath:
    """A link may lead to a disk that others use too, so there each output folder takes a folder of its own."""
    folder = root / PRIVATE / part
    return folder / f"shelfcast-{digest(str(root))}" if is_link(folder) or is_link(folder.parent) else folder


def _clear_caches(root: UPath, but: str = "") -> None:
    caches = _own(root, "cache")
    for code in {name.partition("/")[0] for name in files_under(caches)} - {but}:
        if re.fullmatch("[0-9a-f]{24}", code) and not is_link(caches / code):
            remove_folder(caches / code)
    if not caches.protocol:
        with suppress(OSError):
            caches.rmdir()


def _record(root: UPath) -> UPath:
    return root / PRIVATE / "attempt.json"


def _clear_work(root: UPath) -> None:
    remove_folder(_own(root, "work"))
    _record(root).unlink(missing_ok=True)
