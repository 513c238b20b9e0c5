"""Faults in single series. Their lines are ordered from the mended input, and say so."""

import polars as pl

from engine.data.ingest import Dataset
from engine.data.ingest.ids import find
from engine.panel.arrays import Flags


def mistyped_prices(dataset: Dataset, shard: int, ids: pl.DataFrame) -> pl.DataFrame:
    """For each of `ids`: whether a planned price was replaced for being far `dearer` or `cheaper` than the regular."""
    found = dataset.mistyped_prices(shard)
    if found is None or found.is_empty():
        return pl.DataFrame({side: pl.repeat(False, ids.height, eager=True) for side in ("dearer", "cheaper")})
    dearer = (found["planned_price"] > found["regular_price"]).append(pl.Series([None], dtype=pl.Boolean))
    dearer = dearer.gather(find(ids, found, dataset.keys))
    return pl.DataFrame({"dearer": dearer, "cheaper": ~dearer}).fill_null(False)


def line_faults(dataset: Dataset, shard: int, ids: pl.DataFrame, exception: pl.Series) -> dict[str, Flags]:
    """`(series,)` flags, by the order's `reason`. `exception` is that of the shard's forecast."""
    return {
        "mistyped_price": mistyped_prices(dataset, shard, ids).to_numpy().any(axis=1),  # type: ignore[dict-item]
        "unusual_sale": exception.eq_missing("spike").to_numpy(),
    }
