"""Several models as one forecast, weighted by their out-of-sample errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from engine import InputError
from engine.forecasting.hindcasts import Views
from engine.models import registry
from engine.models.contract import Prediction, Predictor
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats

Method = Literal["simple", "inverse_error", "stacked"]
DOUBT = 1.5
"""A few windows make noisy weights, so the inverse-error ones count as this many windows against the stacked."""
JUDGED = 2000
"""Series whose hindcasts set the weights. Slow models get fewer."""


@dataclass(frozen=True)
class Ensemble:
    names: Sequence[str]
    early: list[Predictor]
    """Fitted before the first hindcast, so that every hindcast is out of sample."""
    final: list[Predictor]
    weights: Floats

    def predict(self, panel: Panel, hindcast: bool) -> tuple[Prediction, Flags]:
        """The forecast, and which series each member gave up, `(members, series)`."""
        members = [
            _predict(name, member, panel)
            for name, member in zip(self.names, self.early if hindcast else self.final, strict=True)
        ]
        means = np.stack([member.mean for member in members])
        own = [place for place, member in enumerate(members) if member.variance is not None]
        variance = _combine(np.array([members[place].variance for place in own]), self.weights[own]) if own else None
        return Prediction(_combine(means, self.weights), variance), np.isnan(means).any(axis=2)


def fit_members(names: Sequence[str], panel: Panel) -> list[Predictor]:
    return [registry.build(name).fit(panel) for name in names]


def weigh(names: Sequence[str], method: Method, early: list[Predictor], views: Views) -> Floats:
    """`(members,)`. The series of `views` are in random order, so the first of them are a fair sample."""
    if len(names) == 1 or method == "simple" or not early:
        return np.full(len(names), 1 / len(names))
    seconds = sum(map(registry.seconds_per_series, names)) * len(views.earlier)
    judged = views.take(slice(int(np.clip(30 / max(seconds, 1e-9), 20, JUDGED))))
    hindcasts = [
        np.stack([_predict(name, member, panel).mean for panel in judged.earlier], axis=1)
        for name, member in zip(names, early, strict=True)
    ]
    return fit_weights(method, np.array(hindcasts), judged.outcomes())


def _predict(name: str, predictor: Predictor, panel: Panel) -> Prediction:
    prediction, shape = predictor.predict(panel), (len(panel), panel.timeline.horizon)
    if np.shape(prediction.mean) != shape:
        raise InputError(f'The model "{name}" gave a mean of shape {np.shape(prediction.mean)}, not {shape}.')
    mean = np.maximum(prediction.mean, 0, dtype=np.float32)
    mean[~np.isfinite(mean).all(axis=1)] = np.nan
    return Prediction(mean, prediction.variance)


def _combine(members: Floats, weights: Floats) -> Floats:
    """`(members, ...)` to `(...)`. A member's NaN passes its weight to the others, and all NaN stays NaN."""
    given = np.isfinite(members)
    shares = (given.T * (weights + 1e-9).astype(np.float32)).T
    with np.errstate(invalid="ignore"):
        return (np.where(given, members, 0) * shares).sum(axis=0) / shares.sum(axis=0)


def fit_weights(method: Method, members: Floats, actual: Floats) -> Floats:
    """`(members,)`, from `actual`, `(series, windows, horizon)` with NaN where unobserved, and each one's hindcast."""
    equal = np.full(len(members), 1 / len(members))
    seen = np.isfinite(actual) & np.isfinite(members).all(axis=0)
    if not seen.any():
        return equal
    errors = np.where(seen, members - actual, 0).astype(np.float64)
    # Each series counts by the root of its squared error, so that neither the largest nor the many small ones decide.
    errors /= np.maximum((errors**2).mean(axis=(0, 2, 3)), 1e-12)[:, None, None] ** 0.25
    errors = errors.reshape(len(members), -1)
    products = errors @ errors.T + 1e-12 * np.eye(len(members))
    inverse = 1 / np.diag(products) / (1 / np.diag(products)).sum()
    windows = actual.shape[1]
    return inverse if method == "inverse_error" else (DOUBT * inverse + windows * _stack(products)) / (DOUBT + windows)


def _stack(products: Floats) -> Floats:
    """The non-negative weights that add to one with the least squared error."""
    from scipy.optimize import nnls

    values, vectors = np.linalg.eigh(products / np.trace(products))
    root = np.sqrt(np.maximum(values, 0) + 1e-6)[:, None] * vectors.T
    weights = nnls(np.vstack([root, np.ones(len(root))]), np.append(np.zeros(len(root)), 1))[0]
    return weights / weights.sum()
