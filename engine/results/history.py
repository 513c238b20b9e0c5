"""The run folder's `history/`: every node's whole past, packed as ingestion left it, so keeping it is only a copy.

A file has the name and the order of nodes of its file in `nodes/`, and a row for each `(nodes, periods)` array.
"""

from collections.abc import Mapping

import polars as pl
from upath import UPath

from engine.data.ingest.packing import Packed
from engine.panel.arrays import Floats, Ints
from engine.runtime.files import scan_parquet, write_parquet

PROMOTION = "promotion:"
"""Begins the name of a driver's array. The others are `sales`, `in_stock` and `price`."""


def write_history(arrays: Mapping[str, Packed | None], run: UPath, file: str) -> None:
    table = pl.DataFrame([{"name": name, **vars(packed)} for name, packed in arrays.items() if packed is not None])
    write_parquet(table, run / "history" / file, compression="uncompressed", statistics=False)


def read_history(run: UPath, file: str, rows: Ints) -> dict[str, Floats]:
    """Those rows of each array. One that depends on the date alone has the same row for all."""
    return {
        name: Packed(tuple(shape), *packed).unpack().take(rows, 0, mode="clip")
        for name, shape, *packed in scan_parquet(run / "history" / file).collect().iter_rows()
    }
