"""The default statistical models, which smooth sales cleared of season, events, price and promotions."""

from dataclasses import dataclass, replace

import numpy as np

from engine.features.history import latest_states
from engine.models.contract import Prediction
from engine.models.local import Local
from engine.models.theta import Theta
from engine.panel import Panel


@dataclass(frozen=True)
class Smoothed(Local):
    """Theta, with its smoothing chosen for each series."""

    def predict(self, panel: Panel) -> Prediction:
        if panel.effects is None:
            return Theta().predict(panel)
        past, future = np.split(panel.effects, [panel.timeline.history], axis=1)
        with np.errstate(all="ignore"):
            cleared = np.where(past > 0.05, panel.observed() / past, np.float32("nan"))
        return Prediction(Theta(seasonal=False).predict(replace(panel, sales=cleared, in_stock=None)).mean * future)


@dataclass(frozen=True)
class BaseRate(Local):
    """A fixed blend of four half-lives. It has nothing to fit, so nothing to overfit."""

    def predict(self, panel: Panel) -> Prediction:
        rate, timeline = latest_states(panel)["base"].to_numpy()[:, None], panel.timeline
        return Prediction(
            rate * (np.ones(timeline.horizon) if panel.effects is None else panel.effects[:, timeline.history :])
        )
