"""The yearly dates that a season is measured from: a fixed date, and each moving feast."""

import datetime as dt
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.forecasting.seasonality.events import Feast, event_dates, first_days, shopping_feasts
from engine.forecasting.tuning import SEASONALITY
from engine.job.forecast import Holidays
from engine.panel import Panel
from engine.panel.arrays import Floats
from engine.panel.calendar import MONTHLY
from engine.panel.timeline import Timeline

YEAR = "the year"
"""The first anchor. It is 1 March, so that a leap day moves no date."""


class Anchors(NamedTuple):
    """All in periods, with a row for each anchor. Period `t` runs from `t` to `t + 1`."""

    positions: Floats
    """`(anchors, years)`, padded with infinity."""
    lowest: Floats
    highest: Floats
    """A window lies between these offsets from its anchor."""
    grain: Floats
    """Its edges move in steps of this."""

    def after(self, periods: int) -> "Anchors":
        """On a timeline that begins this much later."""
        return self._replace(positions=self.positions - periods)


def find_feasts(panel: Panel, holidays: Holidays, fitted: Sequence[str] | None = None) -> list[Feast]:
    """The shopping feasts, and each named event that has come yearly on no fixed date or distance from another.

    With the names that were `fitted`, just those.
    """
    feasts, events, origin = shopping_feasts(panel, holidays), event_dates(panel, holidays), panel.timeline.last_day
    for name in sorted(events) if fitted is None else fitted[len(feasts) :]:
        days = events.get(name, [])
        seen = [day for day in first_days(days) if day <= origin]
        yearly = len(seen) > 1 and min(np.diff([day.toordinal() for day in seen])) > 300
        moves = len({(day.month, day.day) for day in seen}) > 1 and not any(_follows(seen, feast) for feast in feasts)
        if fitted is not None or (yearly and moves):
            length = min(sum(day <= origin for day in days) // max(len(seen), 1), 60)
            feasts.append(Feast(name, first_days(days), SEASONALITY.listed_run_up_days, length + 7))
    return feasts


def place_anchors(feasts: Sequence[Feast], timeline: Timeline) -> Anchors:
    calendar, years = timeline.calendar, range(timeline.starts[0].year - 2, timeline.starts[-1].year + 1)
    feasts = [Feast(YEAR, tuple(dt.date(year, 3, 1) for year in years), 0, 548), *feasts]
    positions = np.full((len(feasts), max(len(feast.dates) for feast in feasts)), np.inf)
    for row, feast in enumerate(feasts):
        positions[row, : len(feast.dates)] = [_position(day, timeline) for day in feast.dates]
    before, after = np.array([(feast.before, feast.after) for feast in feasts]).T / calendar.days
    grain = np.full(len(feasts), (7 if calendar is MONTHLY else 1) / calendar.days)
    grain[0] = 1 if calendar is MONTHLY else grain[0]
    return Anchors(positions, -np.ceil(before / grain - 1e-6) * grain, np.ceil(after / grain - 1e-6) * grain, grain)


def _position(day: dt.date, timeline: Timeline) -> float:
    first = timeline.starts[0]
    if timeline.calendar is MONTHLY:
        return 12 * (day.year - first.year) + day.month - first.month + (day.day - 1) / 31
    return (day - first).days / timeline.calendar.days


def _follows(days: Sequence[dt.date], feast: Feast) -> bool:
    offsets = {min(((day - date).days for date in feast.dates), key=abs, default=999) for day in days}
    return len(offsets) == 1 and -feast.before <= min(offsets) < feast.after
