"""Why a planner may want to look at a series."""

import numpy as np
import polars as pl

from engine.models.features.history import MISSED_SALES, latest_states
from engine.panel import Panel
from engine.panel.arrays import Flags


def exceptions(panel: Panel, preprocessed: Panel, spiked: Flags) -> pl.Series:
    """`(series,)`: the first reason that applies, or null."""
    month = 4 * panel.timeline.calendar.short_window
    recent = np.s_[:, -month:]
    stopped = latest_states(preprocessed).select((MISSED_SALES > 10) & (pl.col("idle") < month))
    reasons = {
        "spike": spiked & (panel.sales[recent] > preprocessed.sales[recent]).any(axis=1),
        "new": panel.start >= panel.timeline.history,
        "stopped selling": stopped.to_series().to_numpy() & panel.on_sale(panel.timeline.history).any(axis=1),
    }
    chosen = np.select(list(reasons.values()), range(len(reasons)), len(reasons))
    return pl.Series("exception", [*reasons, None]).gather(chosen)
