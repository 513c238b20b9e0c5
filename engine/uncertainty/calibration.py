"""From a mean to a distribution: a variance function whose few parameters are fitted to out-of-sample errors."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.forecaster.estimate import Estimate
from engine.uncertainty.demand import Demand
from engine.uncertainty.distribution import quantiles

START = {"noise": 0.9, "power": 0.5, "mixed": 0.1, "level": 0.005, "growth": 0.5, "dormant": 0.1, "model": 0.3}
"""The parameters with no evidence. See `_variance`."""
LEVELS = np.array([0.025, 0.1, 0.3, 0.7, 0.9, 0.975])
TAIL_WEIGHTS = np.array([2.5, 1.3, 1, 1, 1.3, 2.5])
CELLS = 8000


@dataclass(frozen=True)
class Calibration:
    parameters: dict[str, float]
    correlation: tuple[float, float] = (0.0, 0.8)
    """Between two periods' errors, for a series whose error is all noise, and for one whose error is all level."""

    def demand(self, estimate: Estimate, mean: Floats) -> Demand:
        """The distribution round `mean`, `(series, horizon)`, which may have been reconciled since `estimate`."""
        noise, shared = _variance(self.parameters, estimate, mean, _steps(mean))
        share = shared.sum(axis=1) / np.maximum((noise + shared).sum(axis=1), 1e-20)
        low, high = self.correlation
        return Demand(mean, (noise + shared).astype(np.float32), low + (high - low) * share, estimate.whole)


def _steps(mean: Floats) -> Floats:
    return np.arange(1, mean.shape[1] + 1, dtype=np.float32) / mean.shape[1]


def _variance(parameters: dict[str, float], estimate: Estimate, mean: Floats, step: Floats) -> tuple[Floats, Floats]:
    """Noise from period to period, and level error that grows with `step`, the share of the horizon gone."""
    p = parameters
    usual, dispersion = estimate.usual[:, None], estimate.dispersion[:, None]
    dispersion = np.where(dispersion > 0, dispersion, np.where(estimate.whole[:, None], 1 + 0.1 * mean, 0.3 * mean))
    # Dispersion was measured at the usual level. It rises with a promotion or a peak, by a fitted power.
    lift = np.clip((mean + 0.1 * dispersion) / (np.where(usual > 0, usual, mean) + 0.1 * dispersion + 1e-20), 0.05, 20)
    own = dispersion * mean * lift ** np.float32(min(p["power"], 1.2))
    level = mean * (p["mixed"] * np.sqrt(own) + mean * (p["level"] + p["dormant"] * estimate.dormant[:, None]))
    noise = p["noise"] * own * (1 - np.minimum(p["model"], 1) * (estimate.model_variance > 0))
    shared = level * step ** np.float32(min(p["growth"], 2)) + estimate.doubt[:, None] * mean**2
    return noise + p["model"] * estimate.model_variance, shared


def calibrate(hindcasts: Estimate, actual: Floats) -> Calibration:
    """`hindcasts` has a row for each series and origin. `actual` is `(rows, horizon)`, NaN where unobserved."""
    rows, steps = np.nonzero(np.isfinite(actual) & (hindcasts.mean > 0))
    if not len(rows):
        return Calibration(START)
    drawn = np.random.default_rng(0).permutation(len(rows))[:CELLS]
    rows, steps = rows[drawn], steps[drawn]
    cells = hindcasts.take(rows)
    variance = cells.model_variance[np.arange(len(rows)), steps % cells.model_variance.shape[1], None]
    cells = Estimate(**{**vars(cells), "mean": hindcasts.mean[rows, steps, None], "model_variance": variance})
    parameters = _least_pinball(cells, _steps(actual)[steps, None], actual[rows, steps])
    return Calibration(parameters, _correlation(parameters, hindcasts, actual))


def _least_pinball(cells: Estimate, step: Floats, actual: Floats) -> dict[str, float]:
    """A search along each parameter in turn, on the log scale, held towards `START` where there are few cells."""
    # Between counting every series alike, as coverage does, and by its size, as money does.
    weight = (sum(_variance(START, cells, cells.mean, step))[:, 0] + 1e-3 * actual.mean() ** 2 + 1e-20) ** -0.25  # type: ignore[index]

    def pinball(parameters: dict[str, float]) -> float:
        noise, shared = _variance(parameters, cells, cells.mean, step)
        demand = Demand(cells.mean, noise + shared, np.zeros(len(actual)), cells.whole)
        gaps = actual - quantiles(demand, LEVELS.tolist())[:, :, 0]
        return float(TAIL_WEIGHTS @ (gaps * (LEVELS[:, None] - (gaps < 0))) @ weight)

    scale = pinball(START) + 1e-20

    def loss(parameters: dict[str, float]) -> float:
        distance = sum(np.log(parameters[name] / START[name]) ** 2 * (6 if name == "noise" else 1) for name in START)
        return pinball(parameters) / scale + distance * (0.0001 + 0.3 / len(actual))

    names = [name for name in START if name != "model" or cells.model_variance.any()]
    best, least = START, 1.0
    for stride in (2.5, 1.6, 1.25):
        for name in names:
            for factor in (stride, 1 / stride):
                factor **= 0.4 if name == "noise" else 1
                before = best
                while (tried := loss(trial := best | {name: best[name] * factor})) < least - 2e-4:
                    best, least = trial, tried
                if best is not before:
                    break
    return best


def _correlation(parameters: dict[str, float], hindcasts: Estimate, actual: Floats) -> tuple[float, float]:
    """Regress the products of each window's standardised errors on its share of level error."""
    mean = np.nan_to_num(hindcasts.mean)
    noise, shared = _variance(parameters, hindcasts, mean, _steps(mean))
    seen = np.isfinite(actual) & (mean > 0)
    errors = np.where(seen, (actual - mean) / np.sqrt(noise + shared + 1e-20), 0).clip(-4, 4)
    count = seen.sum(axis=1)
    usable = count > 1
    power = (errors**2).sum() / max(seen.sum(), 1) + 1e-9
    products = (errors.sum(axis=1) ** 2 - (errors**2).sum(axis=1)) / np.maximum(count * (count - 1), 1) / power
    share = shared.sum(axis=1) / np.maximum((noise + shared).sum(axis=1), 1e-20)
    design = np.column_stack([1 - share, share])[usable]
    prior, strength = np.array(Calibration.correlation), 3 * np.eye(2)
    low, high = np.linalg.solve(design.T @ design + strength, design.T @ products[usable] + strength @ prior).clip(0, 1)
    return float(low), float(high)
