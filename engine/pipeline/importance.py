"""What drives demand: how much worse the last hindcast gets when one input is shuffled."""

from dataclasses import replace

import numpy as np
import polars as pl

from engine.forecasting.effects import Effects
from engine.forecasting.leaves import Lens
from engine.forecasting.seasonality.index import EVENTS, YEARLY
from engine.models.features.history import latest_states
from engine.panel import Panel
from engine.panel.arrays import Floats

SERIES = 500
CALENDAR = {
    "weekday": ("weekday", "weekday_drift"),
    "day of month": ("month", "weekend_month", "payday", "banked_payday"),
    "time of year": YEARLY,
    "events": EVENTS,
}


def permutation_importance(sample: Panel, lens: Lens, origins: tuple[int, ...]) -> pl.DataFrame | None:
    """`input`, and `error_increase`: the share by which the squared error of base rate x effects grows.

    Each input's future is drawn from other periods of the same series, so a store's size is not taken for an effect.
    """
    views = lens.prepare(sample.take(slice(SERIES)), origins[:1]).views
    if lens.early is None or not views.earlier:
        return None
    panel, actual = views.earlier[0], views.outcomes()[:, 0]
    history, periods = panel.timeline.history, panel.timeline.periods
    rate = latest_states(panel)["base"].to_numpy()[:, None]
    drawn = np.random.default_rng(0).integers(max(history - panel.timeline.year, 0), periods, periods - history)
    shuffled = np.concatenate([np.arange(history), drawn])

    def error(effects: Effects, panel: Panel) -> float:
        squares: Floats = (rate * effects.parts(panel).total[:, history:] - actual) ** 2
        return float(np.nansum(squares / np.maximum(rate, 1e-3 * np.fmax.reduce(rate) + 1e-9)))

    errors, design = {}, lens.early.design.during(slice(periods))
    for name, families in CALENDAR.items():
        if (columns := np.isin(design.families, families)).any():
            values = np.where(columns, design.values[shuffled], design.values)
            errors[name] = error(replace(lens.early, design=replace(design, values=values)), panel)
    if panel.price is not None:
        errors[lens.job.data.price or ""] = error(lens.early, replace(panel, price=panel.price[:, shuffled]))
    for name in set(lens.job.data.drivers) - set(panel.event_lists):
        driver = replace(panel.drivers[name], values=panel.drivers[name].values[:, shuffled])
        errors[name] = error(lens.early, replace(panel, drivers={**panel.drivers, name: driver}))
    intact = error(lens.early, panel) + 1e-12
    table = pl.DataFrame({"input": list(errors), "error_increase": [value / intact - 1 for value in errors.values()]})
    return table.sort("error_increase", "input", descending=True)
