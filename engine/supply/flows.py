"""Demand and supply as running totals, so that any span of periods is one subtraction."""

from dataclasses import dataclass

import numpy as np

from engine.forecasting.distribution.demand import Demand
from engine.panel.arrays import Flags, Floats, Ints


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
    """`(3, series, periods + 1)`: means, variances and standard deviations of demand, summed before each period."""
    supplied: Floats
    """`(series, periods + 1)`: stock on hand and arrivals, summed before each period."""
    known: Ints
    """`(series,)`: the forecast is read up to here. Later periods repeat the average of the last seven."""
    correlation: Floats
    whole: Flags

    @staticmethod
    def of(demand: Demand, arrivals: Floats, known: Ints) -> "Flows":
        moments = np.stack([demand.mean, demand.variance, np.sqrt(demand.variance)])
        supplied = running(arrivals)
        supplied = np.where(demand.whole[:, None], np.floor(supplied + 1e-6), supplied)
        known = np.minimum(known, demand.mean.shape[1])
        return Flows(running(moments), supplied, known, demand.correlation.astype(float), demand.whole)

    def take(self, rows: Ints) -> "Flows":
        totals = self.totals.take(rows, axis=1)
        return Flows(totals, self.supplied[rows], self.known[rows], self.correlation[rows], self.whole[rows])

    def span(self, start: Ints, stop: Ints) -> Span:
        """Periods `start` to `stop - 1`. All shapes are `(series, spans)`, and `start` may have one column."""
        mean, variance, deviation = np.maximum(self._before(stop) - self._before(start), 0)
        correlation = self.correlation[:, None]
        shared = np.sqrt(correlation) * deviation
        return Span(mean, (1 - correlation) * variance + shared**2, shared)

    def supply_before(self, stop: Ints) -> Floats:
        return np.take_along_axis(self.supplied, np.minimum(stop, self.known[:, None]), axis=1)

    def _before(self, period: Ints) -> Floats:
        starts = np.arange(len(self.known))[:, None] * self.totals.shape[2]

        def at(periods: Ints) -> Floats:
            return self.totals.reshape(3, -1).take(starts + periods, axis=1)

        known = self.known[:, None]
        if (period <= known).all():
            return at(period)
        recent = np.minimum(known, 7)
        rate = (at(known) - at(known - recent)) / recent
        return at(np.minimum(period, known)) + rate * np.maximum(period - known, 0)


def running(values: Floats) -> Floats:
    """Sums along the last axis in float64, starting from 0."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, dtype=np.float64, out=sums[..., 1:])
    return sums
