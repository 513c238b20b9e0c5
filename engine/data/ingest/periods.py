"""From the dates of the sales to the run's timeline: the as-of date, the frequency and its anchor."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

import numpy as np

from engine import InputError
from engine.data.ingest.census import Census
from engine.data.readers.guess.vocabulary import words
from engine.job.data import Data
from engine.panel.arrays import Ints
from engine.panel.calendar import CALENDARS, DAILY, MONTHLY, WEEKDAYS, WEEKLY, Calendar
from engine.panel.timeline import Timeline

MOST_PERIODS = 20_000
EPOCH = dt.date(1970, 1, 1)


@dataclass(frozen=True)
class DateSettings:
    stray_share: float = 0.01
    """Of the rows. More than this, far from the rest, are real sales and no typing mistake."""
    stray_gaps: int = 10
    """A stray lies this many usual gaps from the rest, and also as many days as one of the next three."""
    days_for_any: int = 3 * 365
    days_for_thin: int = 180
    """For a day with under half the usual rows. A seasonal shop that has just reopened has a full day's."""
    days_for_one_row: int = 300
    ahead_share: float = 0.05
    """Of a quiet day's rows. So few after the last full day are dated wrongly, or are the first of a day to come."""
    regular_share: float = 0.9
    """With this share of the dates on one weekday or month boundary, the others are mistakes."""
    whole_share: float = 0.95
    """A week or month is whole with this share of its days, so that a quiet weekday may be missing."""


SETTINGS = DateSettings()


@dataclass(frozen=True)
class Periods:
    timeline: Timeline
    as_of: int
    """In days since 1970, like every `day` here."""
    partial: tuple[int, ...] = ()
    """The first or last period of history, where the rows cover only part of it."""
    ahead: int | None = None
    """The date of a few rows that would have moved the origin, and were left out."""

    @property
    def extended(self) -> Timeline:
        return extend(self.timeline)

    def last_day(self, timeline: Timeline) -> int:
        return self.first_day(timeline.periods) - 1

    def of(self, days: Ints) -> Ints:
        """The period that holds each day. It may lie outside the timeline."""
        first = np.array(self.first_day(0))
        if self.timeline.calendar is MONTHLY:
            return _months(days) - _months(first)
        return (days - first) // int(self.timeline.calendar.days)

    def first_day(self, period: int) -> int:
        first = day_number(self.timeline.first)
        if self.timeline.calendar is MONTHLY:
            return int(_month_starts(_months(np.array(first)) + period))
        return first - 6 * self.timeline.week_end + period * int(self.timeline.calendar.days)


def extend(timeline: Timeline) -> Timeline:
    """To the end of what forecasting its horizon in whole bands reads."""
    return timeline.until(timeline.history, timeline.calendar.reach(timeline.horizon))


def day_number(date: dt.date) -> int:
    return date.toordinal() - EPOCH.toordinal()


def date_of(day: int) -> dt.date:
    return EPOCH + dt.timedelta(int(day))


def yesterday(data: Data) -> dt.date:
    """In the job's time zone, or else in the machine's."""
    return dt.datetime.now(ZoneInfo(data.time_zone) if data.time_zone else None).date() - dt.timedelta(1)


def find_periods(
    sales: Census, name: str, data: Data, as_of: dt.date | None, horizon: int, locate: Callable[[int], str]
) -> Periods:
    """`locate` names a row of the sales that has a given day. Rows after the as-of date play no part."""
    valued = sales.days[sales.targets_by_day > 0]
    if not len(valued):
        raise InputError(f'{name} has no row with a value in "{data.target}", so there is nothing to learn from.')
    last = int(valued[-1]) if as_of is None else day_number(as_of)
    if last < valued[0]:
        raise InputError(
            f"--as-of is {as_of}, but the sales in {name} begin on {date_of(valued[0])}. Give a later date."
        )
    seen = sales.days <= last
    days, rows = sales.days[seen], sales.rows_by_day[seen]
    _refuse_strays(days, rows, data.date, locate, sets_origin=as_of is None)
    if as_of is None:
        last = _last_full_day(valued, sales.targets_by_day[sales.targets_by_day > 0])
        days, rows = days[days <= last], rows[days <= last]

    calendar = CALENDARS[data.frequency] if data.frequency else _infer_calendar(days, rows, name, locate)
    timeline = _anchored(calendar, days, data, horizon)
    last -= (last - day_number(timeline.first)) % 7 * timeline.week_end
    periods = Periods(timeline, last)
    history = int(periods.of(np.array(last))) + 1
    under_way = periods.first_day(history) > last + 1 and days[-1] < periods.first_day(history - 1)
    if under_way and as_of == yesterday(data):  # This week's or month's rows cannot be there yet.
        history, last = history - 1, periods.first_day(history - 1) - 1
        periods = replace(periods, as_of=last)
    if data.history and history > data.history:
        first = periods.timeline.until(history, 0).dates[history - data.history]
        periods, history = Periods(replace(periods.timeline, first=first), last), data.history
    if history > MOST_PERIODS or last + 31 * periods.extended.horizon > day_number(dt.date.max):
        raise InputError(
            f"{name}: {date_of(days[0])} to {date_of(last)} is {history:,} {calendar.noun}s, and the "
            f"limit is {MOST_PERIODS:,}. Check the dates and --as-of, or set data.history or a coarser data.frequency."
        )
    periods = replace(periods, timeline=periods.timeline.until(history, horizon))
    ahead = int(valued[-1]) if as_of is None and valued[-1] > last else None
    return replace(periods, partial=_partial_periods(periods, days, rows), ahead=ahead)


def _last_full_day(days: Ints, rows: Ints) -> int:
    """The last of `days`, but for a handful of rows at the end. After a gap, three are a handful in any chain."""
    for tail in range(min(len(days) - 8, 10), 0, -1):
        before, few = slice(-tail - 28, -tail), rows[-tail:].sum()
        quiet = np.quantile(rows[before], 0.1, method="lower")
        apart = days[-tail] - days[-tail - 1] > 2 * np.diff(days[before]).max()
        if few <= SETTINGS.ahead_share * quiet or (apart and few <= min(3, quiet / 2)):
            return int(days[-tail - 1])
    return int(days[-1])


def _refuse_strays(days: Ints, rows: Ints, column: str, locate: Callable[[int], str], sets_origin: bool) -> None:
    """A few rows far from all others have a mistyped date. One that would move the origin gets less slack."""
    if len(days) < 3:
        return
    gaps, rows_before = np.diff(days), np.cumsum(rows)[:-1]
    rows_after, few = rows.sum() - rows_before, max(3, SETTINGS.stray_share * rows.sum())
    far, years = gaps > SETTINGS.stray_gaps * np.quantile(gaps, 0.9, method="lower"), gaps > SETTINGS.days_for_any
    lone = (rows[1:] <= np.median(rows) / 2) & (gaps > SETTINGS.days_for_thin)
    lone |= (rows[1:] == 1) & (gaps > SETTINGS.days_for_one_row)
    early = np.flatnonzero(far & years & (rows_before <= few) & (rows_before < rows_after))
    late = np.flatnonzero(far & (years | lone) & (rows_after <= few) & sets_origin)
    if len(early):
        stray, nearest, side, otherwise = days[early[-1]], days[early[-1] + 1], "before", ""
    elif len(late):
        stray, nearest, side, otherwise = days[late[0] + 1], days[late[0]], "after", " If it is right, give --as-of."
    else:
        return
    raise InputError(
        f'{locate(int(stray))}: "{column}" is {date_of(stray)}, {abs(stray - nearest):,} days {side} the other sales '
        f"({date_of(nearest)}). Mend the date, or remove the row.{otherwise}"
    )


def _infer_calendar(days: Ints, rows: Ints, name: str, locate: Callable[[int], str]) -> Calendar:
    if len(days) < 2:
        return DAILY
    on_weekday = _weekdays(days) == np.bincount(_weekdays(days), rows).argmax()
    day_of_month, steps = _day_of_month(days), np.diff(_months(days))
    on_one_day = not np.ptp(day_of_month) or _is_month_end(days).all()
    # Such as the last working day, or the first Monday.
    near_one_day = len(days) >= 3 and (steps == 1).all() and ((day_of_month <= 7).all() or (day_of_month >= 22).all())
    if on_one_day or near_one_day:
        calendar = MONTHLY
    elif on_weekday.all():
        calendar, steps = WEEKLY, np.diff(days) // 7
    else:
        for regular, likely in ((on_weekday, WEEKLY), (day_of_month == 1, MONTHLY), (_is_month_end(days), MONTHLY)):
            if len(days) >= 10 and regular.mean() >= SETTINGS.regular_share:
                odd = int(days[~regular][0])
                raise InputError(
                    f"{locate(odd)}: the date {date_of(odd)} is out of step with the others, which come once a "
                    f'{likely.noun}. Mend it, or set data.frequency to "{likely.frequency}" or "daily".'
                )
        return DAILY
    if len(steps) >= 3 and (step := np.gcd.reduce(steps)) > 1:
        raise InputError(
            f"{name}: the dates come every {step} {calendar.noun}s, but periods are days, weeks or months. "
            f'If the {calendar.noun}s between had no sales, set data.frequency = "{calendar.frequency}".'
        )
    return calendar


def _anchored(calendar: Calendar, days: Ints, data: Data, horizon: int) -> Timeline:
    """Rows that are already weekly or monthly keep their anchor. Finer ones go to the start of the week or month."""
    first, month_end = int(days[0]), False
    week_end = calendar is WEEKLY and not np.ptp(_weekdays(days)) and _ends_its_week(first, data)
    if calendar is WEEKLY and np.ptp(_weekdays(days)):
        first -= (date_of(first).weekday() - WEEKDAYS.index(data.week_start)) % 7
    if calendar is MONTHLY:
        day_of_month = _day_of_month(days)
        same_day = not np.ptp(day_of_month) and day_of_month[0] <= 28 and not _is_month_end(days).all()
        month_end = not same_day and bool((day_of_month >= 22).all()) and len(np.unique(_months(days))) == len(days)
        if month_end:
            first = int(_month_starts(_months(days[0]) + 1)) - 1
        elif not same_day:
            first = int(_month_starts(_months(days[0])))
    return Timeline(calendar.frequency, date_of(first), 1, horizon, month_end, week_end)


def _ends_its_week(day: int, data: Data) -> bool:
    """Dates alone cannot tell. The job may, or the column's name."""
    if "week_start" in data.model_fields_set:
        return WEEKDAYS[date_of(day + 1).weekday()] == data.week_start
    return bool({"end", "ending", "ended", "ends", "weekending", "weekend"} & set(words(data.date).split()))


def _partial_periods(periods: Periods, days: Ints, rows: Ints) -> tuple[int, ...]:
    """Days count by how busy their weekday is, so that a week of a shop that closes at weekends is whole on Friday."""
    history = periods.timeline.history
    if len(np.unique(periods.of(days))) == len(days):
        return ()
    busyness = np.bincount(_weekdays(days), rows, minlength=7)

    def is_partial(period: int) -> bool:
        whole = np.arange(periods.first_day(period), periods.first_day(period + 1))
        weights = busyness[_weekdays(whole)]
        return weights[(whole >= days[0]) & (whole <= periods.as_of)].sum() < SETTINGS.whole_share * weights.sum()

    partial = tuple(filter(is_partial, sorted({0, history - 1})))
    return partial if len(partial) < history else ()


def _weekdays(days: Ints) -> Ints:
    return (days + EPOCH.weekday()) % 7


def _months(days: Ints) -> Ints:
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def _month_starts(months: Ints) -> Ints:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def _day_of_month(days: Ints) -> Ints:
    return days - _month_starts(_months(days)) + 1


def _is_month_end(days: Ints) -> Ints:
    return _day_of_month(days + 1) == 1
