"""Trade by outlet and period: the small reduction from which closures and missing feeds are found."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.data.ingest.census import Sketch
from engine.data.ingest.codes import encode
from engine.data.ingest.folding import NO_ROW
from engine.data.ingest.packing import Packed
from engine.data.ingest.pieces import narrow
from engine.data.ingest.split import SplitTable
from engine.data.readers.guess.vocabulary import PHRASES
from engine.job.data import Data
from engine.panel.arrays import Flags, Floats, Ints, kernel

OUTLET_WORDS = re.compile(rf"({'|'.join(PHRASES['place'])})[ _]?(id|no|nbr|code|number|name)?")
MOST_OUTLETS = 5000
"""With more, only the chain as a whole is watched, so that this reduction stays small."""
SERIES_TALLIES = ("gaps", "cells_outside", "units_outside", "selling_outside")


@dataclass(frozen=True)
class Trade:
    outlets: pl.Series
    """The chain is one outlet when no column tells them apart."""
    sums: Floats
    """`(4, outlets, history)`: the four properties below."""

    @property
    def units(self) -> Floats:
        return self.sums[0]

    @property
    def selling(self) -> Floats:
        """Series that sold something."""
        return self.sums[1]

    @property
    def reported(self) -> Floats:
        """Series that have a row with a target."""
        return self.sums[2]

    @property
    def live(self) -> Floats:
        """Series that have started and are not closed, less those with an empty target."""
        return self.sums[3]

    def merged(self, other: "Trade") -> "Trade":
        outlets = encode(pl.concat([self.outlets, other.outlets]))
        sums = np.zeros((4, len(outlets.words), self.sums.shape[2]))
        sums[:, : len(self.outlets)] = self.sums
        sums[:, outlets.codes[len(self.outlets) :]] += other.sums
        return Trade(outlets.words, sums)

    def __reduce__(self) -> tuple:
        """Every shard's is checkpointed, which unpacked would take gigabytes."""
        return _unpacked, (self.outlets, narrow(self.units), Packed.of(self.sums[1:]))


def _unpacked(outlets: pl.Series, units: Floats, counts: Packed) -> Trade:
    return Trade(outlets, np.concatenate([units[None], counts.unpack()], dtype=np.float64))


def outlet_column(tables: Sequence[SplitTable], data: Data) -> str | None:
    """The column by which sales arrive in feeds: the one named like a store, or else the key with fewest values."""
    if len(data.keys) == 1:
        return next((name for name in data.attributes if OUTLET_WORDS.fullmatch(name.lower())), None)
    values = {key: tables[0].census.sketches.get((key,), Sketch.union([])).size for key in data.keys}
    outlet = min(data.keys, key=lambda key: (not OUTLET_WORDS.fullmatch(key.lower()), values[key]))
    return outlet if values[outlet] <= MOST_OUTLETS else None


def settle(
    sales: Floats, start: Ints, closed: Flags | None, outlet: pl.Series, gap: float
) -> tuple[Trade, dict[str, Floats]]:
    """Blank `sales` outside each series' life, and put `gap` where it has no row. `start` may move later.

    Also gives `SERIES_TALLIES`.
    """
    outlets = encode(outlet)
    sums, tallies = np.zeros((4, len(outlets.words), sales.shape[1])), np.zeros((len(sales), len(SERIES_TALLIES)))
    _settle(sales, start, np.zeros((0, 0), bool) if closed is None else closed, outlets.codes, gap, sums, tallies)
    return Trade(outlets.words, sums), dict(zip(SERIES_TALLIES, tallies.T, strict=True))


@kernel
def _settle(sales: Floats, start: Ints, closed: Flags, outlet: Ints, gap: float, sums: Floats, tallies: Floats) -> None:
    for series in range(len(sales)):
        row, place = sales[series], outlet[series]
        # The empty cells with which a spreadsheet's row begins do not start a series.
        while start[series] < len(row) and np.isnan(row[start[series]]):
            row[start[series]] = NO_ROW
            start[series] += 1
        for period in range(len(row) if len(closed) else min(start[series], len(row))):
            if period < start[series] or closed[series, period]:
                if row[period] >= 0:
                    tallies[series, 1] += 1
                    tallies[series, 2] += row[period]
                    tallies[series, 3] += row[period] > 0
                row[period] = np.nan
        units, selling, reported, live, gaps = sums[0, place], sums[1, place], sums[2, place], sums[3, place], 0
        for period in range(len(row)):
            value = row[period]
            units[period] += value if value > 0 else 0
            selling[period] += value > 0
            reported[period] += value >= 0
            live[period] += value >= NO_ROW
            gaps += value == NO_ROW
            row[period] = gap if value == NO_ROW else value
        tallies[series, 0] = gaps
