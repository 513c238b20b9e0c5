"""From a path, folder or glob to the files that it stands for."""

import fnmatch
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl
from upath import UPath

from engine import InputError
from engine.data.readers import limits
from engine.data.readers.versions import contents, copies, stamp

WORKBOOKS = r"\.(?:xls[xmb]?|ods)"
PACKED = r"\.(?:gz|gzip|bz2|xz|zstd?|zip|snappy|lz4|br|brotli)"
UNREADABLE = r"\.(?:orc|avro|feather|arrow|7z|rar|tar|tgz)"
"""These hold rows too, so they are refused and not passed over."""
TABLES = re.compile(
    rf"(^[^.]*(\.[\d_-]+)*|\.(parquet|parq|pqt?|c000|csv|tsv|tab|psv|txt|dat)|{PACKED}|{WORKBOOKS}|{UNREADABLE})$", re.I
)
LAKES = {
    "a Delta": r"(^|/)_delta_log/",
    "an Iceberg": r"(^|/)metadata/[^/]*\.metadata\.json",
    "a Hudi": r"(^|/)\.hoodie/",
}
LOCAL = ("", "file", "local")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

LeftOut = dict[str, list[str]]
"""The files of a folder that are not read, by the name of their count."""


@dataclass(frozen=True)
class File:
    path: UPath
    name: str
    size: int
    fingerprint: str
    downloads: Path | None = field(default=None, kw_only=True)
    """Where the run keeps its copy of a file in an object store."""
    partitions: tuple[tuple[str, str | None], ...] = ()
    """The columns that its folders spell, as in `store=12/`."""
    sheet: str | None = None
    span: tuple[int, int] | None = None
    """Of a slice: its row groups, or its bytes."""


@contextmanager
def reading(name: str, what: str) -> Iterator[None]:
    """Decoders, decompressors and file systems each fail in ways of their own; to the user they are one failure."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeError as error:
        cause = re.sub(r" in position \S+:", ":", str(error))  # It counts from the start of a block, not of the file.
        raise InputError(f'{name}: {cause}. Set data.encoding ("cp1252" from Windows), or save it as UTF-8.') from None
    except (Exception, pl.exceptions.PanicException) as error:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        raise InputError(f"{name}: cannot be read as {what} ({cause}). Check that it is whole and readable.") from error


def list_files(source: str, left_out: LeftOut | None = None, downloads: Path | None = None) -> list[File]:
    """In order of name. `book.xlsx#Prices` names a sheet."""
    sheet, left_out = None, {} if left_out is None else left_out
    if named := re.fullmatch(rf"(.*{WORKBOOKS})#(.+)", source, re.I):
        source, sheet = named.groups()
    if source.startswith(("http://", "https://")):
        raise InputError(f"{source}: web addresses are not read. Download the file, and give its path.")
    with reading(source, "a file, folder or glob"):
        try:
            path = UPath(source)
            system = path.fs
        except ImportError:
            raise InputError(f"{source}: its file system is not installed. For S3, install shelfcast[s3].") from None
        system.invalidate_cache()
        if path.is_file():
            return _by_contents([_file(path, path.name, system.info(path.resolve().path), sheet, downloads)])
        root, found = _search(path)
        found = dict(_followed(system, found, frozenset()))
    found = {name.removeprefix(root.path).lstrip("/"): details for name, details in sorted(found.items())}
    _refuse_lake(
        source, "\n".join([*found, *(f"{log}/" for log in ("_delta_log", ".hoodie") if (root / log).is_dir())])
    )
    files = []
    for inside, details in found.items():
        if details["type"] == "directory" or _is_hidden(inside):
            continue
        if details["size"] and TABLES.search(inside.split("/")[-1]):
            files.append(_file(root / inside, f"{root.name}/{inside}", details, sheet, downloads))
        else:
            left_out.setdefault("files_skipped", []).append(f"{root.name}/{inside}")
    if not files:
        problem = "holds no Parquet, CSV or Excel file with anything in it" if path.is_dir() else "no such file"
        raise InputError(f"{source}: {problem}. Check the path.")
    with reading(source, "a folder of tables"):
        if repeated := copies(files):
            left_out["identical_files_set_aside"] = [f"{copy} repeats {first}" for copy, first in repeated.items()]
    return _by_contents([file for file in files if file.name not in repeated])


def _is_hidden(inside: str) -> bool:
    return any(part.startswith((".", "_", "~$", "lost+found")) and "=" not in part for part in inside.split("/"))


def _refuse_lake(source: str, names: str) -> None:
    for lake, pattern in LAKES.items():
        if re.search(pattern, names, re.M):
            raise InputError(
                f"{source}: holds {lake} table, whose folder keeps removed rows beside the live ones. "
                "Give the path of the Delta or Iceberg table itself, or export the live rows as Parquet."
            )


def _by_contents(files: list[File]) -> list[File]:
    """An edit may keep a file's size and times. An object store's tag already follows the contents."""
    if sum(file.size for file in files) > limits.SMALL_TABLE_BYTES:
        return files

    def hashed(file: File) -> File:
        with reading(file.name, "a file"):
            return replace(file, fingerprint=f"{contents(file.path)}:{file.sheet or ''}")

    return [hashed(file) if file.path.protocol in LOCAL else file for file in files]


def _check_readable(root: UPath, pattern: Sequence[str] = ()) -> None:
    """A search passes over the local folders that it cannot read. `pattern` has a part for each depth."""

    def refuse(error: OSError) -> None:
        if isinstance(error, PermissionError):
            raise InputError(f"{error.filename}: the folder cannot be read ({error.strerror}). Check its permissions.")

    for folder, inner, _ in os.walk(root.path, onerror=refuse) if root.protocol in LOCAL else ():
        depth = len(Path(folder).relative_to(root.path).parts)
        wanted = "*" if depth >= len(pattern) or "**" in pattern[: depth + 1] else pattern[depth]
        inner[:] = [name for name in fnmatch.filter(inner, wanted) if not _is_hidden(name)]


def _search(path: UPath) -> tuple[UPath, dict[str, Any]]:
    """The deepest folder that exists as spelled, and what the rest of the path matches in it."""
    if path.is_dir():
        _check_readable(path)
        return path, path.fs.find(path.path, detail=True)
    root = next((parent for parent in path.parents if parent.is_dir()), path.parent)
    pattern = re.sub(r"([*?[])", r"[\1]", root.path) + path.path.removeprefix(root.path)
    _check_readable(root, path.parts[len(root.parts) :])
    found = path.fs.glob(pattern, detail=True)
    if "**" not in pattern:
        for folder in [name for name, details in found.items() if details["type"] == "directory"]:
            found |= path.fs.find(folder, detail=True)
    return root, found


def _followed(system: Any, found: dict[str, Any], inside: frozenset[Path]) -> Iterator[tuple[str, Any]]:
    """A link stands for its target, whose changes the fingerprint must show. `inside` stops links that loop."""
    for name, details in found.items():
        target = Path(name).resolve() if details.get("islink") else None
        if target is None:
            yield name, details
        elif not target.is_dir():
            yield name, system.info(target) if target.exists() else details
        elif target not in inside and not Path(name).parent.resolve().is_relative_to(target):
            _check_readable(UPath(target))
            below = system.find(target, detail=True)
            below = {name + path.removeprefix(target.as_posix()): each for path, each in below.items()}
            yield from _followed(system, below, inside | {target})


def _file(path: UPath, name: str, details: dict[str, Any], sheet: str | None, downloads: Path | None) -> File:
    folders = [folder.partition("=") for folder in name.split("/")[:-1]]
    partitions = {
        unquote(key): None if value == HIVE_NULL else unquote(value) for key, equals, value in folders if key and equals
    }
    fingerprint = stamp(details) + (f":{sheet}" if sheet else "")
    return File(path, name, details["size"], fingerprint, tuple(partitions.items()), sheet, downloads=downloads)
