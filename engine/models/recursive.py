"""mlforecast's recursive models: one regressor for all series predicts the next period, and is fed its own output."""

import copy
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import numpy as np
import polars as pl
from mlforecast import MLForecast
from mlforecast.lag_transforms import ExpandingMean, ExponentiallyWeightedMean, RollingMean, SeasonalRollingMean
from pydantic import Field
from sklearn.base import BaseEstimator

from engine.models import inputs, regressors
from engine.models.clearing import cleared, predict_cleared
from engine.models.contract import Prediction, Predictor
from engine.panel import Panel
from engine.panel.arrays import Floats
from engine.panel.timeline import Timeline

CELLS = 1_000_000
"""Features are made for at most this many periods in all, of which `rows` are drawn to train on."""


@dataclass(frozen=True)
class Recursive:
    regressor: str
    """A function of `engine.models.regressors`."""
    rows: Annotated[int, Field(ge=100)] | None = None
    """The most to train on: by default 200,000, and 50,000 for the random forest, which is far slower."""
    cleared: bool = False
    """Divide out prices, sharp seasons and closing days first, so that it learns only the rest."""
    learner: dict[str, Any] = field(default_factory=dict)
    """The regressor's own parameters."""

    def __post_init__(self) -> None:
        if self.learner:  # These libraries look at values only when they fit.
            values = np.random.default_rng(0).random((20, 3))
            try:
                self._regressor().fit(values[:, 1:], values[:, 0])
            except Exception as error:
                raise ValueError(f"{self.learner} is refused: {str(error).strip().splitlines()[0]}") from error

    def learner_parameters(self) -> list[str]:
        return sorted(self._regressor().get_params())

    def _regressor(self) -> Any:
        return getattr(regressors, self.regressor)().set_params(**self.learner)

    def fit(self, panel: Panel) -> Predictor:
        panel = cleared(panel, _beyond_lags(panel) if self.cleared else None)
        most = self.rows or (50_000 if self.regressor == "random_forest" else 200_000)
        sample, yearly = (
            inputs.training_sample(panel, min(CELLS, max(5 * most, CELLS // 4))),
            inputs.spans_two_years(panel.timeline),
        )
        if not len(sample):
            return inputs.NothingLearned()
        past, _ = _frames(sample, yearly)
        forecaster = _forecaster(panel.timeline, self._regressor())
        table = forecaster.preprocess(past, static_features=[], dropna=False, return_X_y=True, as_numpy=True)
        features, target = map(np.asarray, table)
        history, _ = inputs.recent(sample)
        was_observed = np.isfinite(history)[np.isfinite(inputs.fill_gaps(history))]
        rows = np.flatnonzero(was_observed & (features[:, -1] > 0))
        if len(rows) < 2 or not target[rows].any():
            return inputs.NothingLearned()
        rows = np.random.default_rng(0).permutation(rows)[:most]
        return RecursivePredictor(forecaster.fit_models(features[rows], target[rows]), yearly, self.cleared)


@dataclass(frozen=True)
class RecursivePredictor:
    forecaster: MLForecast
    yearly: bool
    cleared: bool

    def predict(self, panel: Panel) -> Prediction:
        effects = _beyond_lags(panel) if self.cleared else None
        return predict_cleared(panel, effects, lambda plain: inputs.predict_in_batches(plain, 2048, self._predict))

    def _predict(self, panel: Panel) -> Prediction:
        past, future = _frames(panel, self.yearly)
        # MLForecast keeps the state of a prediction on itself, so each call, and so each thread, gets a copy.
        forecast = copy.copy(self.forecaster).predict(panel.timeline.horizon, new_df=past, X_df=future)
        return Prediction(forecast.sort("unique_id", "ds")["mean"].to_numpy().reshape(len(panel), -1))


class Relative(BaseEstimator):
    """Fits `regressor` to sales as a multiple of the series' recent rate, so that large and small series can share it.

    The last `lagged` columns are in units of sales, and the last two of them are a smoothed and a lifetime mean.
    """

    def __init__(self, regressor: Any, lagged: int) -> None:
        self.regressor, self.lagged = regressor, lagged

    def fit(self, features: Floats, target: Floats) -> Self:
        rate = self._rate(features)
        self.rates_, self.highest_ = (rate.min(), rate.max()), (target / rate).max()
        weight = np.minimum(rate, np.quantile(rate, 0.95))  # A slow mover's ratios are the noisiest.
        self.regressor.fit(self._ratios(features), target / rate, sample_weight=weight / weight.mean())
        return self

    def predict(self, features: Floats) -> Floats:
        return np.clip(self.regressor.predict(self._ratios(features)), 0, self.highest_) * self._rate(features)

    def _rate(self, features: Floats) -> Floats:
        return 0.9 * features[:, -2] + 0.1 * features[:, -1]

    def _ratios(self, features: Floats) -> Floats:
        rate = self._rate(features)[:, None]
        ratios = np.clip(np.nan_to_num(features[:, -self.lagged :] / rate, nan=1), 0, 10)
        size = np.nan_to_num(np.log(np.clip(rate, *self.rates_)))  # mlforecast has no rate for a series of one period.
        return np.hstack([features[:, : -self.lagged], ratios, size], dtype=np.float64)


def _beyond_lags(panel: Panel) -> Floats | None:
    """The effects that lags and drivers cannot show. Promotions stay in, so that it can disagree about them."""
    if panel.sharp_effects is None or panel.promotion_effects is None:
        return panel.sharp_effects
    return np.asarray(panel.sharp_effects / np.maximum(panel.promotion_effects, np.float32(1e-3)))


def _forecaster(timeline: Timeline, regressor: Any) -> MLForecast:
    lags, windows = timeline.calendar.lags, timeline.calendar.rolling_windows
    rates = [ExponentiallyWeightedMean(1 / windows[1]), ExpandingMean()]
    transforms: dict[int, list[Any]] = {
        timeline.season: [SeasonalRollingMean(timeline.season, cycles, min_samples=1) for cycles in (4, 12)],
        1: [*(RollingMean(window, min_samples=1) for window in windows), *rates],
    }
    lagged = len(lags) + sum(map(len, transforms.values()))
    return MLForecast({"mean": Relative(regressor, lagged)}, freq=1, lags=list(lags), lag_transforms=transforms)


def _frames(panel: Panel, yearly: bool) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """The past of each series from its first observation, and the covariates of the horizon if there are any."""
    history, window = inputs.recent(panel)
    named = {f"x{index}": column[:, window] for index, column in enumerate(inputs.covariates(panel, yearly))}
    origin, series = history.shape[1], len(panel)
    past = inputs.long_frame({"y": inputs.fill_gaps(history), **named}, series, range(origin))
    future = inputs.long_frame(named, series, range(origin, origin + panel.timeline.horizon))
    return past.drop_nans("y"), future if named else None
