"""How earlier launches built up or faded, and which of them a young series resembles."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.panel.arrays import Floats, Ints

_KEPT = 4000
_CANDIDATES = 128
_COMMON = 8
"""The curve of all launches counts as this many analogues."""


@dataclass(frozen=True)
class LaunchCurves:
    """Launches that have been watched to the end of their youth. A step is a week of daily data, or else a period."""

    names: pl.Series
    rates: Floats
    """`(launches, steps)`, as shares of each launch's own mean."""
    levels: Floats
    """`(launches,)`: those means."""
    common: Floats
    """`(steps,)`: the curve of them all, which ends at about 1."""
    drift: float
    """The squared relative change in a launch's level, beyond `common` and chance."""

    def resembling(self, rates: Floats, seen: Ints, count: int) -> Ints:
        """`(series, count)`: the nearest launches by dynamic time warping, or -1 for a series with too little to show.

        Each row of `rates`, `(series, steps)`, is compared over its first `seen` steps with the launches that opened
        at the nearest level. Series of one age and level share those candidates, and are matched in one call.
        """
        count = min(count, len(self.levels) // 2)
        nearest = np.full((len(rates), count), -1)
        opening = (rates * (np.arange(rates.shape[1]) < seen[:, None])).sum(axis=1) / np.maximum(seen, 1)
        ready = np.flatnonzero((seen >= 2) & (opening > 0) & (count > 0))
        cells = np.column_stack([seen[ready], np.round(np.log2(opening[ready]))])
        for steps, band in np.unique(cells, axis=0).astype(int):
            rows = ready[(cells == (steps, band)).all(axis=1)]
            theirs = self.rates[:, :steps].mean(axis=1) + 1e-9
            candidates = np.argsort(np.abs(np.log2(theirs * self.levels) - band), kind="stable")[:_CANDIDATES]
            distances = _warped(
                rates[rows, :steps] / opening[rows, None], self.rates[candidates, :steps] / theirs[candidates, None]
            )
            nearest[rows] = candidates[np.argsort(distances, axis=1, kind="stable")[:, :count]]
        return nearest

    def shapes(self, nearest: Ints) -> Floats:
        """`(series, steps)`: the mean curve of each series' analogues, shrunk towards `common`."""
        total = np.tile(_COMMON * self.common / self.common.mean(), (len(nearest), 1))
        for launch in nearest.T:
            total += self.rates[launch] * (launch >= 0)[:, None]
        return _ending_at_one(total)


def fit_curves(names: pl.Series, sales: Floats, exposure: Floats, unit: float) -> LaunchCurves:
    """`sales` and `exposure` are `(launches, steps)`, and `unit` is the size of a small sale."""
    usable = np.flatnonzero((sales.sum(axis=1) > 0) & ((exposure > 0).mean(axis=1) > 0.7))
    usable = usable[names.gather(usable).arg_sort().to_numpy()][:: len(usable) // _KEPT + 1]
    sales, exposure = sales[usable], exposure[usable]
    levels = sales.sum(axis=1) / exposure.sum(axis=1)
    # A little exposure at the launch's own mean fills the steps that it spent out of stock.
    padding = 0.05 * exposure.mean(axis=1, keepdims=True)
    rates = (sales / levels[:, None] + padding) / (exposure + padding)
    weight = 1 / (1 + 4 * unit / sales.mean(axis=1))
    common = _ending_at_one((weight @ rates + 5) / (weight.sum() + 5))
    return LaunchCurves(names.gather(usable), rates, levels, common, _drift(sales, exposure * common, weight, unit))


def _drift(sales: Floats, exposure: Floats, weight: Floats, unit: float) -> float:
    early, late = ((part.sum(axis=1) for part in np.array_split(each, 2, axis=1)) for each in (sales, exposure))
    (sold_first, sold_then), (exposed_first, exposed_then) = early, late
    level = sales.sum(axis=1) / exposure.sum(axis=1)
    change = ((sold_then / exposed_then - sold_first / exposed_first) / level) ** 2
    chance = unit / level * (1 / exposed_first + 1 / exposed_then)
    return max(float((weight @ (change - chance) + 0.5) / (weight.sum() + 5)), 0.02)


def _ending_at_one(curves: Floats) -> Floats:
    return curves / curves[..., -max(1, curves.shape[-1] // 3) :].mean(axis=-1, keepdims=True)


def _warped(ours: Floats, theirs: Floats) -> Floats:
    """`(ours, theirs)` distances. Square roots even out the noise of counts; a curve may run one step early or late."""
    from dtaidistance import dtw

    both = np.sqrt(np.concatenate([ours, theirs]), dtype=np.float64)
    block = (0, len(ours)), (len(ours), len(both))
    distances = dtw.distance_matrix(both, block=block, compact=True, use_c=True, window=2, penalty=0.1)
    return np.reshape(distances, (len(ours), len(theirs)))
