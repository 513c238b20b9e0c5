"""A night that is up for publishing, as the checks see it, and what they say of it."""

import datetime as dt
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from engine.data.ingest import Dataset
from engine.job import Job
from engine.pipeline.gate.evidence import FeedCounts, outlet_name
from engine.results import Result


@dataclass(frozen=True)
class Fault:
    check: str
    key: str
    """The same on every night that has this fault. Once released, a fault holds no night while it lasts.

    It is empty where the fault is a change from the published night, which a release ends.
    """
    message: str
    """The evidence, in plain words."""


@dataclass(frozen=True)
class DraftNight:
    job: Job
    dataset: Dataset
    evidence: FeedCounts
    draft: Result | None
    """None where only the input is checked."""
    as_of: dt.date | None
    """As it was asked for."""
    published: Result | None
    """The folder's latest run, if it is this job's."""
    before: FeedCounts | None
    """What the checks saw of that run."""

    @property
    def moved_on(self) -> bool:
        """Running a night again is how its input is mended, so only a later night is expected to resemble it."""
        return self.published is not None and self.published.timeline.origin < self.dataset.timeline.origin

    def beside_before(self, table: str) -> pl.DataFrame:
        """Tonight's rows of a table of the evidence that the published night has too. Its columns end in `_before`."""
        tonight: pl.DataFrame = getattr(self.evidence, table)
        on = [name for name in ("outlet", "date") if name in tonight.columns]
        before = getattr(self.before, table) if self.before else tonight.clear()
        return tonight.join(before, on, suffix="_before", nulls_equal=True, maintain_order="left")

    def faults(self, check: str, rows: pl.DataFrame, words: Callable[[dict[str, Any]], str]) -> Iterator[Fault]:
        """One for the chain if it is among the `rows`, or else one for each outlet. `words` follow the place's name."""
        rows = rows.unique("outlet", keep="last", maintain_order=True)
        name, chain = outlet_name(self.dataset), rows.filter(pl.col("outlet").is_null())
        for row in (chain if chain.height else rows).iter_rows(named=True):
            place = f'{name} "{row["outlet"]}"' if row["outlet"] else "the whole chain"
            yield Fault(check, f"{check}: {place}", f"In {place}, {words(row)}")


def chain_of(table: pl.DataFrame) -> pl.DataFrame:
    return table.filter(pl.col("outlet").is_null())
