"""A base forecast as steps that add up to it."""

import numpy as np

from engine.forecasting.effects import Effects
from engine.forecasting.estimate import Estimate
from engine.forecasting.leaves import Prepared
from engine.panel.arrays import Floats


def base_steps(prepared: Prepared, effects: Effects, estimate: Estimate) -> Floats:
    """`(6, series, horizon)`: the base rate, then what season, events, price, promotion and the models each add."""
    panel, parts = prepared.views.final, prepared.parts
    future = np.s_[:, panel.timeline.history :]
    base = estimate.rate[:, None] * panel.on_sale(panel.timeline.history)
    with_events = base * parts.calendar[future]
    running = [base, with_events / np.maximum(effects.event_index(panel), 1e-9), with_events]
    for factor in (parts.factors.price, parts.factors.promotion):
        running.append(running[-1] if factor is None else running[-1] * factor[future])
    return np.diff([*running, estimate.mean], axis=0, prepend=np.float32(0))
