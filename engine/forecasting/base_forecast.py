"""A forecast from one origin, with what calibration needs to give it a distribution."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl

from engine.models.contract import Prediction
from engine.models.features.history import MISSED_SALES, latest_states
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints, kernel
from engine.panel.rows import Rows, as_rows, row_of


@dataclass(frozen=True)
class BaseForecast:
    mean: Floats
    """`(series, steps)`"""
    model_variance: Floats
    """`(series, steps)`: 0 where no model has a distribution of its own."""
    rate: Floats
    """`(series,)`: the base rate, before the effects."""
    usual: Floats
    """`(series,)`: recent demand per period."""
    dispersion: Floats
    """`(series,)`: recent variance over mean."""
    dormant: Floats
    """`(series,)`: what a series that has fallen silent used to sell per period. 0 for the others."""
    level_variance: Floats
    """`(series,)`: the squared relative error of a young series' level."""
    whole: Flags
    """`(series,)`: it sells in whole units."""

    def take(self, rows: Ints | Flags | slice) -> "BaseForecast":
        return BaseForecast(*(getattr(self, field.name)[rows] for field in fields(self)))

    def steps(self, steps: slice) -> "BaseForecast":
        return replace(self, mean=self.mean[:, steps], model_variance=self.model_variance[:, steps])

    @staticmethod
    def stack(parts: Sequence["BaseForecast"]) -> "BaseForecast":
        """The series of each part in turn."""
        names = (field.name for field in fields(BaseForecast))
        return BaseForecast(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    @staticmethod
    def join(bands: Sequence["BaseForecast"]) -> "BaseForecast":
        """The steps of each band in turn."""
        if len(bands) == 1:  # The very same arrays, so that they are stored only once beside the band's own.
            return bands[0]
        mean, variance = np.hstack([band.mean for band in bands]), np.hstack([band.model_variance for band in bands])
        return replace(bands[0], mean=mean, model_variance=variance)


def base_forecast(panel: Panel, prediction: Prediction, whole: Flags) -> BaseForecast:
    """Where the models gave a series up, its base rate stands in. The mean is still NaN where it has no history."""
    state: dict[str, Any] = {column.name: column.to_numpy() for column in latest_states(panel)}
    future = np.s_[:, panel.timeline.history :]
    fallback = state["base"][:, None] * (1 if panel.effects is None else panel.effects[future])
    mean = np.where(np.isnan(prediction.mean), fallback, prediction.mean).astype(np.float32)
    rate, nothing = np.nan_to_num(state["base"]), np.zeros(len(panel), np.float32)
    variance = np.zeros_like(mean) if prediction.variance is None else np.nan_to_num(prediction.variance, posinf=0)
    dormant = latest_states(panel).select(pl.col("selling_rate") * pl.col("effects") * (MISSED_SALES > 4)).to_series()
    usual, dispersion = np.nan_to_num(rate * state["effects"]), np.nan_to_num(state["dispersion"])
    return BaseForecast(mean, variance, rate, usual, dispersion, dormant.fill_nan(0).to_numpy(), nothing, whole)


def whole_units(panel: Panel, otherwise: bool = True) -> Flags:
    """`(series,)`: no sale in the last year was a fraction. A series with no sale at all is taken to be `otherwise`."""
    return _whole_units(as_rows(panel.sales[:, -panel.timeline.year :]), otherwise)


@kernel
def _whole_units(sales: Rows, otherwise: bool) -> Flags:
    whole = np.empty(sales.shape[0], np.bool_)
    for row in range(len(whole)):
        y, fractions, selling = row_of(sales, row), False, otherwise
        for period in range(len(y)):
            fractions, selling = fractions | (y[period] > np.floor(y[period])), selling | (y[period] > 0)
        whole[row] = selling and not fractions
    return whole
