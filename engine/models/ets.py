"""Exponential smoothing, with the form chosen for each series by AICc."""

from dataclasses import dataclass

import numpy as np

from engine.models.contract import Prediction
from engine.models.local import Local
from engine.models.search import Candidate, Search, better, forecast_in_batches
from engine.panel import Panel

GAMMAS = (0.02, 0.08, 0.25)
"""Shares of the room that alpha leaves: gamma < 1 - alpha."""

DAMPED = ((0.03, 0.98), (0.12, 0.9), (0.4, 0.8))
"""Pairs of beta, as a share of alpha, and phi."""

HOLT = (0.0, 0.02, 0.15)
"""Beta as a share of alpha, for the trend that is not damped."""


@dataclass(frozen=True)
class Ets(Local):
    """No trend, a damped or a straight one; no season, an additive or a multiplicative one."""

    seasonal: bool = True

    def predict(self, panel: Panel) -> Prediction:
        return forecast_in_batches(panel, self.seasonal, choose_form)


def choose_form(search: Search) -> Candidate:
    """Stepwise: the season first, then how fast it changes, then the trend."""
    flat = search.level_and_season(trend=np.zeros_like(search.parts.slope))
    seasonal = flat.smoother.cycle.any(axis=0)
    if seasonal.any():
        room = (1 - flat.smoother.alpha) * seasonal
        flat = better(flat, *(search.vary(flat, gamma=share * room) for share in GAMMAS))
    trends = []
    for alpha in (flat.smoother.alpha, flat.smoother.alpha / 3):  # A trend takes over part of the level's work.
        trends += [search.vary(flat, 3, alpha=alpha, beta=share * alpha, phi=phi) for share, phi in DAMPED]
        trends += [search.vary(flat, 2, alpha=alpha, beta=share * alpha, trend=search.parts.slope) for share in HOLT]
    return search.refine_alpha(better(flat, *trends), 1.5, 1.2)
