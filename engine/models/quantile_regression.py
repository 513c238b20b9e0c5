"""Direct quantile regression: one LightGBM for each quantile, given the origin's features and the steps ahead."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.models import inputs, regressors
from engine.models.contract import Prediction, Predictor
from engine.models.quantile_function import moments
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints

LEVELS = (0.03, 0.15, 0.35, 0.5, 0.65, 0.8, 0.92, 0.98)
CELLS = 2_000_000
ROWS = 100_000


class QuantileRegression:
    def fit(self, panel: Panel) -> Predictor:
        sample, yearly = inputs.training_sample(panel, CELLS), inputs.spans_two_years(panel.timeline)
        history, _ = inputs.recent(sample)
        rows, targets = np.nonzero(np.isfinite(history))
        random = np.random.default_rng(0)
        drawn = random.permutation(len(rows))[:ROWS]
        rows, targets = rows[drawn], targets[drawn]
        origins = np.maximum(targets - random.integers(panel.timeline.horizon, size=len(rows)), 0)
        features, rate = _features(sample, yearly, rows, origins, targets)
        usable = rate > 0
        if usable.sum() < 2:
            return inputs.NothingLearned()
        features, rate, sales = features[usable], rate[usable], history[rows, targets][usable]
        weight = np.minimum(rate, np.quantile(rate, 0.95))
        settings = {"objective": "quantile", "n_estimators": 60, "learning_rate": 0.15}
        learners = [regressors.lightgbm(alpha=level, **settings) for level in LEVELS]
        boosters = [learner.fit(features, sales / rate, weight / weight.mean()).booster_ for learner in learners]
        return QuantilePredictor(boosters, yearly)


@dataclass(frozen=True)
class QuantilePredictor:
    boosters: list[Any]
    yearly: bool

    def predict(self, panel: Panel) -> Prediction:
        return inputs.predict_in_batches(panel, 2048, self._predict, with_variance=True)

    def _predict(self, panel: Panel) -> Prediction:
        shape, origin = (len(panel), panel.timeline.horizon), inputs.recent(panel)[0].shape[1]
        rows, steps = np.indices(shape).reshape(2, -1)
        features, rate = _features(panel, self.yearly, rows, np.full_like(rows, origin), origin + steps)
        quantiles = np.column_stack([booster.predict(features, num_threads=1) * rate for booster in self.boosters])
        return moments(quantiles.reshape(*shape, -1), LEVELS)


def _features(panel: Panel, yearly: bool, rows: Ints, origins: Ints, targets: Ints) -> tuple[Floats, Floats]:
    """`(examples, features)` and the base rate. An example sees its row's sales before its origin, and no others."""
    history, window = inputs.recent(panel)
    timeline, windows = panel.timeline, panel.timeline.calendar.quantile_windows

    def means(values: Floats, *spans: int) -> list[Floats]:
        totals = np.pad(np.nancumsum(values, axis=1, dtype=np.float64), ((0, 0), (1, 0)))
        counts = np.pad(np.cumsum(np.isfinite(values), axis=1), ((0, 0), (1, 0)))
        starts = [np.maximum(origins - span, 0) for span in spans]
        seen = [counts[rows, origins] - counts[rows, start] for start in starts]
        sums = [totals[rows, origins] - totals[rows, start] for start in starts]
        return [total / np.where(count, count, np.nan) for total, count in zip(sums, seen, strict=True)]

    def same_phase(cycle: int, cycles: int) -> Floats:
        latest = targets - ((targets - origins) // cycle + 1) * cycle
        periods = latest[:, None] - cycle * np.arange(cycles)
        return inputs.known_mean(np.where(periods >= 0, history[rows[:, None], np.maximum(periods, 0)], np.nan))[:, 0]

    *rates, lifetime = means(history, *windows, history.shape[1])
    rate = 0.9 * np.where(np.isnan(rates[1]), lifetime, rates[1]) + 0.1 * lifetime
    lags = [*rates, same_phase(1, 1), same_phase(timeline.season, 8), same_phase(timeline.year, 1)]
    features = [lag / np.where(rate > 0, rate, np.nan) for lag in lags]
    features += [rate, targets - origins, *means(np.sign(history), *windows[1:3])]
    for column in inputs.covariates(panel, yearly):
        features.append(np.broadcast_to(column, (len(panel), timeline.periods))[:, window][rows, targets])
    return np.column_stack(features).astype(np.float32), rate
