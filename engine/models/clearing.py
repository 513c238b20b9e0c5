"""Lets a model that knows nothing of the effects work with them: divide them out, forecast, and multiply them back."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from engine.models.contract import Prediction
from engine.models.features.history import FULL_EXPOSURE
from engine.panel import Panel
from engine.panel.arrays import Floats


def cleared(panel: Panel, effects: Floats | None) -> Panel:
    """A period with next to no effects, such as a closing day, becomes a gap. The price goes: the effects hold it."""
    if effects is None:
        return panel
    past = effects[:, : panel.timeline.history]
    sales = panel.observed() / np.where(past > FULL_EXPOSURE / 2, past, np.float32("nan"))
    return replace(panel, sales=sales, in_stock=None, price=None, effects=None)


def predict_cleared(panel: Panel, effects: Floats | None, predict: Callable[[Panel], Prediction]) -> Prediction:
    mean = predict(cleared(panel, effects)).mean
    return Prediction(mean if effects is None else mean * effects[:, panel.timeline.history :])
