"""The dates of named events: those in the job's event lists, and public holidays."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from engine.forecasting.tuning import SEASONALITY
from engine.job.forecast import Holidays
from engine.panel import Panel


def event_dates(panel: Panel, holidays: Holidays) -> dict[str, list[dt.date]]:
    dates = panel.timeline.dates
    events: dict[str, set[dt.date]] = defaultdict(set)
    for name in panel.event_lists:
        driver = panel.drivers[name]
        for code, event in enumerate(driver.categories or [name], start=1):
            events[event].update(dates.filter(driver.values[0] == code))
    for day, holiday in _public_holidays(holidays, range(dates[0].year, dates[-1].year + 1)):
        events[holiday].add(day)
    return {event: sorted(day for day in days if day >= dates[0].replace(day=1)) for event, days in events.items()}


def commonest_events(dates: Mapping[str, list[dt.date]], origin: dt.date) -> tuple[str, ...]:
    """Of those that history has seen. How far the plans reach must not change the fit."""
    seen = Counter(event for event, days in dates.items() for day in days if day <= origin)
    return tuple(sorted(sorted(seen, key=lambda event: (-seen[event], event))[: SEASONALITY.most_events]))


def _public_holidays(settings: Holidays, years: range) -> list[tuple[dt.date, str]]:
    """Those of every region together: the calendar index learns which groups of series keep which."""
    if settings.country is None:
        return []
    import holidays

    regions: Sequence[str | None] = settings.regions or [None]
    calendars = [holidays.country_holidays(settings.country, region, years) for region in regions]
    return [(day, name) for calendar in calendars for day in calendar for name in calendar.get_list(day)]
