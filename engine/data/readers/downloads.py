"""A file in an object store is opened several times: for its format, its header and its rows. It is downloaded once."""

import shutil
from pathlib import Path

from filelock import FileLock
from upath import UPath

from engine.runtime.fingerprint import digest

SPARE_DISK = 3
"""A file is downloaded only to a disk with this many times its size free."""


def at_hand(path: UPath, size: int, folder: Path | None) -> UPath:
    """A copy in the run's `folder`. A machine that cannot see that folder, or has no room, reads the store itself."""
    if folder is None or not path.protocol or path.protocol in ("file", "local") or not folder.is_dir():
        return path
    copy = folder / digest(str(path)) / path.name
    copy.parent.mkdir(exist_ok=True)
    with FileLock(copy.parent.with_suffix(".lock")):
        if not copy.exists():
            if shutil.disk_usage(folder).free < SPARE_DISK * size:
                return path
            partial = copy.parent.with_suffix(".partial")
            path.fs.get_file(path.path, str(partial))
            partial.replace(copy)
    return UPath(copy)
