"""The periods of a run: history up to the origin, then the future."""

import datetime as dt
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from engine.panel.calendar import CALENDARS, MONTHLY, Calendar, Frequency


@dataclass(frozen=True)
class Timeline:
    """Periods 0 to `history - 1` are the past, and the last of them is the origin. `horizon` periods follow."""

    frequency: Frequency
    first: dt.date
    history: int
    horizon: int
    month_end: bool = False
    """Months are dated by their last day."""
    week_end: bool = False
    """Weeks are."""

    @property
    def periods(self) -> int:
        return self.history + self.horizon

    @property
    def calendar(self) -> Calendar:
        return CALENDARS[self.frequency]

    @property
    def season(self) -> int:
        return self.calendar.season

    @property
    def year(self) -> int:
        return self.calendar.year

    @property
    def noun(self) -> str:
        return self.calendar.noun

    @cached_property
    def dates(self) -> pl.Series:
        """The date of every period, past and future, with the anchor that the input had."""
        offsets = pl.int_range(self.periods).cast(pl.String) + self.calendar.offset
        dates = pl.lit(self.first).dt.offset_by(offsets)
        return pl.select(date=dates.dt.month_end() if self.month_end else dates).to_series()

    @cached_property
    def starts(self) -> pl.Series:
        """The first day of every period. Seasons and events are placed by these, however the input dates a period."""
        if self.calendar is MONTHLY:
            return self.dates.dt.month_start()
        return self.dates - dt.timedelta(6 * self.week_end)

    @property
    def last_day(self) -> dt.date:
        """Of the history."""
        return self.until(self.history, 1).starts[-1] - dt.timedelta(1)

    @property
    def origin(self) -> dt.date:
        return self.dates[self.history - 1]

    @property
    def future(self) -> pl.Series:
        return self.dates[self.history :]

    def until(self, history: int, horizon: int) -> "Timeline":
        return replace(self, history=history, horizon=horizon)
