"""A sample of hindcasts beside what then happened: the evidence for calibration and the accuracy table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.forecasting.base_forecast import BaseForecast
from engine.models import registry
from engine.models.registry import BASELINES
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats
from engine.panel.calendar import Band


@dataclass(frozen=True)
class ValidationSample:
    """A row for each series and origin, and a column for each step of one band."""

    hindcasts: BaseForecast
    actual: Floats
    """`(rows, steps)`"""
    baselines: Floats
    """`(rows, BASELINES, steps)`"""
    rank: Floats
    """`(rows,)`: orders the series, whatever shards they came from."""

    @staticmethod
    def of(
        window: Panel, band: Band, hindcast: BaseForecast, actual: Floats, rank: Floats, chosen: Flags
    ) -> "ValidationSample":
        """The `chosen` series of one window."""
        few = window.take(chosen)
        baselines = [registry.build(name).fit(few).predict(few).mean[:, band.steps] for name in BASELINES]
        return ValidationSample(hindcast.take(chosen), actual[chosen], np.stack(baselines, axis=1), rank[chosen])

    @staticmethod
    def stack(parts: Sequence["ValidationSample"]) -> "ValidationSample":
        """By series, and then in the order given."""
        order = np.argsort(np.concatenate([part.rank for part in parts]), kind="stable")
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in ("actual", "baselines", "rank"))
        hindcasts = BaseForecast.stack([part.hindcasts for part in parts]).take(order)
        return ValidationSample(hindcasts, *(array[order] for array in arrays))
