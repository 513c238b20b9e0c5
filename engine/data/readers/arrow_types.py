"""Columns of a Parquet file as cells, with the types that Polars lacks turned into ones that it has."""

import json
import uuid

import polars as pl
import pyarrow as pa

from engine.data.readers.grid import Cells, CodedCells, from_dictionary


def as_cells(column: pa.ChunkedArray, field: pa.Field) -> Cells:
    kind, extension = column.type, field.metadata or {}
    name, details = (
        extension.get(b"ARROW:extension:name", b"").decode(),
        extension.get(b"ARROW:extension:metadata", b""),
    )
    if isinstance(kind, pa.BaseExtensionType):
        name = kind.extension_name
        details = kind.__arrow_ext_serialize__() if isinstance(kind, pa.ExtensionType) else b""
        column, kind = column.cast(kind.storage_type), kind.storage_type
    if pa.types.is_dictionary(kind):
        return from_dictionary(column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())
    wide = pa.types.is_decimal256(kind)
    if wide and kind.scale:
        return pl.Series(column.cast(pa.float64())).alias("")
    has_offset = pa.types.is_timestamp(kind) and (kind.tz or "").startswith(("+", "-"))
    if not (wide or has_offset or kind == pa.binary(16) or name == "pandas.period"):
        return pl.Series(column).alias("")
    distinct = column.combine_chunks().dictionary_encode()
    if name == "pandas.period":
        import pandas as pd

        periods = pd.PeriodIndex.from_ordinals(distinct.dictionary.to_numpy(), freq=json.loads(details)["freq"])
        values = pl.Series(periods.start_time.strftime("%Y-%m-%d").tolist(), dtype=pl.String)
    elif kind == pa.binary(16):
        values = pl.Series([str(uuid.UUID(bytes=each)) for each in distinct.dictionary.to_pylist()], dtype=pl.String)
    else:
        values = pl.Series(distinct.dictionary.cast(pa.string()))
    return CodedCells(values, pl.Series(distinct.indices))
