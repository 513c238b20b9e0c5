"""The aggregates as a panel of their own. Their effects are their leaves', so they know of promotions and launches."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.forecasting.seasonality.profile import apply_profile
from engine.forecasting.tuning import SEASONALITY
from engine.models.features.history import sales_and_exposure
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints, kernel
from engine.panel.rows import Rows, as_rows, row_of
from hierarchy import Membership, Partial


@dataclass(frozen=True)
class LeafSums:
    """Of the leaves under each of some aggregates, at one origin."""

    history: int
    values: Floats
    """`(nodes, 2 * history + periods)` float32: `sales`, `unseen` and `expected`, side by side."""

    @staticmethod
    def zeros(nodes: int, history: int, horizon: int) -> "LeafSums":
        return LeafSums(history, np.zeros((nodes, 3 * history + horizon), np.float32))

    @property
    def sales(self) -> Floats:
        return self.values[:, : self.history]

    @property
    def unseen(self) -> Floats:
        """The part of `expected` that was out of stock or unobserved."""
        return self.values[:, self.history : 2 * self.history]

    @property
    def expected(self) -> Floats:
        """Each leaf's long-run rate times its effects, while it is on sale, in the past and the future."""
        return self.values[:, 2 * self.history :]

    def take(self, rows: Ints | slice) -> "LeafSums":
        return LeafSums(self.history, self.values[rows])

    def shown(self, periods: int) -> Floats:
        """`(nodes, periods)`: the share of demand that sales could show, in the last periods of history."""
        expected = self.expected[:, : self.history][:, -periods:]
        return np.clip(1 - self.unseen[:, -periods:] / np.maximum(expected, 1e-20), 0, 1)


def sum_leaves(panel: Panel, mean: Floats, membership: Membership) -> Partial:
    """One shard's part of `LeafSums.values`, from a preprocessed panel and its base forecast."""
    assert panel.effects is not None
    summing = membership.summing
    cells, effects = summing.cells.indices.reshape(len(membership), -1), as_rows(panel.effects)
    sums = _sum_cells(*sales_and_exposure(panel), effects, panel.on_sale(), mean, cells, summing.cells.shape[0])
    return Partial(summing.rows, summing.rollup.astype(np.float32) @ sums)


@kernel
def _sum_cells(
    sales: Floats, exposure: Floats, effects: Rows, on_sale: Flags, mean: Floats, cells: Ints, count: int
) -> Floats:
    """Added into each leaf's `cells`. A leaf with no history has the rate of its forecast."""
    history, periods = sales.shape[1], effects.shape[1]
    sums, listed = np.zeros((count, 2 * history + periods), np.float32), np.empty(periods, np.float32)
    for row in range(len(sales)):
        effect, units, exposed = row_of(effects, row), np.float32(0), np.float32(0)
        for period in range(periods):
            listed[period] = effect[period] * on_sale[row, period]
        for period in range(history):
            units, exposed = units + sales[row, period], exposed + exposure[row, period]
        rate = units / exposed if exposed > 0 else mean[row].sum() / max(listed[history:].sum(), np.float32(1e-9))
        for cell in cells[row]:
            sold, unseen, expected = sums[cell, :history], sums[cell, history:], sums[cell, 2 * history :]
            for period in range(history):
                sold[period] += sales[row, period]
            for period in range(history):
                unseen[period] += rate * (listed[period] - exposure[row, period])
            for period in range(periods):
                expected[period] += rate * listed[period]
    return sums


def aggregate_panel(nodes: pl.DataFrame, sums: LeafSums, like: Panel) -> Panel:
    """`like` is any panel of the run: it gives the dates and the event lists."""
    history = sums.history
    like = like.until(history, sums.expected.shape[1] - history)
    past, share = sums.expected[:, :history], sums.shown(history)
    start = (past > 0).argmax(axis=1).astype(np.int32)
    sales = np.where((np.arange(history) >= start[:, None]) & (share > 1e-4), sums.sales, np.float32("nan"))
    usual = past.sum(axis=1, keepdims=True) / np.maximum(np.count_nonzero(past, axis=1, keepdims=True), 1)
    effects = np.divide(sums.expected, usual, out=np.ones(sums.expected.shape, np.float32), where=usual > 0)
    drivers = {name: like.drivers[name] for name in like.event_lists}
    panel = Panel(like.timeline, tuple(nodes.columns), nodes.fill_null(""), sales, start, share, drivers=drivers)
    apply_profile(
        like.timeline,
        *sales_and_exposure(replace(panel, effects=effects)),
        SEASONALITY.aggregate_profile_sd**2,
        effects,
    )
    return replace(panel, effects=effects)
