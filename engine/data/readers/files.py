"""From a path, folder or glob to the files that it stands for."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl
from upath import UPath

from engine import InputError

WORKBOOKS = r"\.(?:xls[xmb]?|ods)"
TABLES = re.compile(rf"(^[^.]*|\.(parquet|parq|pq|csv|tsv|tab|psv|txt|dat|gz|bz2|xz|zst|zip)|{WORKBOOKS})$", re.I)
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    path: UPath
    name: str
    size: int
    fingerprint: str
    partitions: tuple[tuple[str, str | None], ...] = ()
    """The columns that its folders spell, as in `store=12/`."""
    sheet: str | None = None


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


def list_files(source: str) -> list[File]:
    """In order of name. `book.xlsx#Prices` names a sheet."""
    sheet = None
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
            return [_file(path, path.name, system.info(path.resolve().path), sheet)]
        root, found = _search(path)
        found = dict(_followed(system, found, frozenset()))
    files = []
    for found_path, details in sorted(found.items()):
        inside = found_path.removeprefix(root.path).lstrip("/")
        hidden = any(part.startswith((".", "_", "~$")) and "=" not in part for part in inside.split("/"))
        if details["type"] != "directory" and details["size"] and not hidden and TABLES.search(inside.split("/")[-1]):
            files.append(_file(root / inside, f"{root.name}/{inside}", details, sheet))
    if not files:
        problem = "holds no Parquet, CSV or Excel file with anything in it" if path.is_dir() else "no such file"
        raise InputError(f"{source}: {problem}. Check the path.")
    return files


def _search(path: UPath) -> tuple[UPath, dict[str, Any]]:
    """The deepest folder that exists as spelled, and what the rest of the path matches in it."""
    if path.is_dir():
        return path, path.fs.find(path.path, detail=True)
    root = next((parent for parent in path.parents if parent.is_dir()), path.parent)
    pattern = re.sub(r"([*?[])", r"[\1]", root.path) + path.path.removeprefix(root.path)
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
            below = system.find(target, detail=True)
            below = {name + path.removeprefix(target.as_posix()): each for path, each in below.items()}
            yield from _followed(system, below, inside | {target})


def _file(path: UPath, name: str, details: dict[str, Any], sheet: str | None) -> File:
    version = next((details[key] for key in ("ETag", "etag", "mtime", "updated", "created") if key in details), "")
    folders = [folder.partition("=") for folder in name.split("/")[:-1]]
    partitions = {
        unquote(key): None if value == HIVE_NULL else unquote(value) for key, equals, value in folders if key and equals
    }
    fingerprint = f"{details['size']}:{version}" + (f":{sheet}" if sheet else "")
    return File(path, name, details["size"], fingerprint, tuple(partitions.items()), sheet)
