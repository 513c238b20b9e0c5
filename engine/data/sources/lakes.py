"""Delta and Iceberg tables. Their folders keep removed files, so only their own libraries can say which rows count."""

import importlib
import importlib.util
from dataclasses import dataclass
from pathlib import Path

from upath import UPath

from engine import InputError
from engine.data.readers.arrow_part import ArrowPart
from engine.data.readers.files import reading

LIBRARIES = {"delta": "deltalake", "iceberg": "pyiceberg"}
ICEBERG_METADATA = ".metadata.json"


@dataclass(frozen=True)
class Snapshot:
    parts: list[ArrowPart]
    """At least one. A file that stays from one snapshot to the next keeps its name and fingerprint."""
    facts: dict[str, object]
    """For the manifest."""


def open_lake(source: str, downloads: Path | None = None) -> Snapshot | None:
    """At its latest snapshot. None if the path is no lake table."""
    if source.startswith(("http://", "https://")):
        return None
    try:
        path = UPath(source)
        _ = path.fs
    except (ImportError, ValueError):  # The reader of plain files explains these.
        return None
    with reading(source, "a file, folder or glob"):
        kind = "iceberg" if source.endswith(ICEBERG_METADATA) else _format(path)
        if kind is None:
            _refuse_a_part(path)
            return None
    if importlib.util.find_spec(LIBRARIES[kind]) is None:
        raise InputError(
            f'{source}: is a{"n" * (kind == "iceberg")} {kind.capitalize()} table, which needs the "lakes" extra. '
            'In the Shelfcast folder, run `uv sync --extra lakes` or `pip install ".[lakes]"`.'
        )
    with reading(source, f"a table in {kind.capitalize()}'s format"):
        return importlib.import_module(f"engine.data.sources.{kind}").open_snapshot(path, downloads)


def iceberg_metadata(table: UPath) -> list[UPath]:
    folder = table / "metadata"
    return [file for file in folder.iterdir() if ICEBERG_METADATA in file.name] if folder.is_dir() else []


def _format(path: UPath) -> str | None:
    return "delta" if (path / "_delta_log").is_dir() else "iceberg" if iceberg_metadata(path) else None


def _refuse_a_part(path: UPath) -> None:
    """A partition, or a glob of a table's files."""
    for inner, outer in zip([path, *path.parents], path.parents, strict=False):
        if not (inner.name == "data" or any(mark in inner.name for mark in "=*?[")):
            return
        if kind := _format(outer):
            raise InputError(
                f"{path}: is part of the {kind.capitalize()} table {outer}, whose folders keep removed rows beside "
                "the live ones. Give the table's own path."
            )
