"""A forecast from one origin, with what calibration needs to give it a distribution."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.features.history import latest_states
from engine.models.contract import Prediction
from engine.panel import Panel


@dataclass(frozen=True)
class Estimate:
    mean: Floats
    """`(series, horizon)`, finite."""
    model_variance: Floats
    """`(series, horizon)`, or `(series, 1)` of zeros where no model has a distribution of its own."""
    rate: Floats
    """`(series,)`: the base rate, before the effects."""
    usual: Floats
    """`(series,)`: recent demand per period."""
    dispersion: Floats
    """`(series,)`: recent variance over mean."""
    dormant: Floats
    """`(series,)`: how much more the series would sell, as a share of its base rate, if it had not stopped."""
    doubt: Floats
    """`(series,)`: the squared relative error of a young series' level."""
    whole: Flags
    """`(series,)`: it sells in whole units."""

    def take(self, rows: Ints | Flags | slice) -> "Estimate":
        return Estimate(*(getattr(self, field.name)[rows] for field in fields(self)))

    @staticmethod
    def stack(estimates: Sequence["Estimate"]) -> "Estimate":
        names = (field.name for field in fields(Estimate))
        return Estimate(*(np.concatenate([getattr(estimate, name) for estimate in estimates]) for name in names))


def estimate(panel: Panel, prediction: Prediction, whole: Flags) -> Estimate:
    """Where the models gave a series up, its base rate stands in. The mean is still NaN where it has no history."""
    state: dict[str, Any] = {column.name: column.to_numpy() for column in latest_states(panel)}
    future = np.s_[:, panel.timeline.history :]
    fallback = state["base"][:, None] * (1 if panel.effects is None else panel.effects[future])
    mean = np.where(np.isnan(prediction.mean), fallback, prediction.mean).astype(np.float32)
    rate, nothing = np.nan_to_num(state["base"]), np.zeros(len(panel), np.float32)
    variance = nothing[:, None] if prediction.variance is None else np.nan_to_num(prediction.variance, posinf=0)
    dormant = np.nan_to_num(state["selling_rate"] / np.maximum(state["rate2"] + 0.1 * rate, 1e-9)) - 1
    usual, dispersion = np.nan_to_num(rate * state["effects"]), np.nan_to_num(state["dispersion"])
    return Estimate(mean, variance, rate, usual, dispersion, dormant.clip(0, 30), nothing, whole)


def whole_units(panel: Panel, otherwise: bool = True) -> Flags:
    """`(series,)`: no sale in the last year was a fraction. A series with no sale at all is taken to be `otherwise`."""
    recent = panel.sales[:, -panel.timeline.year :]
    return np.asarray(~(recent > np.floor(recent)).any(axis=1) & (otherwise or (recent > 0).any(axis=1)))
