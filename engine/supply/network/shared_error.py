"""How far a product's forecast errors go together across stores, which is what a warehouse cannot pool away."""

import numpy as np
import polars as pl

from engine.panel import Panel
from engine.panel.arrays import Floats
from engine.supply.part import Partition
from engine.supply.tuning import TUNING

SURPRISES = "_surprises"
"""The column of a leaf's ids that holds its recent surprises, in sixteenths of their standard deviation."""


def recent_surprises(panel: Panel) -> pl.Series:
    """Changes in sales from one week to the next. They are 0 where a price or a promotion would explain them."""
    week, history = panel.timeline.calendar.week, panel.timeline.history
    weeks = min(TUNING.surprises + 1, history // week)

    def changes(values: Floats) -> Floats:
        recent = values[:, history - weeks * week : history].reshape(len(values), weeks, week)
        return np.diff(recent @ np.ones(week, np.float32), axis=1)

    change = changes(
        panel.sales if panel.in_stock is None else np.where(panel.in_stock > 0.5, panel.sales, np.float32("nan"))
    )
    plans = [driver.values for driver in panel.drivers.values() if not driver.is_event and driver.kind != "number"]
    for values in plans + ([] if panel.price is None else [panel.price]):
        change = np.where(np.abs(changes(values)) > 1e-4, np.nan, change)
    seen, change = np.isfinite(change), np.nan_to_num(change)
    scale = np.sqrt((change**2).sum(axis=1, keepdims=True) / np.maximum(seen.sum(axis=1, keepdims=True), 1))
    padded = np.zeros((len(panel), TUNING.surprises), np.int8)
    padded[:, : change.shape[1]] = np.round(16 * change / np.maximum(scale, 1e-20))
    return pl.Series(SURPRISES, padded)


def shared_correlation(part: Partition, height: int) -> Floats:
    """`(warehouses,)`: the mean correlation between two of its stores, less one standard error, and at least 0."""
    surprises = np.zeros((part.slices[height].start, TUNING.surprises), np.float32)
    surprises[: len(part.tiers[0])] = part.tiers[0].ids[SURPRISES].to_numpy() / 16
    together = part.total(surprises, height) ** 2 - part.total(surprises**2, height)
    stores = part.total(surprises != 0, height)
    pairs = np.maximum((stores * (stores - 1)).sum(axis=1), 1)
    return np.clip(together.sum(axis=1) / pairs - np.sqrt(2 / pairs), 0, 1)
