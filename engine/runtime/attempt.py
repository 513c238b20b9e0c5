"""The files of the run in progress, which the next run takes over if this one is killed."""

import json
from dataclasses import dataclass

from upath import UPath

from engine.runtime import history
from engine.runtime.files import PARTIAL, files_under, remove_files, remove_folder, write_text
from engine.runtime.store import Store

PRIVATE = ".shelfcast"
"""The folder in DIR that holds the lock, the cache and unfinished work."""


@dataclass(frozen=True)
class Attempt:
    root: UPath
    name: str
    code: str
    """The code's fingerprint. Each has its own cache, so no entry is read by other code than wrote it."""

    @classmethod
    def begin(cls, root: UPath, key: str, code: str) -> "Attempt":
        """Take over the interrupted attempt if it has the same key. Otherwise clear it away, and start another."""
        record, published = _record(root), history.latest_name(root)
        if record.exists():
            before = json.loads(record.read_bytes())
            earlier = cls(root, before["run"], code)
            if earlier.name != published and history.RUN_NAME.fullmatch(earlier.name):
                # Someone may have tidied away the unfinished output, which the checkpoints take for granted.
                if before["key"] == key and earlier.witness.exists():
                    return earlier
                earlier.discard()
        _clear_work(root)
        attempt = cls(root, history.new_name(), code)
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
        return self._store("work/checkpoints")

    @property
    def scratch(self) -> Store:
        return self._store("work/scratch")

    @property
    def cache(self) -> Store:
        return self._store(f"cache/{self.code}")

    def finish(self) -> None:
        """After publishing: remove scratch files, and what the next run will not need from the cache."""
        self.cache.remove_unkept()
        caches = self.root / PRIVATE / "cache"
        remove_files(caches, [name for name in files_under(caches) if not name.startswith(f"{self.code}/")])
        _clear_work(self.root)

    def discard(self) -> None:
        # Checkpoints vouch for the output, so they go first. The record names the output, so it goes last.
        remove_folder(self.checkpoints.folder)
        remove_folder(self.output)
        _clear_work(self.root)

    def _store(self, name: str) -> Store:
        return Store(self.root / PRIVATE / name, self.root / PRIVATE / "work/kept" / name)


def _record(root: UPath) -> UPath:
    return root / PRIVATE / "attempt.json"


def _clear_work(root: UPath) -> None:
    remove_folder(root / PRIVATE / "work")
    _record(root).unlink(missing_ok=True)
