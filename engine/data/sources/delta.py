"""A Delta table at one version, through `deltalake`."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs
from deltalake import DeltaTable
from deltalake.exceptions import DeltaProtocolError
from upath import UPath

from engine.data.readers.arrow_part import ArrowPart
from engine.data.readers.downloads import at_hand
from engine.data.readers.files import reading
from engine.data.sources.lakes import Snapshot


def open_snapshot(path: UPath, downloads: Path | None) -> Snapshot:
    table, parts = _open(path, None), []
    schema, identity = pa.schema(table.schema().to_arrow()), table.metadata().id
    try:
        # Only to list the files, so the file system is never used.
        fragments = list(table.to_pyarrow_dataset(filesystem=pyarrow.fs.LocalFileSystem()).get_fragments())
    except DeltaProtocolError:  # Deletion vectors or renamed columns, which only the library's own scan applies.
        fragments = []
    sizes = pa.table(table.get_add_actions())["size_bytes"].to_pylist()
    for fragment in sorted(fragments, key=lambda fragment: fragment.path):
        name, file = f"{path.name}/{fragment.path}", path / fragment.path
        size = sum(sizes) // len(sizes) if path.protocol else file.stat().st_size
        batches = partial(_file_batches, name, file, size, downloads, schema, fragment.partition_expression)
        parts.append(ArrowPart(name, size, f"{identity}:{schema}", schema.names, batches))
    batches = partial(_table_batches, path, table.version())
    whole = ArrowPart(path.name, sum(sizes), f"{identity}:{table.version()}", schema.names, batches)
    return Snapshot(parts or [whole], {"format": "delta", "version": table.version()})


def _open(path: UPath, version: int | None) -> DeltaTable:
    plain_http = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://") and path.protocol.startswith("s3")
    return DeltaTable(str(path), version=version, storage_options={"allow_http": "true"} if plain_http else None)


def _file_batches(
    name: str,
    file: UPath,
    size: int,
    downloads: Path | None,
    schema: pa.Schema,
    partition: ds.Expression,
    columns: list[str],
) -> Iterator[pa.RecordBatch]:
    with reading(name, "Parquet"):
        file = at_hand(file, size, downloads)
        system = file.fs if file.protocol else pyarrow.fs.LocalFileSystem()
        parquet = ds.ParquetFileFormat(coerce_int96_timestamp_unit="us")
        fragment = parquet.make_fragment(file.path, system, partition_expression=partition)
        yield from fragment.to_batches(schema=schema, columns=columns, use_threads=False)


def _table_batches(path: UPath, version: int, columns: list[str]) -> Iterator[pa.RecordBatch]:
    with reading(path.name, "a Delta table"):
        yield from pa.RecordBatchReader.from_stream(_open(path, version).scan(columns))
