"""The dates of named events: those in the job's event lists, and public holidays."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence

from engine.job.forecast import Holidays
from engine.panel import Panel

MOST_EVENTS = 100
"""Events with terms of their own. Past this, the rarest are left out."""


def event_dates(panel: Panel, lists: Sequence[str], holidays: Holidays) -> dict[str, list[dt.date]]:
    dates = panel.timeline.dates
    events: dict[str, set[dt.date]] = defaultdict(set)
    for name in lists:
        driver = panel.drivers[name]
        for code, event in enumerate(driver.categories or [name], start=1):
            events[event].update(dates.filter(driver.values[0] == code))
    for day, holiday in _public_holidays(holidays, range(dates[0].year, dates[-1].year + 1)):
        events[holiday].add(day)
    commonest = sorted(events, key=lambda event: (-len(events[event]), event))[:MOST_EVENTS]
    return {event: sorted(events[event]) for event in sorted(commonest)}


def _public_holidays(settings: Holidays, years: range) -> list[tuple[dt.date, str]]:
    """Those of every region together: the calendar index learns which groups of series keep which."""
    if settings.country is None:
        return []
    import holidays

    regions: Sequence[str | None] = settings.regions or [None]
    calendars = [holidays.country_holidays(settings.country, region, years) for region in regions]
    return [(day, name) for calendar in calendars for day in calendar for name in calendar.get_list(day)]
