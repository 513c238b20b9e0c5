"""The default statistical models, which smooth sales cleared of season, events, price and promotions."""

from dataclasses import dataclass

import numpy as np

from engine.models.contract import Prediction
from engine.models.drifting_level import drifting_levels
from engine.models.features.history import FULL_EXPOSURE, latest_states
from engine.models.features.lanes import LANES
from engine.models.local import Local
from engine.models.theta import Theta
from engine.panel import Panel, observed_demand
from engine.panel.arrays import Floats, batches, kernel
from engine.panel.rows import Rows, as_rows, row_of

REACH = 364
"""Periods that the level is fitted on. The effects carry what is older."""


@dataclass(frozen=True)
class Smoothed(Local):
    """Theta, with its smoothing chosen for each series."""

    def predict(self, panel: Panel) -> Prediction:
        if panel.effects is None:
            return Theta().predict(panel)
        timeline = panel.timeline
        recent = slice(max(timeline.history - REACH, 0), timeline.history)
        mean, steps = np.empty((len(panel), timeline.horizon), np.float32), np.arange(1, timeline.horizon + 1)
        for rows in batches(len(panel), 1, 4 * LANES):
            in_stock = None if panel.in_stock is None else panel.in_stock[rows, recent]
            demand, effects = observed_demand(panel.sales[rows, recent], in_stock), panel.effects[rows, recent]
            level, drift = drifting_levels(_cleared(as_rows(demand), as_rows(effects)))
            mean[rows] = level[:, None] + drift[:, None] * steps
        return Prediction(np.maximum(mean, 0) * panel.effects[:, timeline.history :])


@kernel
def _cleared(demand: Rows, effects: Rows) -> Floats:
    """NaN where the effects leave too little to tell the level from."""
    cleared = np.empty(demand.shape, np.float32)
    for row in range(len(cleared)):
        y, e = row_of(demand, row), row_of(effects, row)
        for period in range(len(y)):
            cleared[row, period] = y[period] / e[period] if e[period] > FULL_EXPOSURE / 2 else np.float32(np.nan)
    return cleared


@dataclass(frozen=True)
class BaseRate(Local):
    """A fixed blend of four half-lives. It has nothing to fit, so nothing to overfit."""

    def predict(self, panel: Panel) -> Prediction:
        rate, timeline = latest_states(panel)["base"].to_numpy()[:, None], panel.timeline
        return Prediction(
            rate * (np.ones(timeline.horizon) if panel.effects is None else panel.effects[:, timeline.history :])
        )
