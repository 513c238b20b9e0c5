"""Stock on hand and open orders, as arrivals in each period."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.data.ingest.ids import find
from engine.job.stock import FAULT, Stock
from engine.panel.arrays import Flags, Floats, Ints
from engine.supply.flows import running
from engine.supply.reasons import CODES


@dataclass(frozen=True)
class InventoryPosition:
    on_hand: Floats
    """`(series,)`. Negative only as a backlog of backorders."""
    unknown: Flags
    """`(series,)`: the inventory table does not say what is on hand."""
    receipts: Floats
    """`(series, periods + 1)`: scheduled receipts, with those beyond the horizon in the last column."""

    fault: Ints
    """`(series,)`: one of `reasons.CODES` where its records had to be mended, or 0."""
    inherited: Floats
    """`(series,)`: the part of `on_hand` that is its predecessors' stock."""

    @staticmethod
    def of(on_hand: Floats, receipts: Floats) -> "InventoryPosition":
        """From records that are beyond doubt."""
        none = np.zeros(len(on_hand), bool)
        return InventoryPosition(on_hand, none, receipts, none.astype(np.int8), np.zeros(len(on_hand)))

    def arrivals(self) -> Floats:
        """`(series, periods)`, with the stock on hand in the first period."""
        arrivals = self.receipts[:, :-1].copy()
        arrivals[:, 0] += self.on_hand
        return arrivals


def aligned(table: pl.DataFrame, ids: pl.DataFrame, keys: tuple[str, ...]) -> pl.DataFrame:
    """A row of `table` for each of `ids`, all null where it has none."""
    return table[pl.Series(find(ids, table, keys)).replace(-1, None)] if table.height else table.clear(ids.height)


def read_position(
    stock: Stock,
    keys: pl.DataFrame,
    horizon: int,
    patience: Floats,
    inventory: pl.DataFrame | None,
    open_orders: pl.DataFrame | None,
    counts: Counter[str],
) -> InventoryPosition:
    """`inventory` has a row for each of `keys`, in their order. Orders overdue by more than `patience` are dropped."""
    on_hand = np.zeros(keys.height) if inventory is None else inventory["on_hand"].cast(pl.Float64).to_numpy()
    if inventory is None:
        counts["series_taken_as_empty_with_no_inventory"] += keys.height
    unknown = ~np.isfinite(on_hand)
    on_hand = np.where(unknown, 0, on_hand)
    counts["series_missing_from_inventory"] += int(unknown.sum())
    if stock.shortage == "lost":
        counts["negative_stock_taken_as_zero"] += int((on_hand < 0).sum())
        on_hand = np.maximum(on_hand, 0)

    receipts, stale = np.zeros((keys.height, horizon + 1)), np.zeros(keys.height, bool)
    if open_orders is not None and open_orders.height and keys.height:
        row = find(open_orders, keys, keys.columns)
        period, quantity = open_orders["period"].to_numpy(), open_orders["quantity"].cast(pl.Float64).to_numpy()
        known, sound = row >= 0, np.isfinite(quantity) & (quantity >= 0)
        counts["open_orders_without_a_quantity"] += int((known & ~sound).sum())
        dropped = known & sound & (-period > patience[row]) & (stock.overdue == "expected")
        stale[row[dropped]], sound = True, sound & ~dropped
        counts["stale_open_orders_dropped"] += int(dropped.sum())
        counts[f"overdue_orders_{stock.overdue}"] += int((known & sound & (period < 0)).sum())
        kept = known & sound & ((period >= 0) | (stock.overdue == "expected"))
        np.add.at(receipts, (row[kept], np.clip(period[kept], 0, horizon)), quantity[kept])
    marks = None if inventory is None else inventory.get_column(FAULT, default=None)
    fault = 0 if marks is None else marks.replace_strict(CODES, default=0, return_dtype=pl.Int8).to_numpy()
    fault = np.where(stale, CODES["stale_open_order"], fault).astype(np.int8)
    return InventoryPosition(on_hand, unknown, receipts, fault, np.zeros(keys.height))


def without_spoilage(arrivals: Floats, mean: Floats, shelf_life: Floats, until: Ints) -> Floats:
    """Cuts each lot that expires by period `until` to what mean demand takes of it, oldest first.

    `arrivals` and `mean` are `(series, periods)`. Stock on hand counts as fresh.
    """
    rows = np.flatnonzero(shelf_life <= until)
    if not len(rows):
        return arrivals
    arrivals, demand, served = arrivals.copy(), running(mean[rows]), np.zeros(len(rows))
    for period in range(min(int(until[rows].max()), mean.shape[1])):
        expiry = period + shelf_life[rows].astype(int)
        served = np.maximum(served, demand[:, period])
        wanted = np.maximum(demand[np.arange(len(rows)), np.minimum(expiry, mean.shape[1])] - served, 0)
        lot = arrivals[rows, period]
        arrivals[rows, period] = lot = np.where(expiry <= until[rows], np.minimum(lot, wanted), lot)
        served += lot
    return arrivals
