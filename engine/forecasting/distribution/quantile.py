"""Quantiles of many distributions: a walk for small counts, a table for gammas, a short search for large counts."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from engine.forecasting.distribution.family import Distribution, chance_of_none, zero_or_gamma
from engine.forecasting.distribution.search import first_crossing
from engine.panel.arrays import Flags, Floats, kernel

_SHAPES = np.geomspace(1e-6, 1e14, 4096)
_EXACT_BELOW = 1e4
"""Above this mean, a gamma with the count's first three moments stands in for it. It is right to about one unit."""
_MOST_STEPS = 2000
_ABREAST = 32
"""Cells that walk in step, so that the processor does several at once. Neighbours are mostly of one series."""


def at_levels(distribution: Distribution, levels: Floats) -> Floats:
    """`(levels, cells)` float32, for rising levels."""
    found = np.empty((len(levels), len(distribution.mean)), np.float32)
    if not found.size:
        return found
    _walk(distribution.mean, distribution.dispersion, distribution.shift, distribution.whole, levels, found)
    left = np.isnan(found[-1])
    if len(cells := np.flatnonzero(~distribution.whole)):
        mean = distribution.mean[cells]
        found[:, cells] = mean * _looked_up(_fractional_table, mean / distribution.dispersion[cells], levels)
    if len(cells := np.flatnonzero(left & distribution.whole)):
        counts = distribution.take(cells)
        units = _looked_up(_gamma_table, _matching_shape(counts), levels)
        rows = [_count_at(counts, np.full(len(cells), level), unit) for level, unit in zip(levels, units, strict=True)]
        found[:, cells] = np.maximum.accumulate(rows)
    return found


def each_at(distribution: Distribution, levels: Floats) -> Floats:
    """The quantile of each cell at its own level."""
    levels = np.clip(levels, 1e-15, 1 - 1e-12, dtype=np.float64)
    found = np.empty(len(levels))
    gammas, counts = distribution.take(~distribution.whole), distribution.take(distribution.whole)
    shape = np.maximum(gammas.mean / gammas.dispersion, _SHAPES[0])
    found[~distribution.whole] = gammas.mean * _fractional(shape, levels[~distribution.whole])
    found[distribution.whole] = _search(
        counts, levels[distribution.whole], _cornish_fisher(counts, levels[distribution.whole])
    )
    return found


@kernel
def _walk(mean: Floats, dispersion: Floats, shift: Floats, whole: Flags, levels: Floats, found: Floats) -> None:
    """Count up from 0 past every level. Where that would take too long, the last level is left as NaN."""
    mass, total, first, more = np.empty(_ABREAST), np.empty(_ABREAST), np.empty(_ABREAST), np.empty(_ABREAST)
    counts = np.empty((len(levels), _ABREAST))
    for begin in range(0, len(mean), _ABREAST):
        cells = min(_ABREAST, len(mean) - begin)
        for lane in range(cells):
            m, d = mean[begin + lane], dispersion[begin + lane]
            none = chance_of_none(m, d) if whole[begin + lane] and m <= 500 else 0.0
            mass[lane], total[lane] = (none, none) if none >= 1e-250 else (0.0, np.nan)
            first[lane], more[lane] = m / d, (d - 1) / d
        counts[:] = 0
        passed = 0  # Levels that every lane has passed.
        for k in range(_MOST_STEPS):
            for level in range(passed, len(levels)):
                goal, short = levels[level] - 1e-14, 0.0
                for lane in range(cells):
                    step = 1.0 if total[lane] < goal else 0.0
                    counts[level, lane] += step
                    short += step
                passed += short == 0
            if passed == len(levels):
                break
            share = 1 / (k + 1)
            for lane in range(cells):
                grown = mass[lane] * (first[lane] + more[lane] * k) * share
                mass[lane] = grown if grown > 1e-290 else 0.0  # Arithmetic on anything smaller is very slow.
                total[lane] += mass[lane]
        for level in range(len(levels)):
            row, shifts = found[level, begin:], shift[begin:]
            for lane in range(cells):
                reached = (counts[level, lane] < _MOST_STEPS) & (total[lane] > 0)
                row[lane] = counts[level, lane] + shifts[lane] if reached else np.nan


@lru_cache(maxsize=256)
def _gamma_table(level: float) -> Floats:
    return special.gammaincinv(_SHAPES, level) / _SHAPES


@lru_cache(maxsize=256)
def _fractional_table(level: float) -> Floats:
    return _fractional(_SHAPES, np.array(level))


def _fractional(steadiness: Floats, levels: Floats) -> Floats:
    """Quantiles of fractional demand with mean 1."""
    present, shape = zero_or_gamma(steadiness)
    return special.gammaincinv(shape, np.maximum(1 - (1 - levels) / present, 0)) / (shape * present)


def _looked_up(table_at: Callable[[float], Floats], shape: Floats, levels: Floats) -> Floats:
    """`(levels, cells)`: quantiles at mean 1. A blend of two columns keeps the levels in order."""
    place = np.log(np.clip(shape, _SHAPES[0], _SHAPES[-2]) / _SHAPES[0]) / np.log(_SHAPES[1] / _SHAPES[0])
    column = place.astype(np.intp)
    share = place - column
    found = np.empty((len(levels), len(shape)))
    for row, table in zip(found, map(table_at, levels), strict=True):
        row[:] = table[column] + share * np.diff(table)[column]
    return found


def _matching_shape(distribution: Distribution) -> Floats:
    """The shape of the gamma that is as skewed as each count."""
    return np.clip(
        distribution.mean * distribution.dispersion / np.maximum(distribution.dispersion - 0.5, 0.5) ** 2,
        _SHAPES[0],
        _SHAPES[-1],
    )


def _cornish_fisher(distribution: Distribution, levels: Floats) -> Floats:
    normal, deviation = special.ndtri(levels), np.sqrt(distribution.mean * distribution.dispersion)
    return (
        distribution.shift
        + distribution.mean
        + deviation * normal
        + np.minimum(distribution.dispersion - 0.5, deviation) * (normal**2 - 1) / 3
    )


def _count_at(distribution: Distribution, levels: Floats, unit_gamma: Floats) -> Floats:
    gamma = distribution.mean + np.sqrt(distribution.mean * distribution.dispersion * _matching_shape(distribution)) * (
        unit_gamma - 1
    )
    found = np.maximum(np.round(np.where(distribution.dispersion < 1, _cornish_fisher(distribution, levels), gamma)), 0)
    small = np.flatnonzero(distribution.mean < _EXACT_BELOW)
    found[small] = _search(distribution.take(small), levels[small], found[small])
    return found


def _search(distribution: Distribution, levels: Floats, guess: Floats) -> Floats:
    beyond = 1 - levels + 1e-14
    return first_crossing(
        lambda at, x: distribution.take(at).above(x) - beyond[at], guess, np.ones(len(guess)), distribution.whole
    )
