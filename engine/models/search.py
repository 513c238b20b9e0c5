"""The search for each series' smoothing form and parameters. Every trial is one pass over a whole batch of series."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from engine.models.contract import Prediction
from engine.models.decomposition import decompose
from engine.models.features.lanes import LANES
from engine.models.holt_winters import Smoother, smooth, tile
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats

BATCH = 16 * LANES
"""Series searched together: few enough to stay in the processor's cache between trials."""

ALPHAS = (0.002, 0.012, 0.05, 0.2, 0.7)


class Candidate(NamedTuple):
    smoother: Smoother
    """With its starting states."""
    parameters: Floats
    """`(series,)`: how many were estimated."""
    score: Floats
    """`(series,)`: AICc. Lower is better."""


class Search:
    def __init__(self, history: Floats, season: int) -> None:
        self.parts = decompose(history, season)
        self.tiles = tile(self.parts.values)

    def level_and_season(self, trend: Floats) -> Candidate:
        """The best of no season, an additive and a multiplicative one, around a level that drifts by `trend`."""
        parts, zeros = self.parts, np.zeros_like(trend)
        plain = Smoother(zeros, zeros, zeros, zeros + 1, zeros, parts.first, zeros, trend, 0 * parts.additive)
        best = self._fit_alpha(plain, zeros + 3)
        if not parts.trust.any():
            return best
        seasonal = np.where(parts.trust > 0, 4 + parts.trust * (len(parts.additive) - 1), np.inf)
        additive = self._fit_alpha(plain._replace(cycle=parts.additive), seasonal)
        # Ratios mean little where sales are often zero, and dividing by a tiny factor would throw the level.
        ratios = np.where((parts.positive >= 0.9) & (parts.multiplicative.min(axis=0) >= 0.2), seasonal, np.inf)
        multiplicative = self._fit_alpha(plain._replace(cycle=parts.multiplicative, multiplicative=zeros + 1), ratios)
        return better(best, better(additive, multiplicative))

    def vary(self, trial: Candidate, more_parameters: Floats | float = 0, **changes: Any) -> Candidate:
        arrays = {name: np.broadcast_to(np.float32(value), trial.score.shape) for name, value in changes.items()}
        return self._try(trial.smoother._replace(**arrays), trial.parameters + more_parameters)

    def refine_alpha(self, trial: Candidate, *factors: float) -> Candidate:
        """Try each factor up and down in turn, keeping to the usual region: beta < alpha < 1 - gamma."""
        for factor in factors:
            alpha, beta, gamma = trial.smoother[:3]
            for tried in (alpha * factor, alpha / factor):
                trial = better(trial, self.vary(trial, alpha=np.clip(tried, beta, 1 - gamma)))
        return trial

    def _fit_alpha(self, smoother: Smoother, parameters: Floats) -> Candidate:
        trials = [self._try(smoother._replace(alpha=smoother.alpha + alpha), parameters) for alpha in ALPHAS]
        return self.refine_alpha(better(*trials), 1.6)

    def _try(self, smoother: Smoother, parameters: Floats) -> Candidate:
        smoother = smoother._replace(level=self._starting_level(smoother))
        count, spare = self.parts.count, self.parts.count - parameters - 1
        squares = smooth(self.tiles, smoother)[1]
        score = count * np.log(squares / count + 1e-10) + 2 * parameters * count / spare
        return Candidate(smoother, parameters, np.where((spare > 0) & np.isfinite(score), score, np.inf))

    def _starting_level(self, smoother: Smoother) -> Floats:
        """The mean of the first whole cycles that span alpha's memory: near the least-squares start, at no cost."""
        series, history = self.parts.values.shape
        season = len(smoother.cycle)
        span = np.minimum(np.ceil((2 / smoother.alpha - 1) / season) * season, history - self.parts.first)
        mean = self.parts.running_mean[np.arange(series), self.parts.first + span.astype(np.int32) - 1]
        return mean - smoother.trend * (span + 1) / 2


def better(best: Candidate, *others: Candidate) -> Candidate:
    """For each series, the trial with the lowest score. A tie goes to the earlier."""
    for other in others:
        wins = other.score < best.score
        smoother = Smoother(*(_pick(wins, *pair) for pair in zip(other.smoother, best.smoother, strict=True)))
        best = Candidate(smoother, _pick(wins, other.parameters, best.parameters), np.minimum(other.score, best.score))
    return best


def _pick(wins: Flags, new: Floats, old: Floats) -> Floats:
    return old if new is old else np.where(wins, new, old)


def forecast_in_batches(panel: Panel, seasonal: bool, choose: Callable[[Search], Candidate]) -> Prediction:
    history, timeline = panel.observed(), panel.timeline
    mean = np.full((len(panel), timeline.horizon), np.nan, np.float32)
    for start in range(0, len(panel) if timeline.history else 0, BATCH):
        batch = history[start : start + BATCH]
        padded = np.pad(batch, ((0, -len(batch) % LANES), (0, 0))) if len(batch) % LANES else batch
        with np.errstate(all="ignore"):  # Trials that do not suit a series score infinity.
            search = Search(padded, timeline.season if seasonal else 1)
            final, _ = smooth(search.tiles, choose(search).smoother)
            forecast = final.forecast(timeline.history, timeline.horizon) * search.parts.scale[:, None]
        mean[start : start + BATCH] = np.maximum(forecast[: len(batch)], 0)
    return Prediction(mean)
