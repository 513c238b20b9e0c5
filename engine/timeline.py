"""The periods of a run: history up to the origin, then the future."""

import datetime as dt
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import polars as pl

Frequency = Literal["daily", "weekly", "monthly"]

NOUN: dict[Frequency, str] = {"daily": "day", "weekly": "week", "monthly": "month"}
STEP: dict[Frequency, str] = {"daily": "d", "weekly": "w", "monthly": "mo"}
SEASON: dict[Frequency, int] = {"daily": 7, "weekly": 52, "monthly": 12}
YEAR: dict[Frequency, int] = {"daily": 364, "weekly": 52, "monthly": 12}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


@dataclass(frozen=True)
class Timeline:
    """Periods 0 to `history - 1` are the past, and the last of them is the origin. `horizon` periods follow."""

    frequency: Frequency
    first: dt.date
    history: int
    horizon: int
    month_end: bool = False
    """Months are dated by their last day."""

    @property
    def periods(self) -> int:
        return self.history + self.horizon

    @property
    def season(self) -> int:
        """Periods in the shortest seasonal cycle."""
        return SEASON[self.frequency]

    @property
    def year(self) -> int:
        """Periods back to the same point of last year, keeping the weekday."""
        return YEAR[self.frequency]

    @property
    def noun(self) -> str:
        """What one period is called."""
        return NOUN[self.frequency]

    @cached_property
    def dates(self) -> pl.Series:
        """The date of every period, past and future, with the anchor that the input had."""
        offsets = pl.int_range(self.periods).cast(pl.String) + STEP[self.frequency]
        dates = pl.lit(self.first).dt.offset_by(offsets)
        return pl.select(date=dates.dt.month_end() if self.month_end else dates).to_series()

    @property
    def origin(self) -> dt.date:
        return self.dates[self.history - 1]

    @property
    def future(self) -> pl.Series:
        return self.dates[self.history :]

    def until(self, history: int, horizon: int) -> "Timeline":
        return replace(self, history=history, horizon=horizon)
