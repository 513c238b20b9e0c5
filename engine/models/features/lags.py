"""Seasonal lags and date features, from which a model can learn a calendar of its own."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from dateutil.easter import easter

from engine.panel import Panel
from engine.panel.arrays import Floats, Ints

if TYPE_CHECKING:
    from engine.models.features.table import Examples, Group

BASE = pl.col("base")
WEEKS = (1, 4, 13)
"""The same weekday is averaged over this many weeks."""
YEARS = 3


def lag_features(panel: Panel, rows: "Examples", sales: Floats, exposure: Floats, years: int) -> "Group":
    """Each lag is set against the level of its own time. `years` are those that history could look back when fitted."""
    timeline, calendar = panel.timeline, panel.timeline.calendar
    sold, exposed = (np.pad(array.cumsum(axis=1, dtype=float), ((0, 0), (1, 0))) for array in (sales, exposure))

    def between(totals: Floats, first: Ints, stop: Ints) -> Floats:
        return totals[rows.series, stop.clip(0, rows.origin)] - totals[rows.series, first.clip(0, rows.origin)]

    def rate(first: Ints, stop: Ints) -> Floats:
        time = between(exposed, first, stop)
        return between(sold, first, stop) / np.where(time > 1e-3, time, np.nan)

    def ratio(top: str, bottom: str) -> pl.Expr:
        return (pl.col(top) + 0.1 * BASE) / (pl.col(bottom) + 0.1 * BASE)

    raw, features, origin = {}, [], rows.origin
    if calendar.week > 1:
        latest, units, time = rows.start - 7 * ((rows.start - origin) // 7 + 1), 0.0, 0.0
        for week in range(max(WEEKS)):
            day = (latest - 7 * week).clip(0)
            seen = latest >= 7 * week
            units, time = units + sales[rows.series, day] * seen, time + exposure[rows.series, day] * seen
            if week + 1 in WEEKS:
                raw[f"weekday{week}"] = units / np.where(time > 0, time, np.nan)
                raw[f"weeks{week}"] = rate(origin - 7 * (week + 1), origin)
                features.append(ratio(f"weekday{week}", f"weeks{week}" if week else "base"))
        features.append(pl.col("date").dt.day().alias("day_of_month"))
    near, month = calendar.short_window // 2, 4 * calendar.short_window
    for year in range(1, years + 1):
        then, start = origin - year * calendar.year, rows.start - year * calendar.year
        raw[f"on{year}"], raw[f"near{year}"] = rate(start, start + 1), rate(start - near, start + near + 1)
        raw[f"before{year}"], raw[f"year{year}"] = rate(then - month, then), rate(then, then + calendar.year)
    if years:
        raw["month"], past = rate(origin - month, origin), range(1, years + 1)
        growth = [(ratio(f"near{y}", f"before{y}") * ratio("month", "base")).alias(f"growth{y}") for y in past]
        season = [ratio(f"near{y}", f"year{y}").alias(f"index{y}") for y in past]
        features += [*growth, *season, *(pl.col(f"on{y}") / BASE for y in past), pl.col("year1") / BASE]
        for name, each in (("growth", growth), ("index", season)) if years > 1 else ():
            features.append(pl.mean_horizontal(year.fill_nan(None) for year in each).alias(name))
    if years > 1:
        easters = {year: easter(year) for year in range(timeline.starts[0].year, timeline.starts[-1].year + 1)}
        since = (timeline.starts - timeline.starts.dt.year().replace_strict(easters)).dt.total_days()
        raw["since_easter"] = since.clip(-10, 10).to_numpy()[rows.start]
        features.append(pl.col("since_easter"))
    for place, name in enumerate(panel.event_lists):
        # The panel ends with the band, so the day after its last is taken to have no event.
        events = np.pad(panel.drivers[name].values[0], 1)
        for lag in (-1, 0, 1):
            raw[f"event{place}_{lag}"] = events[rows.start + 1 + lag] > 0
            features.append(pl.col(f"event{place}_{lag}"))
    return raw, features
