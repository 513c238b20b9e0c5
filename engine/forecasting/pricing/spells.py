"""History as the Poisson regression needs it: spells of constant price and drivers, in blocks of constant level.

Each block of each series has a level of its own, which takes up trend and slow season. The level is profiled out
exactly, so only moves within a block count as evidence, and a block in which nothing moves is dropped.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.forecasting.pricing.forms import term_values
from engine.forecasting.pricing.likelihood import Likelihood, accumulate
from engine.forecasting.pricing.terms import PRICE, Term
from engine.forecasting.pricing.tuning import PRICING
from engine.models.features.history import observed_cells
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints, batches, borrowing, kernel
from engine.panel.rows import Rows, as_rows, row_of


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

    def head(self, series: int) -> "Spells":
        """Those of the first so many series."""
        blocks = np.searchsorted(self.series, series)
        terms, sales, exposure = (values[: self.edges[blocks]] for values in (self.terms, self.sales, self.exposure))
        kept = self.series[:blocks], self.age[:blocks], self.recency[:blocks]
        return Spells(terms, sales, exposure, self.edges[: blocks + 1], *kept)

    def likelihood(self, coefficients: Floats, weights: Floats, groups: Ints, count: int) -> Likelihood:
        """The likelihood at `coefficients` `(series, terms)`, with blocks weighed and summed into `count` groups."""
        size = self.terms.shape[1]
        score, information = np.zeros((count, size)), np.zeros((count, size, size))
        misfit = np.zeros(len(self.series))
        arrays = (self.terms, self.sales, self.exposure, self.edges, self.series)
        accumulate(*arrays, np.ascontiguousarray(coefficients), weights, groups, score, information, misfit)
        return Likelihood(score, information, misfit)

    def misfit(self, coefficients: Floats) -> Floats:
        """`Likelihood.misfit` alone, which costs less."""
        return self.likelihood(coefficients, np.zeros(len(self.series)), np.zeros_like(self.series), 1).misfit


def block_starts(panel: Panel, blocks: int = PRICING.blocks) -> Ints:
    """The first period of each block. They are counted back from the origin."""
    history, longest = panel.timeline.history, panel.timeline.calendar.price_block
    length = longest if history >= 3 * longest else longest // 2  # Blocks check one another, so a few are needed.
    return np.unique(np.maximum(history - length * np.arange(1, blocks + 1), 0))


def telling_sales(panel: Panel, season: Floats, periods: slice) -> tuple[Floats, Floats]:
    """Sales and exposure, `(series, periods)` float32. Both are 0 where sales say nothing about demand."""
    sales, in_stock = panel.sales[:, periods], None if panel.in_stock is None else panel.in_stock[:, periods]
    return observed_cells(sales, season[:, periods], in_stock)


def find_spells(
    panel: Panel, season: Floats, terms: Sequence[Term], usual: Floats, blocks: int = PRICING.blocks
) -> Spells:
    """`usual` is `(series, terms)`."""
    starts = block_starts(panel, blocks)
    window = slice(starts[0], panel.timeline.history)
    sales, exposure = telling_sales(panel, season, window)
    sources = {term.driver: as_rows(term.source(panel)[:, window]) for term in terms}
    begins = np.zeros(sales.shape, bool)
    for source in sources.values():
        _mark_changes(source, begins)
    if PRICE in terms:
        _drop_far_prices(sources[None], np.array(usual[:, 0], np.float32), np.float32(PRICING.price_ratio), exposure)
    cells, sales, exposure, edges, block = _sum_spells(
        sales, exposure, begins, np.append(starts, window.stop) - starts[0]
    )

    rows, periods = np.divmod(cells, window.stop - window.start)
    values, by_term = np.empty((len(cells), len(terms)), np.float32), np.array(usual.T, np.float32, order="C")
    for spells in batches(len(cells), len(terms), 200_000):
        row = rows[spells]
        at = {stride: row * stride + periods[spells] for stride in {source.stride for source in sources.values()}}
        columns = np.empty((len(terms), len(row)), np.float32)
        for k, term in enumerate(terms):
            source = sources[term.driver]
            given = source.cells[at[source.stride]]
            columns[k] = term_values(term.form, given, given if term.is_switch else by_term[k][row])
        values[spells] = columns.T
    series, place = np.divmod(block, len(starts))
    age = len(starts) - 1 - place
    return Spells(values, sales, exposure, edges, series, age, 0.5 ** (age / panel.timeline.calendar.price_half_life))


@borrowing
def _mark_changes(source: Rows, begins: Flags) -> None:
    for row in range(len(begins)):
        bits, marks = row_of(source, row).view(np.int32), begins[row]  # As bits, NaN equals NaN.
        for period in range(len(bits) - 1):
            marks[period + 1] |= bits[period + 1] != bits[period]


@borrowing
def _drop_far_prices(prices: Rows, usual: Floats, ratio: np.float32, exposure: Floats) -> None:
    for row in range(len(exposure)):
        price, exposed, low, high = row_of(prices, row), exposure[row], usual[row] / ratio, usual[row] * ratio
        for period in range(len(price)):
            exposed[period] = np.float32(0) if (price[period] > high) | (price[period] < low) else exposed[period]


@kernel
def _sum_spells(
    sales: Floats, exposure: Floats, begins: Flags, bounds: Ints
) -> tuple[Ints, Floats, Floats, Ints, Ints]:
    """Each observed spell's first cell, sales and exposure, then the edges and numbers of the blocks that tell."""
    blocks = len(bounds) - 1
    most = begins.sum() + len(sales) * blocks
    cells, sold, exposed = np.empty(most, np.int64), np.empty(most, np.float32), np.empty(most, np.float32)
    edges, numbers = np.zeros(len(sales) * blocks + 1, np.int64), np.empty(len(sales) * blocks, np.int64)
    kept = 0
    for number in range(len(numbers)):
        row, block = divmod(number, blocks)
        count, period, total = edges[kept], bounds[block], 0.0
        while period < bounds[block + 1]:
            first, units, time = period, 0.0, 0.0
            while period == first or (period < bounds[block + 1] and not begins[row, period]):
                units, time, period = units + sales[row, period], time + exposure[row, period], period + 1
            if time > 0:
                cells[count], sold[count], exposed[count] = row * sales.shape[1] + first, units, time
                count, total = count + 1, total + units
        if count - edges[kept] > 1 and total > 0:
            numbers[kept], edges[kept + 1], kept = number, count, kept + 1
    return cells[: edges[kept]], sold[: edges[kept]], exposed[: edges[kept]], edges[: kept + 1], numbers[:kept]
