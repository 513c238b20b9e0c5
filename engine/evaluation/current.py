"""The forecasts of the system that the retailer uses now: a table of the keys, `origin`, `date` and `value`."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.periods import Periods
from engine.data.readers import Kind, Table, open_table
from engine.job.data import Data
from engine.job.section import Source
from engine.panel.timeline import Timeline

CURRENT = "current"
"""Its name among the models."""


@dataclass(frozen=True)
class CurrentForecasts:
    table: Table
    data: Data
    timeline: Timeline

    @classmethod
    def open(cls, source: Source, data: Data, timeline: Timeline) -> "CurrentForecasts":
        return cls(open_table(source, data, keyed=True), data, timeline)

    def first_periods(self) -> list[int]:
        """The period after each of its origins."""
        origins = (batch["origin"] for part in self.table.parts for batch in part.batches({"origin": "date"}))
        return sorted({int(period) + 1 for dates in origins for period in self._periods(dates.drop_nulls().unique())})

    def rows(self, firsts: Collection[int], horizon: int) -> Iterator[pl.DataFrame]:
        """Batches of the keys, `first` (one of `firsts`), `step` (from 0) and `value`."""
        keys, date = self.data.keys, "date" if self.table.has("date") else self.data.date
        value = "mean" if self.table.has("mean") and not self.table.has("value") else "value"
        kinds: dict[str, Kind] = {**dict.fromkeys(keys, "id"), "origin": "date", date: "date", value: "number"}
        for part in self.table.parts:
            for batch in (batch.drop_nulls() for batch in part.batches(kinds)):
                first = self._periods(batch["origin"]) + 1
                step = self._periods(batch[date]) - first
                if (step < 0).any():
                    origin, day = batch[["origin", date]].row(int(np.argmin(step)))
                    raise InputError(
                        f"{part.name}: has a forecast for {day} from the origin {origin}. The origin is the last "
                        f"{self.timeline.noun} whose sales were known, so it comes before every date of its forecast."
                    )
                rows = batch[keys].with_columns(first=first, step=step, value=batch[value].cast(pl.Float32))
                yield rows.filter(pl.col("first").is_in(list(firsts)), pl.col("step") < horizon)

    def refuse_repeats(self, cells: pl.DataFrame) -> None:
        """`cells` has a column that stands for the series, and `first` and `step`."""
        if (repeated := cells.is_duplicated()).any():
            origin = self.timeline.dates[cells.filter(repeated)["first"][0] - 1]
            raise InputError(
                f"{self.table.name}: has several rows for one series and {self.timeline.noun} from the origin "
                f"{origin}. Give one row for each, summed to the job's keys and {self.timeline.noun}s."
            )

    def _periods(self, dates: pl.Series) -> np.ndarray:
        return Periods(self.timeline, 0).of(dates.to_physical().to_numpy().astype(np.int64))
