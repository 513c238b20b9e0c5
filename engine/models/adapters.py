"""Other libraries' model objects as models of ours. Each library is imported only when one of its objects comes."""

import copy
from dataclasses import dataclass
from typing import Any

import cloudpickle

from engine import InputError
from engine.models.contract import Model, Prediction, Predictor
from engine.models.one_by_one import OneByOne, Series
from engine.panel import Panel
from engine.panel.arrays import Floats


def as_model(name: str, given: Any) -> Model:
    """The user's object is never fitted itself."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(given).__mro__}
    model: Any = copy.deepcopy(given)
    if "statsforecast" in libraries and hasattr(given, "models"):
        raise InputError("Give the models of a StatsForecast, not the object itself: models=its.models.")
    if "statsforecast" in libraries:
        model = StatsforecastModel(model)
    elif "mlforecast" in libraries:
        from engine.models.given_learners import GivenMLForecast

        model = GivenMLForecast(model)
    elif hasattr(given, "get_params") and hasattr(given, "predict"):
        from engine.models.given_learners import GivenRegressor

        model = GivenRegressor("given", given=model)
    if not hasattr(model, "fit"):
        raise InputError(f'The model "{name}" has no `fit` method. See docs/adding-a-model.md.')
    return ByValue(model, float(getattr(model, "seconds_per_series", 0.0)))


@dataclass(frozen=True)
class ByValue:
    """A model or predictor that is pickled with its code, since no other process can import a notebook's class."""

    inner: Any
    seconds_per_series: float = 0.0

    def fit(self, panel: Panel) -> Predictor:
        return ByValue(self.inner.fit(panel))

    def predict(self, panel: Panel) -> Prediction:
        return self.inner.predict(panel)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (cloudpickle.dumps(self.inner), self.seconds_per_series)


def _unpickled(inner: bytes, seconds_per_series: float) -> ByValue:
    return ByValue(cloudpickle.loads(inner), seconds_per_series)


class StatsforecastModel(OneByOne):
    seconds_per_series = 0.02
    """A guess between its quick models and its searches."""

    def __init__(self, model: Any) -> None:
        import engine.models.statistical  # noqa: F401  # It silences the library's warning for each series.

        self.model, self.uses_drivers = model, bool(getattr(model, "uses_exog", False))

    def forecast(self, series: Series) -> Floats:
        past, future = series.drivers[: len(series.filled)], series.drivers[len(series.filled) :]
        drivers = {"X": past, "X_future": future} if past.size else {}
        # Some keep state while they forecast, and shards run side by side.
        return copy.deepcopy(self.model).forecast(y=series.filled, h=series.timeline.horizon, **drivers)["mean"]
