"""What drives demand: how much worse a hindcast gets when one input is shuffled."""

from dataclasses import replace

import numpy as np
import polars as pl

from engine.forecasting.effects import Effects
from engine.forecasting.leaf_model import LeafModel
from engine.forecasting.seasonality.index import EVENTS, YEARLY
from engine.forecasting.tuning import SAMPLING
from engine.forecasting.windows import outcomes
from engine.job.data import Data
from engine.models.features.history import latest_states
from engine.panel import Panel
from engine.panel.arrays import Floats

CALENDAR = {
    "weekday": ("weekday", "weekday_drift"),
    "day of month": ("month", "weekend_month", "payday", "banked_payday"),
    "time of year": YEARLY,
    "events": EVENTS,
}


def permutation_importance(sample: Panel, model: LeafModel, data: Data) -> pl.DataFrame:
    """`input`, and `error_increase`: the share by which the squared error of base rate x effects grows.

    Each input's future is drawn from other periods of the same series, so a store's size is not taken for an effect.
    """
    few, origin, band = sample.take(slice(SAMPLING.importance_series)), model.effects.fitted.history, min(model.members)
    (panel,), fitted = model.windows(few, [origin], band), model.effects
    actual = outcomes(model.cleaner.clean(few).panel.observed(), [origin], band)[:, 0]
    history, periods = panel.timeline.history, panel.timeline.periods
    rate = latest_states(panel)["base"].to_numpy()[:, None]
    drawn = np.random.default_rng(0).integers(max(history - panel.timeline.year, 0), periods, periods - history)
    shuffled = np.concatenate([np.arange(history), drawn])

    def error(effects: Effects, panel: Panel) -> float:
        squares: Floats = (
            rate * effects.with_own_season(panel, effects.shared(panel)).total[:, history:] - actual
        ) ** 2
        return float(np.nansum(squares / np.maximum(rate, 1e-3 * np.fmax.reduce(rate) + 1e-9)))

    errors, design = {}, fitted.design.during(slice(periods))
    for name, families in CALENDAR.items():
        if (columns := np.isin(design.families, families)).any():
            values = np.where(columns, design.values[shuffled], design.values)
            errors[name] = error(replace(fitted, design=replace(design, values=values)), panel)
    if panel.price is not None:
        errors[data.price or ""] = error(fitted, replace(panel, price=panel.price[:, shuffled]))
    for name in set(data.drivers) - set(panel.event_lists):
        driver = replace(panel.drivers[name], values=panel.drivers[name].values[:, shuffled])
        errors[name] = error(fitted, replace(panel, drivers={**panel.drivers, name: driver}))
    intact = error(fitted, panel) + 1e-12
    table = pl.DataFrame({"input": list(errors), "error_increase": [value / intact - 1 for value in errors.values()]})
    return table.sort("error_increase", "input", descending=True)
