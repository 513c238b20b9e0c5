"""The Theta method, in the form that Hyndman and Billah (2003) showed it has: simple smoothing with drift."""

from dataclasses import dataclass

import numpy as np

from engine.models.contract import Prediction
from engine.models.local import Local
from engine.models.search import Candidate, Search, forecast_in_batches
from engine.panel import Panel


@dataclass(frozen=True)
class Theta(Local):
    """The drift is half the slope of the series' straight line. The season, where AICc finds one, is fixed."""

    seasonal: bool = True

    def predict(self, panel: Panel) -> Prediction:
        return forecast_in_batches(panel, self.seasonal, _drifting_level)


def _drifting_level(search: Search) -> Candidate:
    drift = np.where(search.parts.count >= 8, search.parts.slope / 2, 0)
    return search.refine_alpha(search.level_and_season(drift), 1.25)
