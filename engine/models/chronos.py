"""Amazon's Chronos-2: a pretrained transformer that is shown each series and its drivers, and is not fitted."""

import functools
import os
import threading
from typing import Any

import numpy as np
from chronos import Chronos2Pipeline

from engine import RunError
from engine.models import inputs
from engine.models.contract import Prediction
from engine.models.local import Local
from engine.models.quantile_function import moments
from engine.panel import Panel
from engine.panel.arrays import Floats

WEIGHTS_VARIABLE = "SHELFCAST_CHRONOS"

_LOCK = threading.Lock()
"""One call at a time: PyTorch uses every core by itself."""


class Chronos(Local):
    def predict(self, panel: Panel) -> Prediction:
        return inputs.predict_in_batches(panel, 64, _predict, with_variance=True)


def _predict(panel: Panel) -> Prediction:
    history, window = inputs.recent(panel)
    origin, shape = history.shape[1], (len(panel), panel.timeline.periods)
    columns = {f"x{index}": np.broadcast_to(column, shape)[:, window] for index, column in enumerate(_drivers(panel))}
    tasks = [
        {
            "target": history[row].copy(),
            "past_covariates": {name: column[row, :origin].copy() for name, column in columns.items()},
            "future_covariates": {name: column[row, origin:].copy() for name, column in columns.items()},
        }
        for row in range(len(panel))
    ]
    with _LOCK:
        pipeline = _pipeline(os.environ.get(WEIGHTS_VARIABLE, "amazon/chronos-2"))
        forecasts = pipeline.predict(tasks, panel.timeline.horizon, batch_size=64)
    # The outermost levels, 0.01 and 0.99, can be several times the largest sale ever seen, and would sway the mean.
    quantiles = np.stack([forecast[0].T.numpy() for forecast in forecasts])
    return moments(quantiles[..., 1:-1], pipeline.quantiles[1:-1])


def _drivers(panel: Panel) -> list[Floats]:
    """Chronos takes text as categories, and NaN as unknown."""
    drivers = [driver for _, driver in sorted(panel.drivers.items())]
    columns = [d.values.astype(int).astype(str) if d.kind == "category" else d.values for d in drivers]
    return columns if panel.price is None else [panel.price, *columns]


@functools.cache
def _pipeline(weights: str) -> Any:
    try:
        return Chronos2Pipeline.from_pretrained(weights, device_map="auto")
    except (OSError, ValueError) as error:
        raise RunError(
            f'The Chronos weights "{weights}" could not be loaded: {error}\n'
            f"Without access to Hugging Face, set {WEIGHTS_VARIABLE} to a folder that holds amazon/chronos-2."
        ) from error
