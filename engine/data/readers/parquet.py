"""Parquet files, a few row groups at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import pyarrow as pa
import pyarrow.parquet as pq

from engine.data.readers import limits
from engine.data.readers.arrow_part import large_tables
from engine.data.readers.arrow_types import as_cells
from engine.data.readers.files import File, reading
from engine.data.readers.grid import RawRows


@dataclass(frozen=True)
class Parquet:
    file: File
    columns: list[str]
    metadata: pq.FileMetaData
    typed = True
    usual_mark = "."

    def rows(self, positions: Sequence[int], counts: Counter[str]) -> Iterator[RawRows]:
        names = [self.columns[position] for position in positions]
        groups = range(*self.file.span or [self.metadata.num_row_groups])
        first = 1  # Of a slice too: an error's row is found by reading the whole file.
        with reading(self.file.name, "Parquet"), self.file.path.open("rb") as stream:
            # Text comes as the file's own dictionaries: no string is copied or hashed per row.
            leaves = {
                leaf.path: leaf.physical_type
                for leaf in map(self.metadata.schema.column, range(self.metadata.num_columns))
            }
            reader = pq.ParquetFile(
                stream,
                metadata=self.metadata,
                read_dictionary=[name for name in set(names) if leaves.get(name) == "BYTE_ARRAY"],
                coerce_int96_timestamp_unit="us",  # or 9999-12-31 wraps round to 1816
            )
            rows = min(limits.BATCH_ROWS, limits.BATCH_CELLS // max(len(names), 1))
            batches = reader.iter_batches(rows, groups, list(dict.fromkeys(names)), use_threads=False)
            for table in large_tables(batches if groups else [], rows):
                # Spark's older timestamps are instants too, though they name no zone.
                columns = (
                    table[n].cast(pa.timestamp("us", "UTC")) if leaves.get(n) == "INT96" else table[n] for n in names
                )
                cells = [as_cells(column, table.field(name)) for name, column in zip(names, columns, strict=True)]
                yield RawRows(cells, range(first, first + len(table)))
                first += len(table)


def open_parquet(file: File) -> Parquet:
    with reading(file.name, "Parquet"):
        whole = replace(file, span=None, fingerprint=file.fingerprint.removesuffix(str(file.span)))
        return Parquet(file, *(_shared_footer(whole) if file.span else _footer(file)))


def _footer(file: File) -> tuple[list[str], pq.FileMetaData]:
    with file.path.open("rb") as stream:
        reader = pq.ParquetFile(stream)
        return reader.schema_arrow.names, reader.metadata


_shared_footer = lru_cache(maxsize=1)(_footer)
"""A huge file's takes as long to parse as one of its slices does to read."""
