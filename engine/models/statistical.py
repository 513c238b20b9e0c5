"""statsforecast's models, fitted to one series at a time."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from statsforecast import models

from engine.models.clearing import predict_cleared
from engine.models.contract import Prediction
from engine.models.inputs import calendar_columns
from engine.models.one_by_one import OneByOne, Series
from engine.panel import Panel
from engine.panel.arrays import Floats

# A warning for each series that converges slowly would bury the run's own output.
warnings.filterwarnings("ignore", module="statsforecast")
warnings.filterwarnings("ignore", message="The line search algorithm")

LONGEST_SEASON = 24
"""ARIMA and ETS need a state for each period of the season, which is slow and noisy for the 52 weeks of a year."""


@dataclass(frozen=True)
class Sarima(OneByOne):
    """(1,0,1)(0,1,1) for days, the airline model (0,1,1)(0,1,1) for months, and (0,1,1) without a short season.

    With drivers it is a regression with such errors: SARIMAX.
    """

    uses_drivers: bool = False

    def forecast(self, series: Series) -> Floats:
        if (season := _short_season(series)) > 1:
            order = (1, 0, 1) if series.timeline.calendar.week > 1 else (0, 1, 1)
            return _regression(models.ARIMA(order, season, (0, 1, 1)), series, season)
        return _regression(models.ARIMA((0, 1, 1)), series, 1)


@dataclass(frozen=True)
class AutoArima(OneByOne):
    highest_order: Annotated[int, Field(ge=0, le=12)] = 5
    """Of p and q. The seasonal orders go up to half of it."""

    def forecast(self, series: Series) -> Floats:
        # As in R's auto.arima, long series choose their orders by conditional sums of squares.
        search: dict[str, Any] = {"approximation": len(series.filled) > 150}
        search |= dict.fromkeys(["max_p", "max_q"], self.highest_order)
        search |= dict.fromkeys(["max_P", "max_Q"], self.highest_order // 2)
        return _regression(models.AutoARIMA(season_length=_short_season(series), **search), series, 1)


class Arma(OneByOne):
    """ARMA(1,1) on sales cleared of the effects. Unlike a smoothed level, it expects a swing to fade."""

    reach = 200
    """The periods to whose mean it returns."""

    def predict(self, panel: Panel) -> Prediction:
        return predict_cleared(panel, panel.effects, super().predict)

    def forecast(self, series: Series) -> Floats:
        recent = series.filled[-self.reach :]
        model = models.ARIMA((1, 0, 1))
        return model.forecast(recent / recent.mean(), series.timeline.horizon)["mean"] * recent.mean()


class AutoEts(OneByOne):
    def forecast(self, series: Series) -> Floats:
        return models.AutoETS(_short_season(series)).forecast(series.filled, series.timeline.horizon)["mean"]


class Mstl(OneByOne):
    """Every cycle that the series has been through more than twice is taken out by STL, and ETS forecasts the rest."""

    def forecast(self, series: Series) -> Floats:
        timeline = series.timeline
        cycles = [cycle for cycle in sorted({timeline.season, timeline.year}) if len(series.filled) > 2 * cycle]
        model = models.MSTL(cycles) if cycles else models.AutoETS()
        return model.forecast(series.filled, timeline.horizon)["mean"]


INTERMITTENT: dict[str, Callable[[], Any]] = {
    "croston": models.CrostonClassic,
    "sba": models.CrostonSBA,
    "tsb": lambda: models.TSB(alpha_d=0.1, alpha_p=0.1),
    "adida": models.ADIDA,
    "imapa": models.IMAPA,
}


@dataclass(frozen=True)
class Intermittent(OneByOne):
    method: str

    def forecast(self, series: Series) -> Floats:
        # Gaps are cut out: a filled one would count as a period with a sale.
        observed = series.observed[np.isfinite(series.observed)]
        return INTERMITTENT[self.method]().forecast(observed, series.timeline.horizon)["mean"]


def _short_season(series: Series) -> int:
    season = series.timeline.season
    return season if season <= LONGEST_SEASON and len(series.filled) >= 3 * season else 1


def _regression(model: Any, series: Series, difference: int) -> Floats:
    """Forecast with the drivers that survive the model's differencing, and with Fourier terms for a long season."""
    timeline, periods = series.timeline, len(series.filled)
    past = series.drivers[:periods]
    regressors = series.drivers[:, (past[difference:] != past[:-difference]).any(axis=0)]
    if timeline.season > LONGEST_SEASON and periods >= 2 * timeline.season:
        waves = np.concatenate(calendar_columns(timeline, yearly=True)).T
        regressors = np.hstack([regressors, waves[-len(regressors) :]])
    given = {"X": regressors[:periods], "X_future": regressors[periods:]} if regressors.size else {}
    return model.forecast(series.filled, timeline.horizon, **given)["mean"]
