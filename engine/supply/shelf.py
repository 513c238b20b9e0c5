"""Uncertain stock, carried forward through demand and dated arrivals when unmet demand is lost."""

from dataclasses import dataclass, fields

import numpy as np

from engine.forecasting.distribution.family import Distribution
from engine.panel.arrays import Flags, Floats, Ints, kernel
from engine.supply.flows import Flows, Span

_NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class Shelf:
    """Either the shelf is empty, or it holds what earlier sales have left. Every array is `(series, 1)`.

    The first case is exact. In the second, sales are known by two moments, which is exact when stock is ample.
    """

    supplied: Floats
    """All that has come in so far."""
    empty: Floats
    """The chance that all of it is sold."""
    left: Floats
    """The mean of the stock, if there is any."""
    variance: Floats
    """Its variance, if there is any."""
    link: Floats
    """The covariance of sales so far with the standardised level error."""

    @property
    def mean(self) -> Floats:
        return (1 - self.empty) * self.left

    def facing(self, span: Span) -> tuple[Floats, Floats, Floats, Floats]:
        """The two cases, on a new first axis: their chance, their stock, and the mean and variance of what draws on it.

        Stock on hand less the draw is the balance at the end of the span, before later arrivals.
        """
        shelf = np.hstack([self.supplied, self.empty, self.left, self.variance, self.link])
        return _facing(shelf, span.mean, span.variance, span.shared)

    def after(self, span: Span, supplied: Floats, whole: Flags) -> "Shelf":
        """The shelf at the end of a span, at whose start the supply so far rose to `supplied`."""
        chance, stock, mean, variance = self.facing(span)
        stock = stock + supplied - self.supplied
        # One unit below a whole stock, the tail's chance includes selling out exactly.
        edge = whole.astype(float)
        tails = Distribution.fit(mean, variance, whole).excess((stock - edge).ravel())
        out, first, second = (np.sum(chance * tail.reshape(mean.shape), axis=0) for tail in tails)
        lost = first - edge * out
        lost_square = second - edge * (2 * lost + out)
        balance = np.sum(chance * (stock - mean), axis=0)
        balance_square = np.sum(chance * (variance + (stock - mean) ** 2), axis=0)

        empty = np.where(out > 1 - _NEGLIGIBLE, 1, np.where(out < _NEGLIGIBLE, 0, out))
        some = np.maximum(1 - out, _NEGLIGIBLE)
        left = np.clip((balance + lost) / some, 0, supplied)
        left_variance = np.clip((balance_square - lost_square) / some - left**2, 0, left * (supplied - left))
        felt = 1 - (lost_square + balance * lost) / np.maximum(balance_square - balance**2, 1e-30)
        return Shelf(supplied, empty, left, left_variance, (self.link + span.shared) * np.clip(felt, 0, 1))


@kernel
def _facing(shelf: Floats, demand: Floats, noise: Floats, shared: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """`shelf` has the fields of a `Shelf` as columns. The others are those of a `Span`."""
    series, spans = demand.shape
    chance, stock = np.empty((2, series, 1)), np.zeros((2, series, 1))
    mean, variance = np.empty((2, series, spans)), np.empty((2, series, spans))
    for row in range(series):
        supplied, empty, left, left_variance = shelf[row, 0], shelf[row, 1], shelf[row, 2], shelf[row, 3]
        chance[0, row, 0], chance[1, row, 0], stock[1, row, 0] = empty, 1 - empty, supplied
        spread = (1 - empty) * (left_variance + empty * left**2)
        # High sales so far tell of a high level, and so of high demand to come.
        told = min(shelf[row, 4], np.sqrt(spread)) / max(spread, 1e-30)
        for span in range(spans):
            slope, usual = shared[row, span] * told, demand[row, span]
            if_empty, if_not = max(usual + slope * (1 - empty) * left, 0.0), max(usual - slope * empty * left, 0.0)
            dispersion = max(noise[row, span] - slope**2 * spread, 0.0) / max(usual, 1e-30)
            # A mean of 0 makes an impossible case free to evaluate.
            mean[0, row, span] = if_empty if empty > 0 else 0.0
            mean[1, row, span] = if_not + (supplied - left) if empty < 1 else 0.0
            variance[0, row, span] = dispersion * if_empty
            variance[1, row, span] = dispersion * if_not + (1 + slope) ** 2 * left_variance
    return chance, stock, mean, variance


def project(flows: Flows, until: Ints) -> Shelf:
    """The shelf just before the arrivals of period `until`. Between two arrivals, only total demand matters."""
    state = np.zeros((len(fields(Shelf)), len(until), 1))
    state[1] = 1
    since = np.zeros((len(until), 1), int)
    for period in range(1, until.max(initial=0) + 1):
        arriving = flows.supplied[:, min(period + 1, flows.supplied.shape[1] - 1)] > flows.supplied[:, period]
        rows = np.flatnonzero((period == until) | ((period < until) & arriving))
        some, stop = flows.take(rows), np.full((len(rows), 1), period)
        shelf = Shelf(*state[:, rows]).after(
            some.span(since[rows], stop), some.supply_before(stop), some.whole[:, None]
        )
        state[:, rows], since[rows] = list(vars(shelf).values()), period
    return Shelf(*state)
