"""Rows from a database on their way into Parquet files, with the sums that will vouch for them on later nights."""

import uuid
from contextlib import ExitStack

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from upath import UPath

from engine.runtime.files import writing

FILE_ROWS = 2**24
"""Files are read side by side, so a large table makes several."""
SUM_SCALE = 1024
"""Numbers are summed as whole multiples of its inverse, so that the order of adding them makes no difference."""


def summed_columns(schema: pa.Schema) -> list[str]:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return [field.name for field in schema if any(check(field.type) for check in checks)]


class ExtractWriter(ExitStack):
    """A file appears only once it is whole."""

    def __init__(self, folder: UPath, schema: pa.Schema) -> None:
        super().__init__()
        self._folder, self._schema, self._room = folder, schema, 0
        self.names: list[str] = []
        self.sums = np.zeros(1 + len(summed_columns(schema)))
        """The number of rows, and the sum of each of `summed_columns`."""

    def write(self, batch: pa.RecordBatch) -> None:
        if self._room <= 0:
            self.close()
            self.names.append(f"{uuid.uuid4().hex}.parquet")
            file = self.enter_context(writing(self._folder / self.names[-1]))
            writer = pq.ParquetWriter(file, self._schema, compression="lz4", write_statistics=False)
            self._writer, self._room = self.enter_context(writer), FILE_ROWS
        self._writer.write_batch(batch)
        self._room -= len(batch)
        numbers = (batch[name].cast(pa.float64(), safe=False) for name in summed_columns(self._schema))
        self.sums += [
            len(batch),
            *(pc.sum(pc.floor(pc.multiply(column, SUM_SCALE))).as_py() or 0 for column in numbers),
        ]


def row_hashes(batch: pa.RecordBatch, columns: list[str] | None = None) -> np.ndarray:
    """`(rows,)`. Polars' hashes change between its versions, which costs no more than reading the table again."""
    frame = pl.DataFrame(batch if columns is None else batch.select(columns))
    return frame.hash_rows().to_numpy() if frame.width else np.zeros(0, np.uint64)
