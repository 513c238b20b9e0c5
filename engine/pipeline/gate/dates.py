"""Checks that the sales are up to date."""

import datetime as dt
from collections.abc import Iterator

import numpy as np

from engine.data.ingest.periods import yesterday
from engine.panel.arrays import Flags
from engine.panel.timeline import Timeline
from engine.pipeline.gate.night import DraftNight, Fault, chain_of
from engine.pipeline.gate.tuning import SETTINGS


def is_nightly(night: DraftNight) -> bool:
    """Old data in a new folder is someone trying things, and nobody waits for its orders."""
    return night.published is not None or _is_up_to_date(night)


def _is_up_to_date(night: DraftNight) -> bool:
    """Its as-of date is yesterday, or nearly."""
    return night.as_of is not None and 0 <= (yesterday(night.job.data) - night.as_of).days < SETTINGS.late_days


def missing_sales(night: DraftNight) -> Iterator[Fault]:
    """The sales stop, or skip ahead, for longer than the chain's own closures explain."""
    timeline, has_rows = night.dataset.timeline, night.dataset.rows_by_period > 0
    if not is_nightly(night):
        return
    sales, long = chain_of(night.evidence.sales), timeline.calendar.periods(SETTINGS.late_days)
    trading, new = _trading_periods(night, has_rows), timeline.history - int(sales["new"].sum())
    selling = has_rows.copy()
    if sales["selling"].max() >= SETTINGS.fewest_series:  # type: ignore[operator]
        selling[-sales.height :] = sales["selling"] > 0  # Rows of zeros are no sales either.
    # One period may have been set aside as half loaded, and a week without rows may be a holiday that is over.
    several = max(long, 2)
    for present, least in ((has_rows, 1 if _is_up_to_date(night) else long), (selling, several)):
        seen = np.flatnonzero(present)
        stops = np.diff(np.cumsum(trading & ~present)[np.append(seen, timeline.history - 1)])
        # A stop that is over hurts only if it is long: its end may be a day with the wrong date.
        over = np.append(seen[1:], timeline.history)
        suspect = (over >= new) & (stops >= np.where(over < timeline.history, several, least))
        for at in np.flatnonzero(suspect & (night.published is not None or over == timeline.history))[::-1]:
            if stops[at] > _longest_closure(timeline, seen[:at], stops[:at], int(seen[at])):
                last = timeline.dates[int(seen[at])]
                until = f"the as-of date, {night.dataset.as_of}"
                until = until if over[at] == timeline.history else str(timeline.dates[int(over[at])])
                words = f"There are no sales between {last} and {until}. Check that the latest files have arrived"
                yield Fault("missing_sales", f"missing_sales: after {last}", f"{words}, and their dates.")
                return


def _trading_periods(night: DraftNight, has_rows: Flags) -> Flags:
    """`(history,)`: all but public holidays and the weekdays that seldom have rows."""
    timeline = night.dataset.timeline
    weekday, recent = np.arange(timeline.history) % timeline.calendar.week, slice(-timeline.year, None)
    share = [has_rows[recent][weekday[recent] == day].sum() for day in range(timeline.calendar.week)]
    trading = (np.array(share) > SETTINGS.majority * max(share))[weekday]
    if timeline.calendar.week > 1 and night.job.holidays.country:
        from holidays import country_holidays

        national = country_holidays(night.job.holidays.country)
        for period in np.flatnonzero(trading & ~has_rows).tolist():
            trading[period] = timeline.dates[period] not in national
    return trading


def _longest_closure(timeline: Timeline, starts: np.ndarray, lengths: np.ndarray, now: int) -> int:
    """At this time of earlier years, or several times in the last year."""
    year, near = timeline.calendar.periods_in_year, timeline.calendar.periods(SETTINGS.moving_feast_days)
    age = now - starts
    seasonal = (age > year / 2) & (np.abs((age + year / 2) % year - year / 2) <= near)
    repeated = np.sort(lengths[age <= year])[-3:-2]
    return int(np.concatenate([lengths[seasonal], repeated]).max(initial=0))


def no_new_sales(night: DraftNight) -> Iterator[Fault]:
    """With no as-of date: the folder kept up with the calendar, and tonight's origin is still the same."""
    timeline, published = night.dataset.timeline, night.published
    if night.as_of or published is None or night.moved_on:
        return
    usual = dt.timedelta(2 * (timeline.calendar.days - 1) + SETTINGS.late_days)
    then = dt.datetime.fromisoformat(published.manifest["finished"]).date()
    if timeline.origin <= then <= timeline.origin + usual < yesterday(night.job.data):
        words = f"The sales still end on {night.dataset.as_of}, as they did on {then}. No newer file has arrived."
        yield Fault("missing_sales", f"missing_sales: after {timeline.origin}", words)
