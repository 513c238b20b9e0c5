"""The base of library models that take one series at a time."""

import logging
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from engine.models.contract import Prediction
from engine.models.inputs import driver_columns, fill_gaps, predict_in_batches, recent
from engine.models.local import Local
from engine.panel import Panel
from engine.panel.arrays import Floats
from engine.panel.timeline import Timeline

log = logging.getLogger(__name__)

RUNAWAY = 20
"""A forecast of more than this many times the series' largest value is a failed fit."""

LEAST_EVIDENCE = 4
"""A driver is used for a series if it was away from its usual value in this many observed periods."""


@dataclass(frozen=True)
class Series:
    """One series from its first observation on."""

    timeline: Timeline
    observed: Floats
    """`(periods,)`, NaN in gaps."""
    filled: Floats
    """`(periods,)`"""
    drivers: Floats
    """`(periods + horizon, drivers)`: those that this series' history can tell apart."""


class OneByOne(Local, ABC):
    uses_drivers = False

    @abstractmethod
    def forecast(self, series: Series) -> Floats:
        """`(horizon,)`. May raise, which gives the series up."""

    def predict(self, panel: Panel) -> Prediction:
        return predict_in_batches(panel, 1024, self._predict)

    def _predict(self, panel: Panel) -> Prediction:
        history, window = recent(panel)
        filled = fill_gaps(history).astype(np.float64)
        shape = (len(panel), panel.timeline.periods)
        columns = [np.broadcast_to(c, shape)[:, window] for c in (driver_columns(panel) if self.uses_drivers else [])]
        mean = np.empty((len(panel), panel.timeline.horizon))
        for row, first in enumerate(np.isfinite(history).argmax(axis=1)):
            observed = history[row, first:].astype(np.float64)
            drivers = _identifiable([column[row, first:] for column in columns], observed, panel.timeline.horizon)
            mean[row] = self._guarded(Series(panel.timeline, observed, filled[row, first:], drivers))
        return Prediction(mean)

    def _guarded(self, series: Series) -> Floats | float:
        lowest, highest = series.filled.min(), series.filled.max()
        if lowest == highest:
            return highest
        try:
            with np.errstate(all="ignore"):
                forecast = self.forecast(series)
        except Exception:  # These libraries raise errors of every type on a series that does not suit them.
            log.debug("%r gave a series up", self, exc_info=True)
            return np.nan
        return forecast if np.abs(forecast).max() <= RUNAWAY * highest else np.nan


def _identifiable(columns: list[Floats], observed: Floats, horizon: int) -> Floats:
    """The columns that vary enough where sales were observed, and are no combination of a constant and earlier ones."""
    kept = np.ones((len(observed) + horizon, 1))
    if not columns:
        return kept[:, 1:]
    seen = np.flatnonzero(np.isfinite(observed))
    for column in columns:
        past = column[seen].astype(np.float64)
        if (past != np.median(past)).sum() >= LEAST_EVIDENCE and kept.shape[1] <= len(seen) / 10:
            wider = np.column_stack([kept, column])
            if np.linalg.matrix_rank(wider[seen], tol=1e-4) == wider.shape[1]:
                kept = wider
    return kept[:, 1:]
