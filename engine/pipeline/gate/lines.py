"""Faults in single series. Their lines are ordered from the mended input, and say so."""

import numpy as np
import polars as pl

from engine.data.ingest.ids import find
from engine.panel import Panel
from engine.panel.arrays import Flags


def mistyped_prices(panel: Panel, found: pl.DataFrame | None) -> dict[str, Flags]:
    """`(series,)`: whether a planned price was replaced for being far `dearer` or `cheaper` than the regular."""
    if found is None or found.is_empty():
        return dict.fromkeys(("dearer", "cheaper"), np.zeros(len(panel), bool))
    row = find(panel.ids, found, panel.keys)
    dearer = (found["planned_price"] > found["regular_price"]).to_numpy()[row]
    return {"dearer": (row >= 0) & dearer, "cheaper": (row >= 0) & ~dearer}


def line_faults(panel: Panel, mistyped: pl.DataFrame | None, exception: pl.Series) -> dict[str, Flags]:
    """`(series,)` flags, by the order's `reason`. `exception` is that of the shard's forecast."""
    return {
        "mistyped_price": np.logical_or(*mistyped_prices(panel, mistyped).values()),
        "unusual_sale": exception.eq_missing("spike").to_numpy(),
    }
