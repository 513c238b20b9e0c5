"""From a model's quantiles to the mean and variance that the pipeline works with."""

from collections.abc import Sequence

import numpy as np

from engine.models.contract import Prediction
from engine.panel.arrays import Floats


def moments(quantiles: Floats, levels: Sequence[float]) -> Prediction:
    """Of the distribution through `quantiles`, `(series, horizon, levels)`, which are first put in order.

    It is uniform between two quantiles, has the rest of its lower tail at the lowest, and an exponential upper tail.
    """
    values = np.sort(np.maximum(quantiles, 0, dtype=np.float64), axis=-1)
    below, above, widths = levels[0], 1 - levels[-1], np.diff(levels)
    tail = (values[..., -1] - values[..., -2]) / np.log((1 - levels[-2]) / above)
    mean = below * values[..., 0] + (values[..., :-1] + values[..., 1:]) / 2 @ widths + above * (values[..., -1] + tail)
    gaps = values - mean[..., None]
    low, high = gaps[..., :-1], gaps[..., 1:]
    inner = (low**2 + low * high + high**2) / 3 @ widths
    return Prediction(mean, below * gaps[..., 0] ** 2 + inner + above * ((gaps[..., -1] + tail) ** 2 + tail**2))
