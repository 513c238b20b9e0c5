"""Quantiles of many distributions: a walk for small counts, a table for gammas, a short search for large counts."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from engine.arrays import Flags, Floats, kernel
from engine.uncertainty.distribution.law import Law, chance_of_none, zero_or_gamma
from engine.uncertainty.distribution.search import first_crossing

_SHAPES = np.geomspace(1e-6, 1e14, 4096)
_EXACT_BELOW = 1e4
"""Above this mean, a gamma with the count's first three moments stands in for it. It is right to about one unit."""


def at_levels(law: Law, levels: Floats) -> Floats:
    """`(levels, cells)` float32, for rising levels."""
    found = np.empty((len(levels), len(law.mean)), np.float32)
    if not found.size:
        return found
    _walk(law.mean, law.dispersion, law.shift, law.whole, levels, found)
    left = np.isnan(found[-1])
    if len(cells := np.flatnonzero(~law.whole)):
        mean = law.mean[cells]
        found[:, cells] = mean * _looked_up(_fractional_table, mean / law.dispersion[cells], levels)
    if len(cells := np.flatnonzero(left & law.whole)):
        counts = law.take(cells)
        units = _looked_up(_gamma_table, _matching_shape(counts), levels)
        rows = [_count_at(counts, np.full(len(cells), level), unit) for level, unit in zip(levels, units, strict=True)]
        found[:, cells] = np.maximum.accumulate(rows)
    return found


def each_at(law: Law, levels: Floats) -> Floats:
    """The quantile of each cell at its own level."""
    levels = np.clip(levels, 1e-15, 1 - 1e-12, dtype=np.float64)
    found = np.empty(len(levels))
    gammas, counts = law.take(~law.whole), law.take(law.whole)
    shape = np.maximum(gammas.mean / gammas.dispersion, _SHAPES[0])
    found[~law.whole] = gammas.mean * _fractional(shape, levels[~law.whole])
    found[law.whole] = _search(counts, levels[law.whole], _cornish_fisher(counts, levels[law.whole]))
    return found


@kernel
def _walk(mean: Floats, dispersion: Floats, shift: Floats, whole: Flags, levels: Floats, found: Floats) -> None:
    """Count up from 0 past every level. Where that would take too long, the last level is left as NaN."""
    for cell in range(len(mean)):
        m, d = mean[cell], dispersion[cell]
        found[-1, cell] = np.nan
        if not whole[cell] or m > 500:
            continue
        total = mass = chance_of_none(m, d)
        if mass < 1e-250:
            continue
        k = 0
        for level in range(len(levels)):
            while total < levels[level] - 1e-14 and k < 2000:
                mass *= (m + (d - 1) * k) / (d * (k + 1))
                total += mass
                k += 1
            if k < 2000:
                found[level, cell] = k + shift[cell]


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


def _matching_shape(law: Law) -> Floats:
    """The shape of the gamma that is as skewed as each count."""
    return np.clip(law.mean * law.dispersion / np.maximum(law.dispersion - 0.5, 0.5) ** 2, _SHAPES[0], _SHAPES[-1])


def _cornish_fisher(law: Law, levels: Floats) -> Floats:
    normal, deviation = special.ndtri(levels), np.sqrt(law.mean * law.dispersion)
    return law.shift + law.mean + deviation * normal + np.minimum(law.dispersion - 0.5, deviation) * (normal**2 - 1) / 3


def _count_at(law: Law, levels: Floats, unit_gamma: Floats) -> Floats:
    gamma = law.mean + np.sqrt(law.mean * law.dispersion * _matching_shape(law)) * (unit_gamma - 1)
    found = np.maximum(np.round(np.where(law.dispersion < 1, _cornish_fisher(law, levels), gamma)), 0)
    small = np.flatnonzero(law.mean < _EXACT_BELOW)
    found[small] = _search(law.take(small), levels[small], found[small])
    return found


def _search(law: Law, levels: Floats, guess: Floats) -> Floats:
    beyond = 1 - levels + 1e-14
    return first_crossing(lambda at, x: law.take(at).above(x) - beyond[at], guess, np.ones(len(guess)), law.whole)
