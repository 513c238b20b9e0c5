"""Whether each driver helps: recent windows are forecast from the periods before them, with its effect and without."""

import math

import numpy as np

from engine.data.ingest.prices import regular_prices
from engine.forecasting.pricing.curves import Curves
from engine.forecasting.pricing.own import OwnEffects
from engine.forecasting.pricing.spells import telling_sales
from engine.forecasting.pricing.terms import usual_values
from engine.forecasting.pricing.tuning import PRICING
from engine.panel import Panel
from engine.panel.arrays import Floats

_LOOKBACK = 3
"""Windows from which the level is taken."""


def harmful_drivers(panel: Panel, season: Floats, own: OwnEffects) -> list[str | None]:
    """With the price as None. Where the job plans no prices, the windows get assumed ones too."""
    timeline, length = panel.timeline, panel.timeline.calendar.band_ends[0]
    windows = min(timeline.history // length - _LOOKBACK, PRICING.validation_windows)
    if windows < 1:
        return []
    rows = slice(PRICING.validation_series)
    few, first = panel.take(rows), timeline.history - (windows + _LOOKBACK) * length
    past = slice(first, timeline.history)
    sales, exposure = telling_sales(few, np.broadcast_to(season, (len(panel), season.shape[1]))[rows], past)
    # A series' own refinement has seen the windows. Its product's coefficients have hardly been moved by it.
    coefficients = own.coefficients[own.rows_of(few.ids)].astype(np.float32)
    curves = Curves(own.terms, coefficients, usual_values(own.terms, few))
    plan = {term.driver: term.source(few)[:, past] for term in own.terms}
    known = {name: curves.only(name).total(plan) for name in plan}
    ahead = dict(known)
    if None in plan and not panel.prices_planned:
        origins = range(0, sales.shape[1], length)
        assumed = np.column_stack([regular_prices(plan[None], origin, timeline.calendar)[1] for origin in origins])
        ahead[None] = curves.only(None).total({None: assumed.repeat(length, axis=1)})

    def by_window(values: Floats) -> Floats:
        return values.reshape(len(values), -1, length).sum(axis=2, dtype=np.float64)

    def before(values: Floats) -> Floats:
        return np.lib.stride_tricks.sliding_window_view(by_window(values), _LOOKBACK, axis=1)[:, :-1].sum(axis=2)

    def errors(then: Floats, coming: Floats) -> Floats:
        """`(series,)`: of the windows' totals, which is what an order covers."""
        forecast = sold_before / np.maximum(before(then), 1e-9) * by_window(coming)[:, _LOOKBACK:]
        return (np.abs(forecast - sold) * (sold_before > 0)).sum(axis=1)

    sold, sold_before = by_window(sales)[:, _LOOKBACK:], before(sales)
    then, coming = (np.asarray(exposure * math.prod(factors.values())) for factors in (known, ahead))
    with_all = errors(then, coming)
    harmful = []
    for name in plan:
        excess, noise = _excess_error(with_all, errors(then / known[name], coming / ahead[name]))
        # A price with no plan tells nothing of the future, so it gets no allowance for chance.
        assumed_only = name is None and not panel.prices_planned
        harmful += [name] if excess - (0 if assumed_only else 2 * noise) > PRICING.harm else []
    return harmful


def _excess_error(error: Floats, other: Floats) -> tuple[float, float]:
    """As a share, with its standard error. Both are `(series,)`, and no series counts for more than nine in ten do."""
    size = error + other
    if np.count_nonzero(size) < 2:
        return 0.0, 0.0
    error, other, size = (values[size > 0] for values in (error, other, size))
    weight = np.minimum(size, np.quantile(size, 0.9, method="lower"))
    weight, excess = weight / weight.sum(), 2 * (error - other) / size
    mean = weight @ excess
    return float(mean), float(np.linalg.norm(weight * (excess - mean)))
