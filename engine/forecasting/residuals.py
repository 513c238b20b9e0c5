"""Errors for MinT in a job too large to hindcast every node: the base rate's, with tonight's effects.

An aggregate's residuals are the sums of its leaves'. Only their variances then move the forecast, since MinT's
correlations act on the gap between the two. Smoothing the aggregates apart leaves a gap of noise, which MinT overfits.
"""

import numpy as np

from engine.forecasting.windows import hindcast_origins, outcomes
from engine.models.features.history import sales_and_exposure, states
from engine.panel import Panel, observed_demand
from engine.panel.arrays import Floats
from engine.panel.calendar import Band


def residuals(panel: Panel, band: Band, series: int) -> Floats:
    """`(series, windows * steps)`, from a panel that has its effects. NaN where unobserved.

    The windows are those that a job of this many `series` hindcasts. One pass of the smoother serves them all.
    """
    assert panel.effects is not None
    timeline, origins = panel.timeline, hindcast_origins(panel.timeline.history, band, series)
    rows, seen = np.arange(len(panel)).repeat(len(origins)), np.tile(np.array(origins, int), len(panel))
    rates = states(*sales_and_exposure(panel), timeline.calendar, rows, seen)["base"].to_numpy()
    sales, effects = outcomes(panel.sales, origins, band), outcomes(panel.effects, origins, band)
    actual = observed_demand(sales, None if panel.in_stock is None else outcomes(panel.in_stock, origins, band))
    errors = actual - rates.reshape(len(panel), len(origins), 1) * effects
    return errors.reshape(len(panel), errors.shape[1] * errors.shape[2])
