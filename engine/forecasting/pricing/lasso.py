"""Many small lassos at once, each with a limit on the total size of its coefficients."""

import numpy as np

from engine.forecasting.pricing.pooling import times
from engine.panel.arrays import Floats

_MAX_STEPS = 2000
_SETTLED = 1e-5


def constrained_lasso(gram: Floats, target: Floats, penalty: Floats, limit: Floats) -> Floats:
    """Minimise `b @ gram @ b / 2 - target @ b + penalty @ |b|` subject to `sum |b| <= limit`, by FISTA.

    `gram` is `(problems, terms, terms)` and `limit` is `(problems,)`. The rest, and the answer, are `(problems,
    terms)`. An infinite penalty rules a term out.
    """
    allowed = np.isfinite(penalty)
    gram = gram * (allowed[:, :, None] & allowed[:, None, :])
    step = 1 / np.maximum(np.abs(gram).sum(axis=2).max(axis=1, keepdims=True), 1e-12)
    answer = ahead = np.zeros_like(target)
    for count in range(_MAX_STEPS):
        moved = ahead + step * (target - times(gram, ahead))
        better = np.sign(moved) * _within(np.maximum(np.abs(moved) - step * penalty, 0), limit)
        if np.abs(better - ahead).max() < _SETTLED:
            return better
        answer, ahead = better, better + count / (count + 3) * (better - answer)
    return answer


def _within(sizes: Floats, limit: Floats) -> Floats:
    """The nearest sizes that add up to at most `limit`: all are lowered by one amount, but not below 0."""
    largest = np.cumsum(-np.sort(-sizes, axis=1), axis=1)
    excess = ((largest - limit[:, None]) / np.arange(1, sizes.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.maximum(sizes - np.maximum(excess, 0), 0)
