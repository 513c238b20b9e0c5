"""The dates of named events: those in the job's event lists, public holidays, and the feasts that shops trade on."""

import datetime as dt
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from dateutil.easter import EASTER_ORTHODOX, easter
from dateutil.relativedelta import SU, TH, relativedelta

from engine.forecasting.tuning import SEASONALITY
from engine.job.forecast import Holidays
from engine.panel import Panel


@dataclass(frozen=True)
class Feast:
    """Something that comes once a year. Its run-up and aftermath are learned within `before` and `after` days."""

    name: str
    dates: tuple[dt.date, ...]
    before: int
    after: int


LUNAR_FEASTS = (
    ("SA", "Eid al-Fitr", 45, 14),  # The run-up holds all of Ramadan.
    ("SA", "Eid al-Adha", 21, 14),
    ("CN", "Chinese New Year (Spring Festival)", 35, 21),
    ("CN", "Dragon Boat Festival", 14, 7),
    ("CN", "Mid-Autumn Festival", 28, 10),
    ("IN", "Diwali", 35, 14),  # And this one Navratri and Dussehra.
    ("IN", "Holi", 14, 7),
    ("IL", "Pesach", 21, 14),
    ("IL", "Rosh Hashanah", 14, 28),
)
"""A country that keeps the feast, how its name there begins, and the days before and after."""


def event_dates(panel: Panel, holidays: Holidays) -> dict[str, list[dt.date]]:
    """With the public holidays of every region together: the seasonal index learns which series keep which."""
    dates = panel.timeline.starts
    events: dict[str, set[dt.date]] = defaultdict(set)
    for name in panel.event_lists:
        driver = panel.drivers[name]
        for code, event in enumerate(driver.categories or [name], start=1):
            events[event].update(dates.filter(driver.values[0] == code))
    regions: Sequence[str | None] = holidays.regions or [None]
    for region in regions if holidays.country else ():
        for event, days in _public_holidays(holidays.country, region, _years(panel)).items():
            events[event].update(day for day in days if day >= dates[0].replace(day=1))
    return {event: sorted(days) for event, days in events.items()}


def commonest_events(dates: Mapping[str, list[dt.date]], origin: dt.date) -> tuple[str, ...]:
    """Of those that history has seen. How far the plans reach must not change the fit."""
    seen = Counter(event for event, days in dates.items() for day in days if day <= origin)
    return tuple(sorted(sorted(seen, key=lambda event: (-seen[event], event))[: SEASONALITY.most_events]))


def shopping_feasts(panel: Panel, holidays: Holidays) -> list[Feast]:
    """Easter, and with a country set those of every faith: a shop's customers need not keep the state's."""
    years = _years(panel)
    feasts = [Feast("Easter", tuple(map(easter, years)), 56, 63)]  # From Carnival to Corpus Christi.
    if holidays.country is None:
        return feasts
    thanksgiving = [dt.date(year, 11, 1) + relativedelta(weekday=TH(4)) for year in years]
    feasts.append(Feast("Black Friday", tuple(day + dt.timedelta(1) for day in thanksgiving), 14, 14))
    for name, month, sunday in (("Mother's Day", 5, 2), ("Father's Day", 6, 3)):
        feasts.append(
            Feast(name, tuple(dt.date(y, month, 1) + relativedelta(weekday=SU(sunday)) for y in years), 10, 3)
        )
    feasts.append(Feast("Orthodox Easter", tuple(easter(year, EASTER_ORTHODOX) for year in years), 56, 56))
    for country, name, before, after in LUNAR_FEASTS:
        # Where the job's own country keeps it, its dates may be a day off, by the sighting of the moon.
        calendars = (_public_holidays(each, None, years) for each in (holidays.country, country))
        own, usual = ([day for event in each if _is_called(event, name) for day in each[event]] for each in calendars)
        dates = [min((d for d in own if abs((d - day).days) <= 1), default=day) for day in first_days(usual)]
        feasts.append(Feast(name, tuple(dates), before, after))
    return feasts


def first_days(days: Sequence[dt.date]) -> tuple[dt.date, ...]:
    """Of each run of days."""
    ordered = sorted(days)
    return tuple(day for before, day in zip([dt.date.min, *ordered], ordered, strict=False) if (day - before).days > 7)


def _is_called(event: str, name: str) -> bool:
    return event.startswith(name) and "observed" not in event


def _years(panel: Panel) -> range:
    return range(panel.timeline.starts[0].year - 1, panel.timeline.starts[-1].year + 2)


@cache
def _public_holidays(country: str, region: str | None, years: range) -> dict[str, list[dt.date]]:
    """By English name, whatever `LANG` is, and without the notes that the library adds to some years' names."""
    import holidays

    plain = holidays.country_holidays(country, region)
    language = "en_US" if "en_US" in plain.supported_languages else plain.default_language
    calendar, events = holidays.country_holidays(country, region, years, language=language), defaultdict(list)
    for day in sorted(calendar):
        for name in calendar.get_list(day):
            events[re.sub(r" ?\((estimated|substituted .*)\)|, estimated", "", name)].append(day)
    return dict(events)
