"""Short stretches of each series' sales, with the exposure that earned them."""

import numpy as np

from engine.panel import Panel
from engine.panel.arrays import Floats, Ints


def window(panel: Panel, rows: Ints, begin: Ints, length: int) -> tuple[Floats, Floats]:
    """Sales and exposure (effects x the share in stock), each `(rows, length)`, from each row's period `begin`.

    Both are 0 where nothing was observed, and outside the history.
    """
    periods = begin[:, None] + np.arange(length)
    cells = rows[:, None], periods.clip(0, panel.timeline.history - 1)
    sales = panel.sales[cells]
    exposure = np.ones_like(sales)
    for factor in (panel.in_stock, panel.effects):
        if factor is not None:
            exposure *= factor[cells]
    seen = (periods == cells[1]) & (sales >= 0) & (exposure > 0)
    return np.where(seen, sales, 0), np.where(seen, exposure, 0)


def binned(values: Floats, step: int) -> Floats:
    """`(rows, periods // step)`: the sums of runs of `step` periods."""
    return values.reshape(len(values), values.shape[1] // step, step).sum(axis=2, dtype=np.float64)
