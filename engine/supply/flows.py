"""Demand and supply as running totals, so that any span of periods is one subtraction."""

from dataclasses import dataclass

import numpy as np

from engine.forecasting.distribution.demand import Demand
from engine.panel.arrays import Flags, Floats, Ints, kernel


@dataclass(frozen=True)
class Span:
    """The demand of a run of periods."""

    mean: Floats
    variance: Floats
    shared: Floats
    """The standard deviation of the part that comes from the level error, which all periods share."""


@dataclass(frozen=True)
class Flows:
    totals: Floats
    """`(series, periods + 1, 3)`: means, variances and standard deviations of demand, summed before each period."""
    supplied: Floats
    """`(series, periods + 1)`: stock on hand and arrivals, summed before each period."""
    known: Ints
    """`(series,)`: the forecast is read up to here. Later periods repeat the average of the last seven."""
    correlation: Floats
    whole: Flags

    @staticmethod
    def of(demand: Demand, arrivals: Floats, known: Ints) -> "Flows":
        mean, variance = (np.ascontiguousarray(each, np.float64) for each in (demand.mean, demand.variance))
        totals, supplied = _running_totals(mean, variance, np.ascontiguousarray(arrivals, float), demand.whole.copy())
        known = np.minimum(known, demand.mean.shape[1], dtype=np.int64)
        return Flows(totals, supplied, known, demand.correlation.astype(float), demand.whole)

    def take(self, rows: Ints) -> "Flows":
        totals, supplied = self.totals.take(rows, axis=0), self.supplied.take(rows, axis=0)
        return Flows(totals, supplied, self.known[rows], self.correlation[rows], self.whole[rows])

    def span(self, start: Ints, stop: Ints) -> Span:
        """Periods `start` to `stop - 1`. All shapes are `(series, spans)`, and `start` may have one column."""
        start, stop = (np.ascontiguousarray(periods, np.int64) for periods in (start, stop))
        return Span(*_spans(self.totals, self.known, self.correlation, start, stop))

    def supply_before(self, stop: Ints) -> Floats:
        starts = np.arange(0, self.supplied.size, self.supplied.shape[1])[:, None]
        return self.supplied.take(starts + np.minimum(stop, self.known[:, None]))


@kernel
def _running_totals(mean: Floats, variance: Floats, arrivals: Floats, whole: Flags) -> tuple[Floats, Floats]:
    series, periods = mean.shape
    totals, supplied = np.zeros((series, periods + 1, 3)), np.zeros((series, periods + 1))
    for row in range(series):
        arrived = 0.0
        for period in range(periods):
            totals[row, period + 1, 0] = totals[row, period, 0] + mean[row, period]
            totals[row, period + 1, 1] = totals[row, period, 1] + variance[row, period]
            totals[row, period + 1, 2] = totals[row, period, 2] + np.sqrt(variance[row, period])
            arrived += arrivals[row, period]
            supplied[row, period + 1] = np.floor(arrived + 1e-6) if whole[row] else arrived
    return totals, supplied


@kernel
def _spans(totals: Floats, known: Ints, correlation: Floats, start: Ints, stop: Ints) -> Floats:
    """`(3, series, spans)`: the fields of `Span`."""
    found = np.empty((3, stop.shape[0], stop.shape[1]))
    for row in range(len(stop)):
        end, recent = known[row], min(known[row], 7)
        for moment in range(3):
            rate = (totals[row, end, moment] - totals[row, end - recent, moment]) / recent
            for span in range(stop.shape[1]):
                first, last = start[row, min(span, start.shape[1] - 1)], stop[row, span]
                forecast = totals[row, min(last, end), moment] - totals[row, min(first, end), moment]
                found[moment, row, span] = max(forecast + rate * (max(last, end) - max(first, end)), 0.0)
        root = np.sqrt(correlation[row])
        for span in range(stop.shape[1]):
            found[2, row, span] *= root
            found[1, row, span] = (1 - correlation[row]) * found[1, row, span] + found[2, row, span] ** 2
    return found


def running(values: Floats) -> Floats:
    """Sums along the last axis in float64, starting from 0."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, dtype=np.float64, out=sums[..., 1:])
    return sums
