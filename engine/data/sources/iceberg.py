"""An Iceberg table at one snapshot, through `pyiceberg`, with no catalogue."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io import InputFile
from pyiceberg.io.fsspec import FsspecFileIO, FsspecInputFile
from pyiceberg.io.pyarrow import ArrowScan
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import DataScan, FileScanTask
from pyiceberg.table.metadata import TableMetadata
from upath import UPath

from engine import InputError
from engine.data.readers.arrow_part import ArrowPart
from engine.data.readers.downloads import at_hand
from engine.data.readers.files import reading
from engine.data.sources.lakes import ICEBERG_METADATA, Snapshot, iceberg_metadata


class _Files(FsspecFileIO):
    """Finds endpoints and credentials as every other path does, and downloads a file once."""

    def __init__(self, size: int = 0, downloads: Path | None = None) -> None:
        super().__init__({})
        self._size, self._downloads = size, downloads

    def new_input(self, location: str) -> InputFile:  # type: ignore[override]
        path = at_hand(UPath(re.sub(r"^s3[an]:", "s3:", location)), self._size, self._downloads)
        return FsspecInputFile(path.path, path.fs)


def open_snapshot(path: UPath, downloads: Path | None) -> Snapshot:
    file = path if path.name.endswith(ICEBERG_METADATA) else _latest_metadata(path)
    metadata, table = FromInputFile.table_metadata(_Files().new_input(str(file))), file.parent.parent.name
    schema, parts = metadata.schema(), []
    columns = [field.name for field in schema.fields]
    for task in sorted(DataScan(metadata, _Files()).plan_files(), key=lambda task: task.file.file_path):
        name = f"{table}/{task.file.file_path.removeprefix(metadata.location).lstrip('/')}"
        mark = f"{metadata.table_uuid}:{schema.schema_id}:{sorted(each.file_path for each in task.delete_files)}"
        batches = partial(_batches, name, metadata, [task], downloads)
        parts.append(ArrowPart(name, task.file.file_size_in_bytes, mark, columns, batches))
    empty = ArrowPart(table, 0, "empty", columns, partial(_batches, table, metadata, [], None))
    facts: dict[str, object] = {"format": "iceberg", "snapshot": metadata.current_snapshot_id, "metadata": file.name}
    return Snapshot(parts or [empty], facts)


def _latest_metadata(table: UPath) -> UPath:
    """Only a catalogue knows which is current. It is the last, unless a failed commit has left a rival."""
    numbered = [(int(found[1]), file) for file in iceberg_metadata(table) if (found := re.match(r"v?(\d+)", file.name))]
    last = max((number for number, _ in numbered), default=0)
    latest = sorted(file.name for number, file in numbered if number == last)
    if len(latest) != 1 or sum(number == 0 for number, _ in numbered) > 1:
        raise InputError(
            f"{table}: cannot tell which file in metadata/ is current, as a commit failed or the table was made twice. "
            "Give the path of the .metadata.json file that the catalogue names."
        )
    return table / "metadata" / latest[0]


def _batches(
    name: str, metadata: TableMetadata, tasks: list[FileScanTask], downloads: Path | None, columns: list[str]
) -> Iterator[pa.RecordBatch]:
    with reading(name, "a file of an Iceberg table"):
        files = _Files(sum(task.file.file_size_in_bytes for task in tasks), downloads)
        yield from ArrowScan(metadata, files, metadata.schema().select(*columns), AlwaysTrue()).to_record_batches(tasks)
