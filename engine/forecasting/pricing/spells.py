"""History as the Poisson regression needs it: spells of constant price and drivers, in blocks of constant level.

Each block of each series has a level of its own, which takes up trend and slow season. The level is profiled out
exactly, so only moves within a block count as evidence, and a block in which nothing moves is dropped.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.forecasting.pricing.terms import PRICE, Term
from engine.forecasting.pricing.tuning import PRICING
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints, kernel


@dataclass(frozen=True)
class Spells:
    terms: Floats
    """`(spells, terms)` float32"""
    sales: Floats
    """`(spells,)` float32"""
    exposure: Floats
    """`(spells,)` float32: the season, summed over the time on sale."""
    edges: Ints
    """`(blocks + 1,)`: where each block's spells begin."""
    series: Ints
    """`(blocks,)`"""
    age: Ints
    """`(blocks,)`: 0 for the block that ends at the origin."""
    recency: Floats
    """`(blocks,)`: 1 for that block, and less for older ones."""

    @cached_property
    def freedom_and_size(self) -> tuple[Floats, Floats]:
        """`(blocks,)`: the spells beyond the one that the level uses up, and the mean sales of a spell."""
        count = np.diff(self.edges)
        return count - 1.0, np.add.reduceat(self.sales, self.edges[:-1], dtype=np.float64) / count

    def likelihood(self, coefficients: Floats, weights: Floats, groups: Ints, count: int) -> "Likelihood":
        """The likelihood at `coefficients` `(series, terms)`, with blocks weighed and summed into `count` groups."""
        size = self.terms.shape[1]
        score, information = np.zeros((count, size)), np.zeros((count, size, size))
        misfit = np.zeros(len(self.series))
        arrays = (self.terms, self.sales, self.exposure, self.edges, self.series)
        _accumulate(*arrays, np.ascontiguousarray(coefficients), weights, groups, score, information, misfit)
        return Likelihood(score, information, misfit)

    def misfit(self, coefficients: Floats) -> Floats:
        """`Likelihood.misfit` alone, which costs less."""
        return self.likelihood(coefficients, np.zeros(len(self.series)), np.zeros_like(self.series), 1).misfit


@dataclass(frozen=True)
class Likelihood:
    score: Floats
    """`(groups, terms)`: the slope of the log likelihood."""
    information: Floats
    """`(groups, terms, terms)`: its curvature."""
    misfit: Floats
    """`(blocks,)`: Pearson's chi-squared. A sale where almost none was expected has a bounded part."""


def block_starts(panel: Panel, blocks: int = PRICING.blocks) -> Ints:
    """The first period of each block. They are counted back from the origin."""
    history, longest = panel.timeline.history, panel.timeline.calendar.price_block
    length = longest if history >= 3 * longest else longest // 2  # Blocks check one another, so a few are needed.
    return np.unique(np.maximum(history - length * np.arange(1, blocks + 1), 0))


def telling_sales(panel: Panel, season: Floats, periods: slice) -> tuple[Floats, Floats]:
    """Sales and exposure, `(series, periods)` float32. Both are 0 where sales say nothing about demand."""
    sales, exposure = panel.sales[:, periods], season[:, periods]
    if panel.in_stock is not None:
        exposure = exposure * panel.in_stock[:, periods]
    seen = (sales >= 0) & (exposure > 0)
    return np.where(seen, sales, np.float32(0)), np.where(seen, exposure, 0).astype(np.float32, copy=False)


def find_spells(
    panel: Panel, season: Floats, terms: Sequence[Term], usual: Floats, blocks: int = PRICING.blocks
) -> Spells:
    """`usual` is `(series, terms)`."""
    starts = block_starts(panel, blocks)
    window = slice(starts[0], panel.timeline.history)
    sales, exposure = telling_sales(panel, season, window)
    begins = np.zeros(sales.shape, bool)
    begins[:, starts - starts[0]] = True
    for term in {term.driver: term for term in terms}.values():
        bits = term.source(panel)[:, window].view(np.int32)  # As bits, NaN equals NaN.
        begins[:, 1:] |= bits[:, 1:] != bits[:, :-1]
    cells = np.flatnonzero(begins)
    sales, exposure = np.add.reduceat(sales.ravel(), cells), np.add.reduceat(exposure.ravel(), cells)

    rows, periods = np.divmod(cells, window.stop - window.start)
    periods += starts[0]
    if PRICE in terms:
        ratio = PRICE.source(panel)[rows, periods] / usual[rows, 0]
        exposure[(ratio > PRICING.price_ratio) | (ratio < 1 / PRICING.price_ratio)] = 0
    block = rows * len(starts) + (np.searchsorted(starts, np.arange(window.stop), "right") - 1)[periods]
    telling = (np.bincount(block, exposure > 0) > 1) & (np.bincount(block, sales * (exposure > 0)) > 0)
    kept = np.flatnonzero(telling[block] & (exposure > 0))
    rows, periods, block = rows[kept], periods[kept], block[kept]

    values = np.empty((len(terms), len(kept)), np.float32)
    for k, term in enumerate(terms):
        values[k] = term.of(_cells(term.source(panel), rows, periods), usual[:, k].take(rows))
    edges = np.flatnonzero(np.diff(block, prepend=-1, append=-1))
    series, place = np.divmod(block[edges[:-1]], len(starts))
    age = len(starts) - 1 - place
    recency = 0.5 ** (age / panel.timeline.calendar.price_half_life)
    return Spells(np.ascontiguousarray(values.T), sales[kept], exposure[kept], edges, series, age, recency)


def _cells(values: Floats, rows: Ints, periods: Ints) -> Floats:
    return np.ascontiguousarray(values).take(rows * values.shape[1] + periods)


@kernel
def _accumulate(
    terms: Floats,
    sales: Floats,
    exposure: Floats,
    edges: Ints,
    series: Ints,
    coefficients: Floats,
    weights: Floats,
    groups: Ints,
    score: Floats,
    information: Floats,
    misfit: Floats,
) -> None:
    """Given a block's total, its spells' sales are multinomial."""
    size = terms.shape[1]
    share, centre = np.empty(len(sales)), np.empty(size)
    for block in range(len(series)):
        total = expected = 0.0
        centre[:] = 0.0
        for spell in range(edges[block], edges[block + 1]):
            effect = 0.0
            for k in range(size):
                effect += coefficients[series[block], k] * terms[spell, k]
            share[spell] = exposure[spell] * np.exp(min(max(effect, -20.0), 20.0))
            total += sales[spell]
            expected += share[spell]
            for k in range(size):
                centre[k] += share[spell] * terms[spell, k]
        for k in range(size):
            centre[k] /= expected
        group, first = groups[block], edges[block]
        for spell in range(first, edges[block + 1]):
            mean = share[spell] * total / expected
            misfit[block] += (sales[spell] - mean) ** 2 / max(mean, sales[spell] / 10)
            for k in range(size if weights[block] else 0):
                # Centring one side is enough. The other is measured from the first spell, and is mostly zero.
                if terms[spell, k] != terms[first, k]:
                    apart = weights[block] * (np.float64(terms[spell, k]) - terms[first, k])
                    score[group, k] += (sales[spell] - mean) * apart
                    for j in range(size):
                        information[group, k, j] += mean * apart * (terms[spell, j] - centre[j])
