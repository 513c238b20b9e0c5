"""The rules of thumb that every other model has to beat. Unobserved periods are passed over."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from engine.models.contract import Prediction
from engine.models.local import Local
from engine.panel import Panel
from engine.panel.arrays import Floats, kernel


class Naive(Local):
    """The last observation."""

    def predict(self, panel: Panel) -> Prediction:
        return _repeat(panel, season=1, window=1)


class SeasonalNaive(Local):
    """The last observation of the same weekday, week or month; the last of all where there is none."""

    def predict(self, panel: Panel) -> Prediction:
        seasonal = _repeat(panel, panel.timeline.season, window=1).mean
        return Prediction(np.where(np.isnan(seasonal), Naive().predict(panel).mean, seasonal))


@dataclass(frozen=True)
class MovingAverage(Local):
    """The mean of the last `window` observations: by default 28 days, 13 weeks or 12 months."""

    window: Annotated[int, Field(ge=1, le=100_000)] | None = None

    def predict(self, panel: Panel) -> Prediction:
        return _repeat(panel, season=1, window=self.window or panel.timeline.calendar.usual_window)


def _repeat(panel: Panel, season: int, window: int) -> Prediction:
    cycle = _recent_means(np.require(panel.observed(), np.float32, ["C", "W"]), season, window)
    return Prediction(np.take(cycle, np.arange(panel.timeline.horizon) % season, axis=1))


@kernel
def _recent_means(history: Floats, season: int, window: int) -> Floats:
    """`(series, season)`: for each period of the coming cycle, the mean of its last `window` observations."""
    series, periods = history.shape
    means = np.empty((series, season), np.float32)
    for row in range(series):
        for phase in range(season):
            total, count, period = 0.0, 0, periods + phase - season
            while period >= 0 and count < window:
                if not np.isnan(history[row, period]):
                    total += history[row, period]
                    count += 1
                period -= season
            means[row, phase] = total / count
    return means
