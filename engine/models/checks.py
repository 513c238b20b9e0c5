"""The checks that every model must pass.

Run them on your own with `python -m engine.models.checks package.module:Class`.
Each check is a function of a `Trial`, and raises `AssertionError` with the rule that was broken.
"""

import datetime as dt
import pickle
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from engine import InputError
from engine.models import registry
from engine.models.contract import Model, Predictor
from engine.panel import Driver, Panel
from engine.panel.arrays import Floats
from engine.panel.calendar import Frequency
from engine.panel.timeline import Timeline

HISTORY: dict[Frequency, int] = {"daily": 84, "weekly": 110, "monthly": 40}
HORIZON = 4
FREQUENCIES = tuple(HISTORY)


def example_panel(frequency: Frequency, series: int = 4, seed: int = 0) -> Panel:
    """Seasonal counts with a price and each kind of driver. Series 1 starts late; 2 has gaps and stock-outs."""
    random = np.random.default_rng(seed)
    timeline = Timeline(frequency, dt.date(2024, 1, 1), HISTORY[frequency], HORIZON)
    shape, history = (series, timeline.periods), timeline.history
    promotion = random.random(shape) < 0.15
    price = np.where(promotion, 1.6, 2.0) + random.choice([0, 0.1], shape)
    season = 1 + 0.2 * np.sin(2 * np.pi * np.arange(timeline.periods) / timeline.season)
    sales = random.poisson(np.geomspace(15, 80, series)[:, None] * season * (1 + 0.3 * promotion))[:, :history] * 1.0
    start, in_stock = np.zeros(series, np.int32), np.ones((series, history), np.float32)
    start[1] = history // 3
    sales[1, : start[1]] = price[1, : start[1]] = sales[2, 9:12] = np.nan
    sales[2, -6:-4] = in_stock[2, -6:-4] = 0
    weather = np.where(random.random(shape) < 0.1, np.nan, random.normal(15, 5, shape))
    events = random.choice(3, (1, timeline.periods), p=[0.8, 0.1, 0.1])
    drivers = {
        "promotion": Driver("flag", promotion.astype(np.float32)),
        "event": Driver("category", events.astype(np.float32), ("fair", "match"), is_event=True),
        "weather": Driver("number", weather.astype(np.float32)),
    }
    ids = pl.DataFrame({"item": [f"{seed}-{row}" for row in range(series)], "group": np.resize(["a", "b"], series)})
    return Panel(timeline, ("item",), ids, sales.astype(np.float32), start, in_stock, price.astype(np.float32), drivers)


@dataclass(frozen=True)
class Trial:
    """A model, fitted once to an example panel for all the checks."""

    model: Model
    frequency: Frequency = "daily"

    @cached_property
    def panel(self) -> Panel:
        return read_only(example_panel(self.frequency))

    @cached_property
    def predictor(self) -> Predictor:
        return self.model.fit(self.panel)

    @cached_property
    def mean(self) -> Floats:
        return forecast(self.predictor, self.panel)


def read_only(panel: Panel) -> Panel:
    """Ray hands arrays to its workers like this."""
    for array in (panel.sales, panel.start, panel.in_stock, panel.price, *(d.values for d in panel.drivers.values())):
        if array is not None:
            array.flags.writeable = False
    return panel


def forecast(predictor: Predictor, panel: Panel) -> Floats:
    """The predicted mean, once it is known to keep to the contract."""
    prediction, shape = predictor.predict(read_only(panel)), (len(panel), panel.timeline.horizon)
    mean, variance = prediction.mean, prediction.variance
    _require(mean.shape == shape, f"the mean has shape {mean.shape}, not (series, horizon) = {shape}")
    given_up = np.isnan(mean).all(axis=1)
    _require(np.isfinite(mean[~given_up]).all(), "a row of the mean must be all finite, or all NaN")
    _require((mean[~given_up] >= 0).all(), "the mean is negative")
    if variance is not None:
        _require(variance.shape == shape, f"the variance has shape {variance.shape}, not {shape}")
        _require(np.isfinite(variance[~given_up]).all(), "the variance is not finite")
        _require((variance[~given_up] >= 0).all(), "the variance is negative")
    return mean


def forecasts_ordinary_series(trial: Trial) -> None:
    _require_plausible(trial.mean, trial.panel)


def forecasts_without_price_or_drivers(trial: Trial) -> None:
    bare = read_only(replace(trial.panel, price=None, in_stock=None, drivers={}))
    _require_plausible(forecast(trial.model.fit(bare), bare), bare)


def forecasts_unseen_series_at_other_origins_and_horizons(trial: Trial) -> None:
    history = trial.panel.timeline.history
    predictor = trial.model.fit(trial.panel.until(history - HORIZON, HORIZON - 1))
    unseen = example_panel(trial.frequency, seed=1).take(slice(2))
    for horizon in (1, HORIZON):
        _require_plausible(forecast(predictor, unseen.until(history, horizon)), unseen)


def does_not_look_ahead(trial: Trial) -> None:
    """A panel holds no future sales. They could leak only from memory: of a later call, or behind a sliced array."""
    origin = trial.panel.timeline.history - HORIZON
    other_future = replace(trial.panel, sales=trial.panel.sales.copy())
    other_future.sales[:, origin:] *= 50
    means = []
    for whole in (trial.panel, other_future):
        earlier = whole.until(origin, HORIZON)
        predictor = trial.model.fit(earlier)
        forecast(predictor, whole)
        means.append(forecast(predictor, earlier))
    _require_same(means[0], means[1], "sales after the origin changed the forecast")


def ignores_row_order(trial: Trial) -> None:
    order = np.array([2, 0, 3, 1])
    shuffled = trial.panel.take(order)
    _require_same(forecast(trial.model.fit(shuffled), shuffled), trial.mean[order], "row order changed the forecast")


def ignores_sharding_and_threads(trial: Trial) -> None:
    predictor, shards = trial.predictor, [trial.panel.take(rows) for rows in (slice(1), slice(1, 1), slice(1, None))]
    with ThreadPoolExecutor(len(shards)) as pool:
        means = list(pool.map(lambda shard: forecast(predictor, shard), shards))
    _require_same(np.concatenate(means), trial.mean, "the other series in the shard changed the forecast")


def survives_pickling(trial: Trial) -> None:
    pickle.dumps(trial.model)
    expected, copy = trial.mean, pickle.loads(pickle.dumps(trial.predictor))
    _require_same(forecast(copy, trial.panel), expected, "pickling changed the forecast")


def survives_degenerate_series(trial: Trial) -> None:
    """All-zero, all-NaN, constant and one-row series may be given up, but not get a wild forecast or raise."""
    history = trial.panel.timeline.history
    sales = np.repeat(np.array([[0], [np.nan], [20], [np.nan]], np.float32), history, axis=1)
    sales[3, -1] = 20
    odd = replace(trial.panel, sales=sales, start=np.array([0, history, 0, history - 1], np.int32), in_stock=None)
    for predictor in (trial.predictor, trial.model.fit(odd)):
        zero, _, constant, one_row = forecast(predictor, odd)
        _require(not (zero > 1).any(), f"a series that never sold is forecast {zero}")
        _require(not (np.abs(constant - 20) > 12).any(), f"a series that always sold 20 is forecast {constant}")
        _require(not (one_row > 60).any(), f"a series with one sale of 20 is forecast {one_row}")
    for alone in (odd.take(slice(1)), odd.take(slice(1, 2)), odd.take(slice(2, 3)).until(1, HORIZON)):
        forecast(trial.model.fit(alone), alone)


CHECKS: tuple[Callable[[Trial], None], ...] = (
    forecasts_ordinary_series,
    forecasts_without_price_or_drivers,
    forecasts_unseen_series_at_other_origins_and_horizons,
    does_not_look_ahead,
    ignores_row_order,
    ignores_sharding_and_threads,
    survives_pickling,
    survives_degenerate_series,
)


def check_model(model: Model, frequencies: Sequence[Frequency] = FREQUENCIES) -> None:
    """Run every check at each frequency, and raise at the first failure."""
    for frequency in frequencies:
        trial = Trial(model, frequency)
        for check in CHECKS:
            try:
                check(trial)
            except Exception as error:
                error.add_note(f"In the check {check.__name__}, on {frequency} data.")
                raise


def _require(holds: bool | np.bool_, rule: str) -> None:
    if not holds:
        raise AssertionError(rule)


def _require_same(got: Floats, expected: Floats, rule: str) -> None:
    _require(np.allclose(got, expected, rtol=1e-3, atol=1e-4, equal_nan=True), f"{rule}:\n{got}\nagainst\n{expected}")


def _require_plausible(mean: Floats, panel: Panel) -> None:
    _require(np.isfinite(mean).all(), "an ordinary series was given up")
    ratio = mean.mean(axis=1) / np.nanmean(panel.observed(), axis=1)
    _require(((ratio > 0.4) & (ratio < 2.5)).all(), f"steady series are forecast {ratio} times their usual sales")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: python -m engine.models.checks MODEL")
    try:
        check_model(registry.build(sys.argv[1]))
    except InputError as problem:
        sys.exit(str(problem))
    print(f"{sys.argv[1]} passes all {len(CHECKS)} checks on {', '.join(FREQUENCIES)} data.")
