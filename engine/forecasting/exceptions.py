"""Why a planner may want to look at a series."""

import numpy as np
import polars as pl

from engine.forecasting.preprocessing import Preprocessed
from engine.models.features.history import MISSED_SALES, latest_states
from engine.panel import Panel


def exceptions(panel: Panel, prepared: Preprocessed) -> pl.Series:
    """`(series,)`: the first reason that applies, or null. `panel` is `prepared.panel`, cut at some horizon."""
    month, spikes, nothing = 4 * panel.timeline.calendar.short_window, prepared.spikes, np.zeros(len(panel), bool)
    stopped = latest_states(panel).select((MISSED_SALES > 10) & (pl.col("idle") < month))
    reasons = {
        "spike": np.isin(np.arange(len(panel)), spikes.rows[spikes.periods >= panel.timeline.history - month]),
        "new": panel.start >= panel.timeline.history,
        "stopped selling": stopped.to_series().to_numpy() & panel.on_sale(panel.timeline.history).any(axis=1),
        "shock": nothing if prepared.left_out is None else prepared.left_out[:, -month:].any(axis=1),
    }
    chosen = np.select(list(reasons.values()), range(len(reasons)), len(reasons))
    return pl.Series("exception", [*reasons, None]).gather(chosen)
