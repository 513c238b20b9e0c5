"""The default statistical model: Theta on sales cleared of season, events, price and promotions."""

from dataclasses import dataclass, replace

import numpy as np

from engine.models.contract import Prediction
from engine.models.local import Local
from engine.models.theta import Theta
from engine.panel import Panel


@dataclass(frozen=True)
class Smoothed(Local):
    def predict(self, panel: Panel) -> Prediction:
        if panel.effects is None:
            return Theta().predict(panel)
        past, future = np.split(panel.effects, [panel.timeline.history], axis=1)
        with np.errstate(all="ignore"):
            cleared = np.where(past > 0.05, panel.observed() / past, np.float32("nan"))
        return Prediction(Theta(seasonal=False).predict(replace(panel, sales=cleared, in_stock=None)).mean * future)
