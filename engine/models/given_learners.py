"""A user's own `MLForecast` or scikit-learn regressor, fitted once for all series."""

import copy
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from mlforecast import MLForecast
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from engine import InputError
from engine.models import inputs
from engine.models.contract import Prediction, Predictor
from engine.models.recursive import CELLS, Recursive
from engine.panel import Panel
from engine.panel.arrays import Floats

# A series that is shorter than the user's lags is given up and counted, which says it better.
warnings.filterwarnings("ignore", message="(?s)The following series|Found null values", module="mlforecast")


@dataclass(frozen=True)
class GivenRegressor(Recursive):
    """With the features of the built-in recursive models."""

    given: Any = None
    seconds_per_series = 5e-4

    def _regressor(self) -> Any:
        regressor = clone(self.given)
        return regressor if has_fit_parameter(regressor, "sample_weight") else Unweighted(regressor)


class Unweighted(BaseEstimator):
    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    def fit(self, features: Floats, target: Floats, sample_weight: Floats) -> Self:
        self.regressor.fit(features, target)
        return self

    def predict(self, features: Floats) -> Floats:
        return self.regressor.predict(features)


@dataclass(frozen=True)
class GivenMLForecast:
    """With its own lags, transforms and date features, and the job's price and drivers. Its models are averaged."""

    forecaster: MLForecast
    seconds_per_series = 5e-4

    def fit(self, panel: Panel) -> Predictor:
        sample, forecaster = inputs.training_sample(panel, CELLS), copy.deepcopy(self.forecaster)
        past, _ = _frames(sample)
        if past.empty or past["unique_id"].value_counts().max() <= _reach(forecaster) + 1:
            return inputs.NothingLearned()
        timeline = panel.timeline
        forecaster.ts.freq = pd.infer_freq(timeline.dates.to_numpy()) or forecaster.ts.freq
        try:
            forecaster.fit(past, static_features=[])
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"The MLForecast cannot be fitted: {error}") from error
        return GivenMLForecast(forecaster)

    def predict(self, panel: Panel) -> Prediction:
        return inputs.predict_in_batches(panel, 2048, self._predict)

    def _predict(self, panel: Panel) -> Prediction:
        mean = np.full((len(panel), panel.timeline.horizon), np.nan)
        enough = np.isfinite(inputs.fill_gaps(inputs.recent(panel)[0])).sum(axis=1) > _reach(self.forecaster)
        if enough.any():
            past, future = _frames(panel.take(enough))
            # It keeps the state of a prediction on itself, so each call, and so each thread, gets a copy.
            found = copy.copy(self.forecaster).predict(panel.timeline.horizon, new_df=past, X_df=future)
            members = found.sort_values(["unique_id", "ds"])[list(self.forecaster.models)]
            mean[enough] = members.mean(axis=1).to_numpy().reshape(-1, panel.timeline.horizon)
        return Prediction(mean)


def _reach(forecaster: MLForecast) -> int:
    """The periods that a series needs before all of its features have values."""
    longest = max((getattr(each, "update_samples", 1) for each in forecaster.ts.transforms.values()), default=1)
    differences = (sum(getattr(each, "differences", [])) for each in forecaster.ts.target_transforms or [])
    return max(longest, 1) + sum(differences)


def _frames(panel: Panel) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """As pandas and with real dates, which a user's date features expect."""
    history, window = inputs.recent(panel)
    dates, origin = panel.timeline.dates.to_numpy().astype("datetime64[ns]")[window], history.shape[1]
    named = {f"x{index}": column[:, window] for index, column in enumerate(inputs.driver_columns(panel))}
    past = inputs.long_frame({"y": inputs.fill_gaps(history), **named}, len(panel), range(origin)).drop_nans("y")
    future = inputs.long_frame(named, len(panel), range(origin, len(dates)))
    past_rows, future_rows = (rows.to_pandas().assign(ds=dates[rows["ds"].to_numpy()]) for rows in (past, future))
    return past_rows, future_rows if named else None
