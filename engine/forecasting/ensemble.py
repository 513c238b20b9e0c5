"""Several models as one forecast, weighted by their out-of-sample errors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from engine import InputError
from engine.forecasting.tuning import ENSEMBLING, SAMPLING
from engine.job.forecast import Forecast
from engine.models import registry
from engine.models.contract import Prediction, Predictor
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats
from engine.panel.calendar import Band

Weighting = Literal["simple", "inverse_error", "stacked"]


@dataclass(frozen=True)
class Members:
    """An ensemble's models, fitted at one origin."""

    names: Sequence[str]
    predictors: Sequence[Predictor]

    def predict_each(self, panel: Panel) -> list[Prediction]:
        return [_predict(name, member, panel) for name, member in zip(self.names, self.predictors, strict=True)]

    def predict(self, panel: Panel, weights: Floats) -> tuple[Prediction, Flags]:
        """The forecast, and which series each member gave up, `(members, series)`."""
        members = self.predict_each(panel)
        means = np.stack([member.mean for member in members])
        own = [place for place, member in enumerate(members) if member.variance is not None]
        variance = _combine(np.array([members[place].variance for place in own]), weights[own]) if own else None
        return Prediction(_combine(means, weights), variance), np.isnan(means).any(axis=2)


def fit_members(names: Sequence[str], settings: Forecast, panel: Panel) -> Members:
    return Members(names, [registry.build(name, settings.parameters.get(name)).fit(panel) for name in names])


def seconds_per_series(names: Sequence[str], settings: Forecast) -> float:
    return sum(registry.seconds_per_series(name, settings.parameters.get(name)) for name in names) + 1e-9


def weighting_series(names: Sequence[str], settings: Forecast, windows: int) -> int:
    """How many series' hindcasts set the weights."""
    affordable = SAMPLING.weighting_seconds / (seconds_per_series(names, settings) * max(windows, 1))
    return int(np.clip(affordable, 20, SAMPLING.weighting_series))


def weigh(
    names: Sequence[str],
    method: Weighting,
    windows: Iterable[tuple[Members, Panel]],
    band: Band,
    actual: Floats,
    sharpness: float = 1,
) -> Floats:
    """`(members,)`. Each window is some series at a hindcast's origin, and `actual` is `(series, windows, steps)`."""
    if len(names) == 1 or method == "simple" or not actual.size:
        return np.full(len(names), 1 / len(names))
    hindcasts = [[each.mean[:, band.steps] for each in members.predict_each(panel)] for members, panel in windows]
    return fit_weights(method, np.stack(hindcasts, axis=2), actual, sharpness)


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


def fit_weights(method: Weighting, members: Floats, actual: Floats, sharpness: float = 1) -> Floats:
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
    if method == "inverse_error":
        return _inverse(np.diag(products), 1)
    windows, prior = actual.shape[1], ENSEMBLING.prior_windows
    return (prior * _inverse(np.diag(products), sharpness) + windows * _stack(products)) / (prior + windows)


def _inverse(squared_errors: Floats, power: float) -> Floats:
    weights = (squared_errors.min() / squared_errors) ** power
    return np.asarray(weights / weights.sum())


def _stack(products: Floats) -> Floats:
    """The non-negative weights that add to one with the least squared error."""
    from scipy.optimize import nnls

    values, vectors = np.linalg.eigh(products / np.trace(products))
    root = np.sqrt(np.maximum(values, 0) + 1e-6)[:, None] * vectors.T
    weights = nnls(np.vstack([root, np.ones(len(root))]), np.append(np.zeros(len(root)), 1))[0]
    return weights / weights.sum()
