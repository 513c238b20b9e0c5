"""From a mean to a distribution: a variance function whose few parameters are fitted to out-of-sample errors."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import gammaln

from engine.forecasting.distribution.demand import Demand
from engine.forecasting.estimate import Estimate
from engine.panel.arrays import Floats

START = {"noise": 1.0, "power": 0.5, "mixed": 0.05, "level": 0.002, "growth": 0.5, "dormant": 1.0, "model": 0.3}
"""The parameters with no evidence. See `_variance`."""
MOST = {"noise": 20, "power": 1.2, "mixed": 20, "level": 20, "growth": 1, "dormant": 20, "model": 1}
CELLS = 6000
ROUNDS = 12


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
    own = dispersion * mean * lift ** p["power"]
    level = mean * (p["mixed"] * np.sqrt(own) + p["level"] * mean)
    # A silent series either comes back at its old rate or does not.
    level += p["dormant"] * mean * np.maximum(estimate.dormant[:, None] - mean, 0)
    noise = p["noise"] * own * (1 - p["model"] * np.sign(estimate.model_variance))
    shared = level * step ** p["growth"] + estimate.doubt[:, None] * mean**2
    return noise + p["model"] * estimate.model_variance, shared


def calibrate(hindcasts: Estimate, actual: Floats) -> Calibration:
    """`hindcasts` has a row for each series and origin. `actual` is `(rows, horizon)`, NaN where unobserved."""
    rows, steps = np.nonzero(np.isfinite(actual) & (hindcasts.mean > 1e-6))
    if not len(rows):
        return Calibration(START)
    drawn = np.random.default_rng(0).permutation(len(rows))[:CELLS]
    rows, steps = rows[drawn], steps[drawn]
    cells = hindcasts.take(rows)
    variance = cells.model_variance[np.arange(len(rows)), steps % cells.model_variance.shape[1], None]
    cells = Estimate(
        **{**vars(cells), "mean": hindcasts.mean[rows, steps, None].astype(float), "model_variance": variance}
    )
    parameters = _most_likely(cells, _steps(actual)[steps, None], actual[rows, steps].astype(float))
    return Calibration(parameters, _correlation(parameters, hindcasts, actual))


def _most_likely(cells: Estimate, step: Floats, actual: Floats) -> dict[str, float]:
    """By the negative binomial's likelihood, held towards `START` where there are few cells."""
    names = [name for name in START if name != "model" or cells.model_variance.any()]
    start, mean = np.log([START[name] for name in names]), cells.mean[:, 0]

    def variance(logs: Floats) -> Floats:
        return np.add(*_variance(START | dict(zip(names, np.exp(logs), strict=True)), cells, cells.mean, step))[:, 0]

    # All but small counts are measured in a unit so fine that the negative binomial is a gamma that allows zeros.
    first = variance(start)
    unit = np.where(cells.whole & (mean < 20), 1, first / mean / 8)
    # Between counting every series alike, as coverage does, and by its size, as money does.
    weight = (first + 1e-3 * mean.mean() ** 2) ** 0.25
    firmness = np.array([6 if name == "noise" else 1 for name in names]) * (5e-5 + 0.3 / len(actual))
    count = actual / unit

    def likelihood(logs: Floats) -> Floats:
        ratio = variance(logs) / (mean * unit) - 1
        excess, short = np.maximum(ratio, 1e-3), np.minimum(ratio - 1e-3, 0)
        size = mean / unit / excess
        fit = gammaln(count + size) - gammaln(size) - size * np.log1p(excess) - count * np.log1p(1 / excess)
        # Below the Poisson's variance, the likelihood is carried on by its expansion there.
        return fit + short * ((actual - mean) ** 2 / unit - actual) / (2 * mean) - short**2 / 4

    # A fixed number of Berndt-Hall-Hall-Hausman steps. A stopping rule would let rounding change the answer.
    logs, weight = start, weight / weight.sum()
    for _ in range(ROUNDS):
        here = likelihood(logs)
        scores = np.array([likelihood(logs + nudge) - here for nudge in 1e-3 * np.eye(len(names))]) / 1e-3
        curvature = (scores.clip(-3, 3) * weight) @ scores.clip(-3, 3).T + np.diag(2 * firmness + 1e-3)
        move = np.linalg.solve(curvature, scores.clip(-15, 15) @ weight - 2 * firmness * (logs - start))
        logs = np.minimum(logs + 0.7 * move / max(np.abs(move).max() / 1.5, 1), np.log([MOST[name] for name in names]))
    return START | {name: float(value) for name, value in zip(names, np.exp(logs), strict=True)}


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
    prior = 2 * np.array(Calibration.correlation)
    fit = lsq_linear(np.vstack([design, 2 * np.eye(2)]), np.append(products[usable], prior), (0, 1), "bvls")
    return float(fit.x[0]), float(fit.x[1])
