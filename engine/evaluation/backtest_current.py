"""The current system's forecasts for a backtest's folds, dealt out to the shards that score them."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest import Dataset
from engine.evaluation.current import CurrentForecasts
from engine.panel.arrays import Floats
from engine.panel.hashing import stable_hash
from engine.runtime import Store
from engine.runtime.store import Stored


@dataclass(frozen=True)
class CurrentByShard:
    pieces: dict[int, list[Stored[pl.DataFrame]]]
    """Each has `row`, `first`, `step` and `value`."""
    notes: list[str]

    def rows(self, shard: int) -> pl.DataFrame:
        return pl.concat(piece.load() for piece in self.pieces[shard])

    def means(self, shard: int, series: int, firsts: list[int], horizon: int) -> Floats:
        """`(series, folds, horizon)`, NaN where it has no forecast."""
        means = np.full((series, len(firsts), horizon), np.nan, np.float32)
        if shard in self.pieces:
            rows = self.rows(shard)
            row, first, step, value = (column.to_numpy() for column in rows[["row", "first", "step", "value"]])
            means[row, np.searchsorted(firsts, first), step] = value
        return means


def deal(current: CurrentForecasts, dataset: Dataset, firsts: list[int], horizon: int, store: Store) -> CurrentByShard:
    keys, pieces, given, placed = list(dataset.keys), defaultdict[int, list](list), 0, 0
    places = pl.concat(
        pl.DataFrame({"hash": stable_hash(dataset.ids(shard)[keys]), "shard": shard}).with_row_index("row")
        for shard in dataset.shards
    )
    for number, batch in enumerate(current.rows(firsts, horizon)):
        rows = batch[["first", "step", "value"]].with_columns(hash=stable_hash(batch[keys])).join(places, on="hash")
        given, placed = given + batch.height, placed + rows.height
        for (shard,), own in rows.drop("hash").partition_by("shard", as_dict=True, include_key=False).items():
            pieces[shard].append(store.put(f"current/{shard}-{number}", own))
    if not placed:
        raise InputError(f"{current.table.name}: no row matches a series. Spell {', '.join(keys)} as the sales do.")
    notes = []
    if (share := placed / (dataset.series * len(firsts) * horizon)) < 1:
        notes.append(
            f"The current system has a forecast for {share:.1%} of the series' periods, and every model is scored on "
            "those alone. In its aggregates, our forecast stands in for the series that it lacks."
        )
    if given > placed:
        notes.append(f"{given - placed:,} of the current system's forecasts are for series that the sales lack.")
    dealt = CurrentByShard(dict(pieces), notes)
    for shard in pieces:
        current.refuse_repeats(dealt.rows(shard).drop("value"))
    return dealt
