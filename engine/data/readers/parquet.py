"""Parquet files, a few row groups at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from engine.data.readers import limits
from engine.data.readers.files import File, reading
from engine.data.readers.grid import Cells, RawRows, from_dictionary


@dataclass(frozen=True)
class Parquet:
    file: File
    columns: list[str]
    metadata: pq.FileMetaData
    typed = True
    usual_mark = "."

    def rows(self, positions: Sequence[int], counts: Counter[str]) -> Iterator[RawRows]:
        names = [self.columns[position] for position in positions]
        first = 1
        with reading(self.file.name, "Parquet"), self.file.path.open("rb") as stream:
            # Text comes as the file's own dictionaries: no string is copied or hashed per row.
            leaves = {self.metadata.schema.column(i).path for i in range(self.metadata.num_columns)}
            reader = pq.ParquetFile(stream, metadata=self.metadata, read_dictionary=list(leaves & set(names)))
            for table in self._tables(reader, list(dict.fromkeys(names))):
                yield RawRows([_cells(table[name]) for name in names], range(first, first + len(table)))
                first += len(table)

    def _tables(self, reader: pq.ParquetFile, names: list[str]) -> Iterator[pa.Table]:
        held: list[pa.RecordBatch] = []
        rows = 0
        for batch in reader.iter_batches(limits.BATCH_ROWS // 2, columns=names):
            held.append(batch)
            rows += len(batch)
            if rows >= limits.BATCH_ROWS // 2:
                yield pa.Table.from_batches(held)
                held, rows = [], 0
        if rows:
            yield pa.Table.from_batches(held)


def open_parquet(file: File) -> Parquet:
    with reading(file.name, "Parquet"), file.path.open("rb") as stream:
        reader = pq.ParquetFile(stream)
        return Parquet(file, reader.schema_arrow.names, reader.metadata)


def _cells(column: pa.ChunkedArray) -> Cells:
    if pa.types.is_dictionary(column.type):
        return from_dictionary(column.combine_chunks())
    return pl.Series(column).alias("")
