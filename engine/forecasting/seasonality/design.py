"""Calendar terms as Polars expressions over `date`, a period's first day, in families that share one prior."""

import datetime as dt
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl
from dateutil.easter import easter

from engine.forecasting.seasonality.anchors import Anchors
from engine.panel.arrays import Flags, Floats, Ints
from engine.panel.calendar import DAILY, MONTHLY, WEEKLY
from engine.panel.timeline import Timeline

DATE = pl.col("date")
WEEKDAY = DATE.dt.weekday()
USUAL_PAYDAYS = (1, 3, 5, 10, 15, 20, 25, 28)
"""Days of the month on which wages, pensions and benefits are commonly due."""
Families = dict[str, list[pl.Expr]]
Events = Mapping[str, list[dt.date]]


@dataclass(frozen=True)
class Design:
    values: Floats
    """`(periods, terms)`"""
    families: Flags
    """`(terms,)`: the name of each term's family."""
    weekdays: Ints
    """`(periods,)`: 0 is Monday."""
    anchors: Anchors

    def during(self, periods: slice) -> "Design":
        return Design(
            self.values[periods], self.families, self.weekdays[periods], self.anchors.after(periods.start or 0)
        )

    def only(self, families: Iterable[str]) -> "Design":
        return replace(self, values=self.values * np.isin(self.families, list(families)))


def calendar_design(
    timeline: Timeline, fitted: Timeline, listed: Events, named: Sequence[str], anchors: Anchors
) -> Design:
    """The terms of a calendar fitted on `fitted`, over the periods of `timeline`."""
    # Growth runs on for half a year past the fit, and then levels off.
    drift = ((DATE - pl.lit(fitted.starts[fitted.history - 1])).dt.total_days() / 365).clip(-16, 0.5)
    families = seasons(timeline) | events(timeline, fitted, listed, named) | {"drift": [drift]}
    if "weekday" in families:
        families["weekday_drift"] = [day * drift.clip(-3, 0) for day in families["weekday"]]
    if fitted.history > 5 * fitted.year:
        families["recent_drift"] = [drift.clip(-3)]
    dates = timeline.starts.to_frame()
    terms = [term.cast(pl.Float64) for family in families.values() for term in family]
    values = dates.select(term.alias(str(place)) for place, term in enumerate(terms)).to_numpy()
    names = [name for name, family in families.items() for _ in family]
    if fitted.calendar is DAILY and fitted.history >= 2 * fitted.year:
        # One term for each day of the year finds feasts that no list names. It takes two years to tell them from noise.
        day = dates.select(DATE.dt.ordinal_day() - (DATE.dt.is_leap_year() & (DATE.dt.month() > 2))).to_numpy()
        values, names = np.column_stack([values, day == np.arange(1, 366)]), names + ["fixed_date"] * 365
    return Design(values, np.array(names), timeline.starts.dt.weekday().to_numpy() - 1, anchors)


def seasons(timeline: Timeline) -> Families:
    """What repeats every week, month and year."""
    year = DATE.dt.ordinal_day() / (365 + DATE.dt.is_leap_year())
    if timeline.calendar is MONTHLY:
        year = DATE.dt.month() / 12
        return {"year": _waves(year, range(1, 3)), "year_detail": _waves(year, range(3, 7))}
    families = {"year": _waves(year, range(1, 4)), "year_detail": _waves(year, range(4, 13))}
    month = (DATE.dt.day() - 1) / DATE.dt.days_in_month()
    if timeline.calendar is WEEKLY:
        # A week's date drifts from year to year, so each peak is shared between the two weeks nearest to it.
        spikes = [(1 - ((52 * year - week + 26) % 52 - 26).abs()).clip(0) for week in range(52)]
        return families | {"year_spikes": spikes, "month": _waves(month, range(1, 3))}
    # Paydays fall on days of the month, counted from its start or from its end, or in every other week.
    month_end = DATE.dt.month_end() == DATE
    weekdays = [WEEKDAY.eq(day).cast(pl.Float64) - 1 / 7 for day in range(1, 8)]
    return families | {
        "weekday": weekdays,
        "month": _waves(month, range(1, 3)),
        "weekend_month": [day * wave for day in weekdays[4:] for wave in _waves(month, (1,))],
        "payday": [*(DATE.dt.day() == day for day in range(1, 31)), month_end],
        "banked_payday": [*(_banked(DATE.dt.day() == day) for day in USUAL_PAYDAYS), _banked(month_end)],
        "fortnight": _waves(DATE.cast(pl.Int32) / 14, (1, 3)),
    }


def _banked(due: pl.Expr) -> pl.Expr:
    """Pay that is due on a weekend arrives on the Friday before."""
    weekend = due.shift(-1, fill_value=False) | due.shift(-2, fill_value=False)
    return (WEEKDAY <= 5) & due | (WEEKDAY == 5) & weekend


def events(timeline: Timeline, fitted: Timeline, listed: Events, named: Sequence[str]) -> Families:
    """Each event's own period and the periods round it. Yearly events share a term too, for one never seen."""
    years = range(timeline.starts[0].year, timeline.starts[-1].year + 1)
    feasts = [easter(year) for year in years]
    near = timeline.calendar.event_lags
    yearly = _on(timeline, [day for days in listed.values() for day in _yearly(days, fitted)])
    terms = [*(_on(timeline, listed.get(name, [])) for name in named), yearly]
    holy_week = timeline.calendar.holy_week
    # A holiday frees a working day, and takes trade from a weekend.
    kinds = [WEEKDAY == 1, WEEKDAY.is_between(2, 5), WEEKDAY >= 6] if timeline.calendar is DAILY else []
    return {
        "event_weekday": [(yearly & kind).shift(lag, fill_value=False) for kind in kinds for lag in (0, *near)],
        "event": terms,
        "near_event": [term.shift(lag, fill_value=False) for term in terms for lag in near],
        "easter": [_on(timeline, feasts).shift(lag, fill_value=False) for lag in holy_week],
    }


def _yearly(days: list[dt.date], fitted: Timeline) -> list[dt.date]:
    """The dates of an event that has come at most once a year. Later dates never change what earlier ones are."""
    last = fitted.last_day
    if sum(day <= last for day in days) > last.year - fitted.starts[0].year + 1:
        return []
    return [day for before, day in pairwise([dt.date.min, *days]) if day <= last or (day - before).days > 300]


def _on(timeline: Timeline, days: list[dt.date]) -> pl.Expr:
    """True in the periods that hold one of the days."""
    if timeline.calendar is MONTHLY:
        return DATE.is_in(pl.Series([day.replace(day=1) for day in days], dtype=pl.Date).implode())
    step, first = 7 if timeline.calendar is WEEKLY else 1, timeline.starts[0]
    starts = [day - dt.timedelta((day - first).days % step) for day in days]
    return DATE.is_in(pl.Series(starts, dtype=pl.Date).implode())


def _waves(phase: pl.Expr, harmonics: Iterable[int]) -> list[pl.Expr]:
    angles = [2 * math.pi * harmonic * phase for harmonic in harmonics]
    return [wave for angle in angles for wave in (angle.sin(), angle.cos())]
