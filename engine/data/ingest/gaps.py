"""Finds the periods whose sales say nothing about demand: closures, missing feeds and a half-loaded last period."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from engine.data.ingest.periods import Periods
from engine.data.ingest.trade import Trade
from engine.panel.arrays import Flags, Floats, Ints
from engine.panel.calendar import DAILY
from engine.panel.timeline import Timeline

IDLE = 0.02
"""An outlet is idle when no more than this share of its usual number of series sells."""
BUSY_SERIES, BUSY_UNITS = 6, 30
"""With this many series selling, or units sold, on both sides of an idle stretch, it is no accident."""
MOST_STRETCHES = 0.04
"""Per period of trade. An outlet that is idle more often has intermittent demand."""
SHORTFALL, DEVIATIONS = 0.75, 3.5
"""A half-loaded period has less than this share of the usual, and is this many standard deviations below it."""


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


def find_gaps(trade: Trade, periods: Periods) -> Gaps:
    timeline = periods.timeline
    partial = np.isin(np.arange(timeline.history), periods.partial)
    whole = Trade(trade.outlets[:1], trade.sums.sum(axis=1, keepdims=True))
    closures = _one_off_idle(whole, timeline, is_chain=True)[0] & ~partial
    feeds = _one_off_idle(trade, timeline, is_chain=False) & ~(partial | closures)

    # Among the outlets that did report, or a missing feed would also hide the good ones.
    reporting = Trade(whole.outlets, trade.sums[:, ~feeds[:, -1]].sum(axis=1, keepdims=True))
    half_loaded = _half_loaded(reporting, (partial | closures)[None], timeline, fewest_series=0)[0]
    half_feeds = _half_loaded(trade, feeds | partial | closures | half_loaded, timeline, fewest_series=BUSY_SERIES)
    closed_weekdays = _closed_weekdays(trade, timeline) | _closed_weekdays(whole, timeline)
    holidays = _yearly_closures(closures, whole, periods.extended)
    return Gaps(partial, closures, half_loaded, feeds & ~half_loaded, half_feeds, closed_weekdays, holidays)


def _yearly_closures(closures: Flags, whole: Trade, timeline: Timeline) -> Flags:
    if timeline.calendar is not DAILY:
        return np.zeros(timeline.horizon, bool)
    date = timeline.dates.dt.strftime("%m%d").cast(int).to_numpy()
    past, future = date[: timeline.history], date[timeline.history :]

    def years(flags: Flags) -> Floats:
        return np.bincount(past[flags], minlength=1232)[future]

    return (years(closures) >= 2) & (years(~closures & (whole.selling[0] > 0)) == 0)


def _one_off_idle(trade: Trade, timeline: Timeline, is_chain: bool) -> Flags:
    """`(outlets, history)`: short, rare stops of a busy outlet that do not come back with the season."""
    history, period = timeline.history, np.arange(timeline.history)
    open_periods = np.maximum(np.count_nonzero(trade.selling, axis=1, keepdims=True), 1)
    usual_selling, usual_units = (
        sums.sum(axis=1, keepdims=True) / open_periods for sums in (trade.selling, trade.units)
    )
    idle = (trade.selling <= IDLE * usual_selling) & (trade.units <= 5 * IDLE * usual_units)
    before = np.maximum.accumulate(np.where(idle, -1, period), axis=1)
    after = np.minimum.accumulate(np.where(idle, history, period)[:, ::-1], axis=1)[:, ::-1]
    length, at_origin = after - before - 1, after == history

    def on_both_sides(sums: Floats) -> Floats:
        sides = (before, np.where(at_origin, before, after))
        return np.minimum(*(np.take_along_axis(sums, side, axis=1) for side in sides))

    stop = idle & (before >= 0)
    stop &= ~_recurring(stop & (length < timeline.season), ~idle, timeline) & (trade.live > 0)
    stretches = np.count_nonzero(stop[:, 1:] & ~stop[:, :-1], axis=1, keepdims=True)
    rare = (stretches <= np.maximum(1, MOST_STRETCHES * open_periods)) & (open_periods >= 8)
    broad = on_both_sides(trade.selling) >= BUSY_SERIES
    short = length <= np.where(at_origin, timeline.calendar.longest_silence, timeline.calendar.longest_gap)
    if is_chain:
        # An as-of date past the end of the rows means that they have not arrived, however long ago they ended.
        short |= at_origin & broad & (trade.reported[:, -1:] == 0)
    return stop & rare & short & (broad | (on_both_sides(trade.units) >= BUSY_UNITS))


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


def _half_loaded(trade: Trade, set_aside: Flags, timeline: Timeline, fewest_series: int) -> Flags:
    """`(outlets, history)`, true at most in the last period: where rows or units fall far below the usual."""
    flags = np.zeros(trade.units.shape, bool)
    step = 7 if timeline.calendar is DAILY else 1
    if timeline.history < step + 7:
        return flags
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        units, selling, reported = (np.where(set_aside, np.nan, sums) for sums in trade.sums[:3])
        last = np.array([timeline.history - 1])
        usual_units, usual_selling = _usual(units, last, step)[:, 0], _usual(selling, last, step)[:, 0]
        busy = (usual_units >= BUSY_UNITS) & (usual_selling >= fewest_series)
        lower = (units[:, -1] > 0) & (units[:, -1] < (SHORTFALL + 0.1) * usual_units)
        # Per live series, since those that are delisted or have an empty target are already unobserved.
        falls = _falls(units / trade.live, step, timeline) | _falls(reported / trade.live, step, timeline)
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
    now, recent = ratio([last])[:, 0], ratio(range(last - 56, last))
    logs = np.log(np.where((recent > 0) & np.isfinite(recent), recent, np.nan))
    spread = 1.4826 * np.nanmedian(np.abs(logs - np.nanmedian(logs, axis=1, keepdims=True)), axis=1)
    # A fall that began earlier, that also came a year ago, or that only ends a peak is real.
    alike = [last - 1, last - timeline.year] + [last - 365] * (timeline.calendar is DAILY)
    expected = np.fmin.reduce(ratio(alike), axis=1, initial=1)
    low = np.nanquantile(sums[:, last - step :: -step][:, :20], 0.1, axis=1)
    return (now < SHORTFALL * expected) & (np.log(now) < -DEVIATIONS * spread) & (sums[:, -1] < 0.9 * low)


def _closed_weekdays(trade: Trade, timeline: Timeline) -> Flags:
    """`(outlets, history)`: days with no rows, on a weekday that rarely has any while most weekdays do."""
    silent, live = (trade.reported == 0) & (trade.live > 0), trade.live > 0
    if timeline.calendar is not DAILY:
        return np.zeros_like(silent)
    weekday = np.arange(timeline.history) % 7 == np.arange(7)[:, None]
    reporting_from_then_on = np.logical_or.accumulate(trade.reported[:, ::-1] > 0, axis=1)[:, ::-1]
    silent_days, days = ((flags & reporting_from_then_on).astype(float) @ weekday.T for flags in (silent, live))
    regular = np.count_nonzero(silent_days <= 0.3 * days, axis=1, keepdims=True) >= 4
    return silent & ((regular & (days >= 2) & (silent_days >= 0.75 * days)) @ weekday)
