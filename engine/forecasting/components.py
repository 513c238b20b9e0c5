"""A base forecast as components that add up to it."""

import numpy as np

from engine.forecasting.base_forecast import BaseForecast
from engine.forecasting.effects import Effects
from engine.forecasting.preprocessing import Preprocessed
from engine.panel.arrays import Floats


def base_components(prepared: Preprocessed, effects: Effects, forecast: BaseForecast, horizon: int) -> Floats:
    """`(6, series, horizon)`: the base rate, then what season, events, price, promotion and the models each add."""
    history, factors = prepared.panel.timeline.history, prepared.factors
    panel, future = prepared.panel.until(history, horizon), np.s_[:, history : history + horizon]
    base = forecast.rate[:, None] * panel.on_sale(history)
    # A young series has no base rate of its own yet. What it borrows takes that place.
    young = np.flatnonzero(forecast.level_variance > 0)
    base[young] = forecast.mean[young, :horizon] / np.maximum(factors.total[future][young], 1e-9)
    with_events = base * factors.calendar[future]
    running = [base, with_events / np.maximum(effects.event_index(panel, factors), 1e-9), with_events]
    for factor in (factors.pricing.price, factors.pricing.promotion):
        running.append(running[-1] if factor is None else running[-1] * factor[future])
    components = np.array([*running, forecast.mean[:, :horizon]], np.float32)
    for place in range(len(running), 0, -1):
        components[place] -= components[place - 1]
    return components
