"""When tonight's order arrives, and how long it has to last. Period 0 is the first after the origin."""

from dataclasses import dataclass

import numpy as np

from engine import InputError
from engine.panel.arrays import Flags, Floats, Ints
from engine.panel.calendar import DAILY
from engine.panel.timeline import Timeline
from engine.supply.flows import running
from engine.supply.terms import SeriesTerms

EVERY_DAY = 0b1111111


@dataclass(frozen=True)
class Schedule:
    """Every array is `(series,)`."""

    may_order: Flags
    arrival: Ints
    """The first period in which the order can be sold."""
    cover: Ints
    """Periods from then until the next order arrives, or this one expires."""
    closed: Flags
    """Closed or delisted for the whole of the cover."""
    remaining: Floats
    """Periods from the origin until it is delisted for good. Infinite if no end is known."""
    next_order: Ints
    """The period after which the next order is placed."""

    @property
    def end(self) -> Ints:
        return self.arrival + self.cover


def plan_schedule(
    terms: SeriesTerms, timeline: Timeline, closed: Flags | None = None, remaining: Floats | None = None, later: int = 0
) -> Schedule:
    """`closed` is `(series, horizon)`. With `later`, it is the schedule of an order placed that many days later."""
    ordering, delivering = (_days(terms, name, timeline) for name in ("order_days", "delivery_days"))
    lead_time, review = terms.lead_time.astype(int), terms.review_period.astype(int)
    today = (timeline.origin.weekday() + later) % 7

    def first_on(days: Ints, period: Ints) -> Ints:
        for _ in range(6 * (days != EVERY_DAY).any()):
            period = period + 1 - (days >> (today + 1 + period) % 7 & 1)
        return period

    # An order placed after period t (tonight's: t = -1) can be sold from t + lead_time + 1.
    arrival = first_on(delivering, lead_time)
    may_order = (ordering >> today & 1).astype(bool)
    next_order = first_on(ordering, np.maximum((review - 1) * may_order, arrival - lead_time))
    cover = first_on(delivering, next_order + lead_time + 1) - arrival
    cover, rows = np.fmin(cover, terms.shelf_life).astype(int), np.arange(len(cover))
    shut = np.zeros((len(rows), 1)) if closed is None else running(closed)
    first, last = np.minimum([arrival, arrival + cover], shut.shape[1] - 1)
    remaining = np.full(len(rows), np.inf) if remaining is None else remaining
    return Schedule(may_order, arrival, cover, shut[rows, last] - shut[rows, first] == cover, remaining, next_order)


def periods_beyond(cover: Ints) -> Ints:
    """How far past its cover an order reads the forecast, to see whether left-overs would become overstock."""
    return np.clip(cover, 7, 28)


def _days(terms: SeriesTerms, name: str, timeline: Timeline) -> Ints:
    if timeline.calendar is not DAILY and not np.isnan(getattr(terms, name)).all():
        raise InputError(f"stock.{name} needs daily data, and this is {timeline.frequency}. Remove the setting.")
    return np.nan_to_num(getattr(terms, name), nan=EVERY_DAY).astype(int)
