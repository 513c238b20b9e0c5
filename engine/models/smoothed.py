"""The default statistical models, which smooth sales cleared of season, events, price and promotions."""

from dataclasses import dataclass, replace

import numpy as np

from engine.models.contract import Prediction
from engine.models.features.history import FULL_EXPOSURE, latest_states
from engine.models.local import Local
from engine.models.theta import Theta
from engine.panel import Panel

REACH = 364
"""Periods that the level is fitted on. The effects carry what is older."""


@dataclass(frozen=True)
class Smoothed(Local):
    """Theta, with its smoothing chosen for each series."""

    def predict(self, panel: Panel) -> Prediction:
        if panel.effects is None:
            return Theta().predict(panel)
        timeline = panel.timeline
        first = max(timeline.history - REACH, 0)
        recent = replace(panel, sales=panel.sales[:, first:])
        if panel.in_stock is not None:
            recent = replace(recent, in_stock=panel.in_stock[:, first:])
        past, future = panel.effects[:, first : timeline.history], panel.effects[:, timeline.history :]
        with np.errstate(all="ignore"):
            cleared = recent.observed() / past
        cleared[past <= FULL_EXPOSURE / 2] = np.nan
        shorter = replace(timeline, first=timeline.dates[first], history=timeline.history - first)
        level = Panel(shorter, panel.keys, panel.ids, cleared, np.maximum(panel.start - first, 0))
        return Prediction(Theta(seasonal=False).predict(level).mean * future)


@dataclass(frozen=True)
class BaseRate(Local):
    """A fixed blend of four half-lives. It has nothing to fit, so nothing to overfit."""

    def predict(self, panel: Panel) -> Prediction:
        rate, timeline = latest_states(panel)["base"].to_numpy()[:, None], panel.timeline
        return Prediction(
            rate * (np.ones(timeline.horizon) if panel.effects is None else panel.effects[:, timeline.history :])
        )
