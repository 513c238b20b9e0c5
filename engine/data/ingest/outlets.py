"""Totals by outlet and period: the small reduction from which closures and missing feeds are found."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.data.ingest.census import Sketch
from engine.data.ingest.codes import encode, narrow, read_only
from engine.data.ingest.copying import NO_ROW
from engine.data.ingest.packing import Packed
from engine.data.ingest.split import SplitTable
from engine.data.readers.guess.vocabulary import PHRASES
from engine.job.data import Data
from engine.panel.arrays import Flags, Floats, Ints, kernel

OUTLET_WORDS = re.compile(rf"({'|'.join(PHRASES['place'])})[ _]?(id|no|nbr|code|number|name)?")
MOST_OUTLETS = 5000
"""With more, only the chain as a whole is watched, so that this reduction stays small."""
SERIES_TALLIES = ("gaps", "cells_outside", "units_outside", "selling_outside")


@dataclass(frozen=True)
class OutletTotals:
    """Each array is `(outlets, history)`."""

    outlets: pl.Series
    """The chain is one outlet when no column tells them apart."""
    units: Floats
    selling: Floats
    """Series that sold something."""
    reported: Floats
    """Series that have a row with a target."""
    live: Floats
    """Series that have started and are not closed, less those with an empty target."""

    @property
    def arrays(self) -> tuple[Floats, ...]:
        return self.units, self.selling, self.reported, self.live

    def summed(self, chosen: Flags | slice = slice(None)) -> "OutletTotals":
        """The chosen outlets as one."""
        return OutletTotals(self.outlets[:1], *(array[chosen].sum(axis=0, keepdims=True) for array in self.arrays))

    def merged(self, other: "OutletTotals") -> "OutletTotals":
        """It takes over this one's arrays."""
        outlets, sums = encode(pl.concat([self.outlets, other.outlets])), self.arrays
        if new := len(outlets.words) - len(self.outlets):
            sums = tuple(np.pad(array, ((0, new), (0, 0))) for array in sums)
        for array, more in zip(sums, other.arrays, strict=True):
            array[outlets.codes[len(self.outlets) :]] += more
        return OutletTotals(outlets.words, *sums)

    def __reduce__(self) -> tuple:
        """Every shard's is checkpointed, which unpacked would take gigabytes."""
        return _unpacked, (self.outlets, narrow(self.units), *map(Packed.of, (self.selling, self.reported, self.live)))


def _unpacked(outlets: pl.Series, units: Floats, *counts: Packed) -> OutletTotals:
    return OutletTotals(outlets, units.astype(float), *(packed.unpack().astype(np.int32) for packed in counts))


def outlet_column(tables: Sequence[SplitTable], data: Data) -> str | None:
    """The column by which sales arrive in feeds: the one named like a store, or else the key with fewest values."""
    if len(data.keys) == 1:
        return next((name for name in data.attributes if OUTLET_WORDS.fullmatch(name.lower())), None)
    values = {key: tables[0].census.sketches.get((key,), Sketch.union([])).size for key in data.keys}
    outlet = min(data.keys, key=lambda key: (not OUTLET_WORDS.fullmatch(key.lower()), values[key]))
    return outlet if values[outlet] <= MOST_OUTLETS else None


def settle(
    sales: Floats, start: Ints, closed: Flags | None, outlet: pl.Series, gap: float
) -> tuple[OutletTotals, dict[str, Floats]]:
    """Blank `sales` outside each series' life, and put `gap` where it has no row. `start` may move later.

    Also gives `SERIES_TALLIES`.
    """
    outlets = encode(outlet)
    shape = (len(outlets.words), sales.shape[1])
    totals = OutletTotals(outlets.words, np.zeros(shape), *np.zeros((3, *shape), np.int32))
    tallies = np.zeros(len(sales), [(name, float) for name in SERIES_TALLIES])
    closed = np.zeros((0, 0), bool) if closed is None else closed
    _settle(sales, start, closed, read_only(outlets.codes, np.int32), gap, tallies, *totals.arrays)
    return totals, {name: tallies[name] for name in SERIES_TALLIES}


@kernel
def _settle(
    sales: Floats, start: Ints, closed: Flags, outlet: Ints, gap: float, tallies: Floats,
    all_units: Floats, all_selling: Floats, all_reported: Floats, all_live: Floats,
) -> None:  # fmt: skip
    for series in range(len(sales)):
        row, place, tally, gaps = sales[series], outlet[series], tallies[series], 0
        # The empty cells with which a spreadsheet's row begins do not start a series.
        while start[series] < len(row) and np.isnan(row[start[series]]):
            row[start[series]] = NO_ROW
            start[series] += 1
        for period in range(len(row) if len(closed) else min(start[series], len(row))):
            if period < start[series] or closed[series, period]:
                if row[period] >= 0:
                    tally.cells_outside += 1
                    tally.units_outside += row[period]
                    tally.selling_outside += row[period] > 0
                row[period] = np.nan
        units, selling, reported, live = all_units[place], all_selling[place], all_reported[place], all_live[place]
        for period in range(len(row)):
            value = row[period]
            units[period] += value if value > 0 else 0
            selling[period] += value > 0
            reported[period] += value >= 0
            live[period] += value >= NO_ROW
            gaps += value == NO_ROW
            row[period] = gap if value == NO_ROW else value
        tally.gaps = gaps
