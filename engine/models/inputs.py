"""A panel in the shapes that other libraries' models take: no gaps, numeric covariates, long frames, bounded size."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from engine.models.contract import Prediction
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints, kernel
from engine.panel.hashing import stable_hash
from engine.panel.timeline import Timeline

MOST_CATEGORIES = 40
"""A driver with more becomes one flag: any category, or none."""


def recent(panel: Panel) -> tuple[Floats, slice]:
    """The last `Calendar.context` periods of observed history, and where they and the horizon lie on the timeline."""
    window = slice(max(panel.timeline.history - panel.timeline.calendar.context, 0), None)
    return panel.observed()[:, window], window


def fill_gaps(history: Floats) -> Floats:
    """Each gap gets a smoothed level of what came before it. Periods before the first observation stay NaN."""
    filled = np.array(history, np.float32, order="C")
    _fill_gaps(filled)
    return filled


@kernel
def _fill_gaps(history: Floats) -> None:
    for row in range(len(history)):
        level = np.nan
        for t in range(history.shape[1]):
            value = history[row, t]
            if np.isnan(value):
                history[row, t] = level
            else:
                level = value if np.isnan(level) else level + 0.15 * (value - level)


def driver_columns(panel: Panel) -> list[Floats]:
    """Price and drivers as numbers near 0, each `(series, periods)` or `(1, periods)`. What is unknown is 0."""
    history, columns = panel.timeline.history, []
    if panel.price is not None:
        columns.append(centred(np.log(panel.price), history))
    for _, driver in sorted(panel.drivers.items()):
        if driver.kind == "number":
            columns.append(standardised(driver.values, history))
        elif driver.kind == "flag" or len(driver.categories) > MOST_CATEGORIES:
            columns.append(driver.values > 0)
        else:
            columns += [driver.values == code + 1 for code in range(len(driver.categories))]
    return columns


def calendar_columns(timeline: Timeline, yearly: bool) -> list[Floats]:
    """Each `(1, periods)`: the weekday and the day of the month for daily data, and the time of year if asked."""
    dates, columns = timeline.starts.dt, []
    if timeline.calendar.week > 1:
        columns += [dates.weekday().to_numpy() == day for day in range(1, 8)]
        columns.append(dates.day().to_numpy() / 31)
    if yearly and timeline.year == 12:
        columns += [dates.month().to_numpy() == month for month in range(1, 13)]
    elif yearly:
        angle = 2 * np.pi * dates.ordinal_day().to_numpy() / 365.25
        columns += [wave(harmonic * angle) for harmonic in (1, 2, 3) for wave in (np.sin, np.cos)]
    return [column[None] for column in columns]


def covariates(panel: Panel, yearly: bool) -> list[Floats]:
    return driver_columns(panel) + calendar_columns(panel.timeline, yearly)


def spans_two_years(timeline: Timeline) -> bool:
    """With less history, a model cannot tell the time of year from the trend."""
    return timeline.history >= 2 * timeline.year


def known_mean(values: Floats) -> Floats:
    """`(rows, 1)`: the mean of what is not NaN; NaN, with no warning, where that is nothing."""
    count = np.isfinite(values).sum(axis=1, keepdims=True)
    return np.nansum(np.ascontiguousarray(values, np.float64), axis=1, keepdims=True) / np.where(count, count, np.nan)


def centred(values: Floats, history: int) -> Floats:
    return np.nan_to_num(values - known_mean(values[:, :history]))


def standardised(values: Floats, history: int) -> Floats:
    """In standard deviations of each row's own history, and 0 if that never varied."""
    gaps = centred(values, history)
    spread = np.sqrt(known_mean(gaps[:, :history] ** 2))
    return np.clip(gaps / np.where(spread > 0, spread, np.inf), -5, 5)


def long_frame(columns: Mapping[str, Floats], series: int, periods: range) -> pl.DataFrame:
    """Nixtla's layout, with row numbers as `unique_id` and period numbers as `ds`."""
    shape, cut = (series, len(periods)), slice(periods.start, periods.stop)
    values = {name: np.broadcast_to(array[:, cut], shape).astype(np.float32).ravel() for name, array in columns.items()}
    rows, steps = np.indices(shape).reshape(2, -1)
    return pl.DataFrame({"unique_id": rows, "ds": steps + periods.start, **values})


def training_sample(panel: Panel, cells: int) -> Panel:
    """A draw of the series that have sold, with about `cells` periods in all. Their ids alone decide it."""
    history, _ = recent(panel)
    order = np.argsort(stable_hash(pl.DataFrame([panel.ids.get_column(key) for key in panel.keys])))
    selling = order[np.isin(order, _selling(history))]
    return panel.take(selling[: cells // max(history.shape[1], 1)])


def predict_in_batches(
    panel: Panel, size: int, predict: Callable[[Panel], Prediction], with_variance: bool = False
) -> Prediction:
    """Bound the memory of `predict`, and show it only series that have sold.

    A series that was on sale and never sold is forecast 0. One that was never observed is given up.
    """
    history, _ = recent(panel)
    mean = np.full((len(panel), panel.timeline.horizon), np.nan, np.float32)
    mean[np.isfinite(history).any(axis=1)] = 0
    selling = _selling(history)
    variance = mean.copy() if with_variance else None
    for start in range(0, len(selling), size):
        rows = selling[start : start + size]
        batch = predict(panel.take(rows))
        usable = np.isfinite(batch.mean).all(axis=1, keepdims=True)
        mean[rows] = np.where(usable, np.maximum(batch.mean, 0), np.nan)
        if variance is not None:
            variance[rows] = batch.variance
    return Prediction(mean, variance)


def _selling(history: Floats) -> Ints:
    return np.flatnonzero((history > 0).any(axis=1))


class NothingLearned:
    """The predictor from a sample with nothing to learn from. It gives every series up."""

    def predict(self, panel: Panel) -> Prediction:
        return Prediction(np.full((len(panel), panel.timeline.horizon), np.nan, np.float32))
