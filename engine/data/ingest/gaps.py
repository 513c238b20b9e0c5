"""Finds the periods whose sales say nothing about demand: closures, missing feeds and a half-loaded last period."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from engine.data.ingest.outlets import OutletTotals
from engine.data.ingest.periods import Periods
from engine.panel.arrays import Flags, Floats, Ints
from engine.panel.calendar import DAILY
from engine.panel.timeline import Timeline


@dataclass(frozen=True)
class GapSettings:
    idle_series: float = 0.02
    idle_units: float = 0.1
    """An outlet is idle at these shares of its usual selling series and units. A closed store still books a few."""
    busy_series: int = 6
    busy_units: int = 30
    """With this many series selling, or units sold, on both sides of an idle stretch, it is no accident."""
    most_stretches: float = 0.04
    """Per open period. An outlet that is idle more often has intermittent demand."""
    fewest_open: int = 8
    """With fewer open periods, nothing is usual yet."""
    shortfall: float = 0.75
    deviations: float = 3.5
    """A half-loaded period has less than that share of the usual, and is this many standard deviations below it."""
    units_shortfall: float = 0.85
    """Missing rows count only if units fall too. Some exports leave out the rows of zeros."""
    noise_periods: int = 56
    """The standard deviation is taken over these."""
    closed_weekday: float = 0.75
    open_weekday: float = 0.3
    """The least share of silent days on a closing day, and the most on a trading day."""


SETTINGS = GapSettings()


@dataclass(frozen=True)
class Gaps:
    """Chain-wide flags are `(history,)`, and the outlets' own are `(outlets, history)`."""

    partial: Flags
    closures: Flags
    half_loaded: Flags
    feeds: Flags
    half_loaded_feeds: Flags
    closed_weekdays: Flags
    """By outlet: the days of a weekday on which it never reports."""
    holidays: Flags
    """`(extended horizon,)`: dates on which the chain was closed in every past year."""

    @property
    def chain(self) -> Flags:
        return self.partial | self.closures | self.half_loaded

    @property
    def own(self) -> Flags:
        return self.feeds | self.half_loaded_feeds


def find_gaps(totals: OutletTotals, periods: Periods) -> Gaps:
    timeline = periods.timeline
    partial = np.isin(np.arange(timeline.history), periods.partial)
    whole = totals.summed()
    closures = _one_off_idle(whole, timeline, is_chain=True)[0] & ~partial
    feeds = _one_off_idle(totals, timeline, is_chain=False) & ~(partial | closures)

    # Among the outlets that did report, or a missing feed would also hide the good ones.
    reporting = totals.summed(~feeds[:, -1])
    half_loaded = _half_loaded(reporting, (partial | closures)[None], timeline, fewest_series=0)[0]
    half_feeds = _half_loaded(
        totals, feeds | partial | closures | half_loaded, timeline, fewest_series=SETTINGS.busy_series
    )
    closed_weekdays = _closed_weekdays(totals, timeline) | _closed_weekdays(whole, timeline)
    holidays = _yearly_closures(closures, whole, periods.extended)
    return Gaps(partial, closures, half_loaded, feeds & ~half_loaded, half_feeds, closed_weekdays, holidays)


def _yearly_closures(closures: Flags, whole: OutletTotals, timeline: Timeline) -> Flags:
    if timeline.calendar is not DAILY:
        return np.zeros(timeline.horizon, bool)
    date = timeline.dates.dt.strftime("%m%d").cast(int).to_numpy()
    past, future = date[: timeline.history], date[timeline.history :]

    def years(flags: Flags) -> Floats:
        return np.bincount(past[flags], minlength=1232)[future]

    return (years(closures) >= 2) & (years(~closures & (whole.selling[0] > 0)) == 0)


def _one_off_idle(totals: OutletTotals, timeline: Timeline, is_chain: bool) -> Flags:
    """`(outlets, history)`: short, rare stops of a busy outlet that do not come back with the season."""
    history, period = timeline.history, np.arange(timeline.history)
    open_periods = np.maximum(np.count_nonzero(totals.selling, axis=1, keepdims=True), 1)
    usual_selling, usual_units = (
        sums.sum(axis=1, keepdims=True) / open_periods for sums in (totals.selling, totals.units)
    )
    idle = (totals.selling <= SETTINGS.idle_series * usual_selling) & (
        totals.units <= SETTINGS.idle_units * usual_units
    )
    before = np.maximum.accumulate(np.where(idle, -1, period), axis=1)
    after = np.minimum.accumulate(np.where(idle, history, period)[:, ::-1], axis=1)[:, ::-1]
    length, at_origin = after - before - 1, after == history

    def on_both_sides(sums: Floats) -> Floats:
        sides = (before, np.where(at_origin, before, after))
        return np.minimum(*(np.take_along_axis(sums, side, axis=1) for side in sides))

    stop = idle & (before >= 0)
    stop &= ~_recurring(stop & (length < timeline.season), ~idle, timeline) & (totals.live > 0)
    stretches = np.count_nonzero(stop[:, 1:] & ~stop[:, :-1], axis=1, keepdims=True)
    rare = (stretches <= np.maximum(1, SETTINGS.most_stretches * open_periods)) & (open_periods >= SETTINGS.fewest_open)
    broad = on_both_sides(totals.selling) >= SETTINGS.busy_series
    short = length <= np.where(at_origin, timeline.calendar.longest_silence, timeline.calendar.longest_gap)
    if is_chain:
        # An as-of date past the end of the rows means that they have not arrived, however long ago they ended.
        short |= at_origin & broad & (totals.reported[:, -1:] == 0)
    return stop & rare & short & (broad | (on_both_sides(totals.units) >= SETTINGS.busy_units))


def _recurring(stop: Flags, trading: Flags, timeline: Timeline) -> Flags:
    """Stops that also happen a season or two away: on the same weekday, or at the same time of year."""

    def seasons_away(flags: Flags) -> Floats:
        count = np.zeros(flags.shape, np.int8)
        for lag in (timeline.season, 2 * timeline.season):
            count[:, lag:] += flags[:, :-lag]
            count[:, :-lag] += flags[:, lag:]
        return count

    stops = seasons_away(stop)
    # Christmas Day and New Year's Day are a week apart, and two one-offs.
    enough = 2 if timeline.calendar is DAILY else 1
    return stop & ((stops >= enough) | ((stops > 0) & (seasons_away(trading) == 0)))


def _half_loaded(totals: OutletTotals, set_aside: Flags, timeline: Timeline, fewest_series: int) -> Flags:
    """`(outlets, history)`, true at most in the last period: where rows or units fall far below the usual."""
    flags = np.zeros(totals.units.shape, bool)
    step = timeline.calendar.week
    if timeline.history < step + 7:
        return flags
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        units, selling, reported = (
            np.where(set_aside, np.nan, sums) for sums in (totals.units, totals.selling, totals.reported)
        )
        last = np.array([timeline.history - 1])
        usual_units, usual_selling = _usual(units, last, step)[:, 0], _usual(selling, last, step)[:, 0]
        busy = (usual_units >= SETTINGS.busy_units) & (usual_selling >= fewest_series)
        lower = (units[:, -1] > 0) & (units[:, -1] < SETTINGS.units_shortfall * usual_units)
        # Per live series, since those that are delisted or have an empty target are already unobserved.
        falls = _falls(units / totals.live, step, timeline) | _falls(reported / totals.live, step, timeline)
    flags[:, -1] = busy & lower & falls
    return flags


def _usual(sums: Floats, periods: Ints, step: int) -> Floats:
    """`(outlets, len(periods))`: the median of the four like periods before each."""
    earlier = periods[:, None] - step * np.arange(1, 5)
    return np.nanmedian(np.where(earlier >= 0, sums[:, earlier.clip(0)], np.nan), axis=2)


def _falls(sums: Floats, step: int, timeline: Timeline) -> Flags:
    """`(outlets,)`: whether the last period is lower than noise or the season can explain."""

    def ratio(periods: Iterable[int]) -> Floats:
        at = np.array([period for period in periods if period >= step])
        return sums[:, at] / _usual(sums, at, step)

    last = timeline.history - 1
    now, recent = ratio([last])[:, 0], ratio(range(last - SETTINGS.noise_periods, last))
    logs = np.log(np.where((recent > 0) & np.isfinite(recent), recent, np.nan))
    spread = 1.4826 * np.nanmedian(np.abs(logs - np.nanmedian(logs, axis=1, keepdims=True)), axis=1)
    # A fall that began earlier, that also came a year ago, or that only ends a peak is real.
    alike = [last - 1, last - timeline.year] + [last - 365] * (timeline.calendar is DAILY)
    expected = np.fmin.reduce(ratio(alike), axis=1, initial=1)
    low = np.nanquantile(sums[:, last - step :: -step][:, :20], 0.1, axis=1)
    return (
        (now < SETTINGS.shortfall * expected)
        & (np.log(now) < -SETTINGS.deviations * spread)
        & (sums[:, -1] < 0.9 * low)
    )


def _closed_weekdays(totals: OutletTotals, timeline: Timeline) -> Flags:
    """`(outlets, history)`: days with no rows, on a weekday that rarely has any while most weekdays do."""
    silent, live = (totals.reported == 0) & (totals.live > 0), totals.live > 0
    if timeline.calendar is not DAILY:
        return np.zeros_like(silent)
    weekday = np.arange(timeline.history) % 7 == np.arange(7)[:, None]
    reporting_from_then_on = np.logical_or.accumulate(totals.reported[:, ::-1] > 0, axis=1)[:, ::-1]
    silent_days, days = ((flags & reporting_from_then_on).astype(float) @ weekday.T for flags in (silent, live))
    regular = np.count_nonzero(silent_days <= SETTINGS.open_weekday * days, axis=1, keepdims=True) >= 4
    return silent & ((regular & (days >= 2) & (silent_days >= SETTINGS.closed_weekday * days)) @ weekday)
