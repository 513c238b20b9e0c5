"""How many of each outlet's series show a sign of a faulty feed, in each of the last periods."""

import numpy as np

from engine.data.ingest.codes import read_only
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints, kernel
from engine.pipeline.gate.tuning import SETTINGS

LARGEST = 1e6
"""Quantities count as no more than this in a mean of logarithms, so that one barcode cannot move it."""
_SIGNS = ("selling", "units", "log_units", "above", "below", "fractions", "first_sales")


def count_sales(panel: Panel, outlet: Ints, first: int, begin: int) -> tuple[dict[str, Floats], Flags]:
    """Each sign's `(outlets, history - first)` sums, flattened, and the `(series,)` that sold in those periods.

    `outlet` numbers each series' own. Every series is compared with its own sales before `begin`.
    """
    factors, sales = SETTINGS.pack_factors + SETTINGS.copy_factors, read_only(panel.sales, np.float32)
    names, recent = [*_SIGNS, *(f"multiples_of_{factor}" for factor in factors)], sales[:, first:]
    doubted = recent > 0 if panel.confirmed is None else (recent > 0) & (panel.confirmed[:, first:] == 0)
    since = max(begin - panel.timeline.calendar.kept_history, 0)
    bounds = _bounds(sales, since, first, begin, SETTINGS.sales_factor, SETTINGS.beyond_record)
    sums = np.zeros((outlet.max() + 1, recent.shape[1], len(names)))
    sold = _count(sales, doubted, bounds, panel.start >= begin, outlet, np.array(factors, float), sums)
    return dict(zip(names, sums.reshape(-1, len(names)).T.copy(), strict=True)), sold


@kernel
def _bounds(sales: Floats, since: int, first: int, begin: int, factor: float, beyond_record: float) -> Floats:
    """`(series, 2)`: a sale under the first or over the second is out of scale. NaN with no sale from `since` on."""
    bounds = np.full((len(sales), 2), np.nan, np.float32)
    for series in range(len(sales)):
        count, total, lowest = 0, 0.0, np.inf
        for sale in sales[series, since:begin]:
            count += sale > 0
            total += sale if sale > 0 else 0.0
            lowest = min(lowest, sale if sale > 0 else np.inf)
        if count:
            ceiling, highest = total / count * factor, 0.0
            # The record takes the whole history to find, and matters only if a sale that is counted lies above this.
            for later in sales[series, first:]:
                if later > ceiling:
                    for sale in sales[series, :begin]:
                        highest = sale if sale > highest else highest
                    break
            bounds[series, 0] = min(total / count / factor, lowest / beyond_record)
            bounds[series, 1] = max(ceiling, highest * beyond_record)
    return bounds


@kernel
def _count(
    sales: Floats, doubted: Flags, bounds: Floats, new: Flags, outlet: Ints, factors: Floats, sums: Floats
) -> Flags:
    sold, first = np.zeros(len(sales), np.bool_), sales.shape[1] - doubted.shape[1]
    for series in range(len(sales)):
        place = outlet[series]
        for period in range(doubted.shape[1]):
            sale = np.float64(sales[series, first + period])
            if sale > 0:
                sold[series] = True
                sums[place, period, 0] += 1
                sums[place, period, 1] += sale
                sums[place, period, 2] += np.log(min(sale, LARGEST))
                sums[place, period, 6] += new[series]
                if doubted[series, period]:
                    sums[place, period, 3] += sale > bounds[series, 1]
                    sums[place, period, 4] += sale < bounds[series, 0]
                    sums[place, period, 5] += sale != np.rint(sale)
                    for at, factor in enumerate(factors):
                        sums[place, period, 7 + at] += (sale <= 2**30) & (np.rint(sale / factor) * factor == sale)
    return sold
