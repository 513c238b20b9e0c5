"""What tells one version of a file from another, and a file from its copy."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from upath import UPath

from engine.data.readers.downloads import at_hand

if TYPE_CHECKING:
    from engine.data.readers.files import File

END_BYTES = 2**14


def stamp(details: Mapping[str, Any]) -> str:
    """From a file's listing alone. A copy may keep the time of the last change, but never the time of its arrival."""
    tag = details.get("ETag") or details.get("etag")
    return f"{details['size']}:{tag or [str(details.get(key)) for key in ('mtime', 'updated', 'created')]}"


def contents(path: UPath) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]


def copies(files: list["File"]) -> dict[str, str]:
    """The name of each file that repeats another byte for byte, and that other's. Few files are read whole."""

    def whole(file: "File") -> str:
        return contents(at_hand(file.path, file.size, file.downloads))

    def ends(file: "File") -> str:
        if file.size <= 16 * END_BYTES:
            return whole(file)
        spans = ((0, END_BYTES), (file.size - END_BYTES, file.size))
        return hashlib.sha256(
            b"".join(file.path.fs.cat_file(file.path.path, start=a, end=b) for a, b in spans)
        ).hexdigest()

    groups = [sorted(files, key=lambda file: len(file.name))]
    for key in (lambda file: (file.size, file.partitions), ends, whole):
        groups = [alike for group in groups for alike in _alike(group, key)]
    return {copy.name: original.name for original, *others in groups for copy in others}


def _alike(files: Iterable["File"], key: Callable[["File"], Hashable]) -> list[list["File"]]:
    groups = defaultdict(list)
    for file in files:
        groups[key(file)].append(file)
    return [group for group in groups.values() if len(group) > 1]
