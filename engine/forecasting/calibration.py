"""From a mean to a distribution: a variance function whose few parameters are fitted to out-of-sample errors."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
from scipy.special import gammaln

from engine.forecasting.base_forecast import BaseForecast
from engine.forecasting.distribution.demand import Demand
from engine.forecasting.tuning import SAMPLING
from engine.panel.arrays import Floats
from engine.panel.calendar import Band


@dataclass(frozen=True)
class VarianceFunction:
    """The defaults hold where there is no evidence: a series' own dispersion, and a level known to about 5%."""

    noise: float = 1
    """Times the series' own variance."""
    power: float = 0.5
    """How dispersion rises with a promotion or a peak."""
    mixed: float = 0.05
    """Level error that comes from noise in the history, at the band's last step."""
    level: float = 0.002
    """Squared relative error of the level, there."""
    growth: float = 0.5
    """Level error grows as this power of the step."""
    dormant: float = 1
    """A silent series either comes back at its old rate or does not."""
    model: float = 0.3
    """The weight of a model's own variance, where it gives one."""


LARGEST = VarianceFunction(20, 1.2, 20, 20, 1, 20, 1)
ROUNDS = 12


@dataclass(frozen=True)
class Calibration:
    band: Band
    parameters: VarianceFunction = VarianceFunction()
    correlation: tuple[float, float] = (0.0, 0.8)
    """Between two periods' errors, for a series whose error is all noise, and for one whose error is all level."""
    widening: float = 1
    """Times the variance, for what earlier nights have shown and the hindcasts did not."""

    def onto(self, band: Band) -> "Calibration":
        """The same function, carried on to a later band."""
        p = self.parameters
        grown = (band.stop / self.band.stop) ** p.growth
        return Calibration(band, replace(p, mixed=p.mixed * grown, level=p.level * grown), self.correlation)


def distribution(calibrations: Sequence[Calibration], base: BaseForecast, mean: Floats) -> Demand:
    """Round `mean`, `(series, horizon)`, which may have been reconciled since `base`. Both begin at the first band."""
    first, variances = calibrations[0], []
    for calibration in calibrations:
        band, skipped = calibration.band, first.band.start
        steps = slice(band.start - skipped, min(band.stop - skipped, mean.shape[1]))
        parts = _variance(
            calibration.parameters, base.steps(steps), mean[:, steps], _steps(band)[: mean[:, steps].shape[1]]
        )
        variances.append(np.add(*parts, dtype=np.float32) * np.float32(calibration.widening))
    low, high = first.correlation
    share = _level_share(first.parameters, base.steps(slice(first.band.stop - first.band.start)))
    return Demand(mean, np.hstack(variances), low + (high - low) * share, base.whole)


def _steps(band: Band) -> Floats:
    return np.arange(band.start + 1, band.stop + 1, dtype=np.float32) / band.stop


def _level_share(parameters: VarianceFunction, base: BaseForecast) -> Floats:
    """`(series,)`: the share of the variance that is level error, in an average period of a band."""
    mean, variance = (np.nan_to_num(each).mean(axis=1, keepdims=True) for each in (base.mean, base.model_variance))
    noise, shared = _variance(parameters, replace(base, model_variance=variance), mean, np.full(1, 0.5, np.float32))
    return (shared / np.maximum(noise + shared, 1e-20))[:, 0]


def _variance(p: VarianceFunction, base: BaseForecast, mean: Floats, step: Floats) -> tuple[Floats, Floats]:
    """Noise from period to period, and level error that grows with `step`, as a share of the band's last step."""
    usual, dispersion = base.usual[:, None], base.dispersion[:, None]
    dispersion = np.where(dispersion > 0, dispersion, np.where(base.whole[:, None], 1 + 0.1 * mean, 0.3 * mean))
    # Dispersion was measured at the usual level. It rises with a promotion or a peak, by a fitted power.
    lift = np.clip((mean + 0.1 * dispersion) / (np.where(usual > 0, usual, mean) + 0.1 * dispersion + 1e-20), 0.05, 20)
    own = dispersion * mean * lift**p.power
    level = mean * (p.mixed * np.sqrt(own) + p.level * mean)
    level += p.dormant * mean * np.maximum(base.dormant[:, None] - mean, 0)
    noise = p.noise * own * (1 - p.model * np.sign(base.model_variance))
    shared = level * step**p.growth + base.level_variance[:, None] * mean**2
    return noise + p.model * base.model_variance, shared


def calibrate(prior: Calibration, hindcasts: BaseForecast, actual: Floats) -> Calibration:
    """`hindcasts` has a row for each series and origin. `actual` is `(rows, steps)`, NaN where unobserved."""
    rows, steps = np.nonzero(np.isfinite(actual) & (hindcasts.mean > 1e-6))
    if not len(rows):
        return prior
    drawn = np.random.default_rng(0).permutation(len(rows))[: SAMPLING.calibration_cells]
    rows, steps = rows[drawn], steps[drawn]
    mean, variance = hindcasts.mean[rows, steps, None].astype(float), hindcasts.model_variance[rows, steps, None]
    cells = replace(hindcasts.take(rows), mean=mean, model_variance=variance)
    parameters = _most_likely(
        prior.parameters, cells, _steps(prior.band)[steps, None], actual[rows, steps].astype(float)
    )
    fitted = replace(prior, parameters=parameters)
    return replace(fitted, correlation=_correlation(fitted, hindcasts, actual))


def _most_likely(prior: VarianceFunction, cells: BaseForecast, step: Floats, actual: Floats) -> VarianceFunction:
    """By the negative binomial's likelihood, held towards the prior where there are few cells."""
    names = [name for name in asdict(prior) if name != "model" or cells.model_variance.any()]
    start, most = (np.log([getattr(each, name) for name in names]) for each in (prior, LARGEST))
    mean = cells.mean[:, 0]

    def function(logs: Floats) -> VarianceFunction:
        return replace(prior, **dict(zip(names, np.exp(logs).tolist(), strict=True)))

    def variance(logs: Floats) -> Floats:
        return np.add(*_variance(function(logs), cells, cells.mean, step))[:, 0]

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
        logs = np.minimum(logs + 0.7 * move / max(np.abs(move).max() / 1.5, 1), most)
    return function(logs)


def _correlation(calibration: Calibration, hindcasts: BaseForecast, actual: Floats) -> tuple[float, float]:
    """Regress the products of each window's standardised errors on its share of level error."""
    from scipy.optimize import lsq_linear  # A night that reuses its models need not load it.

    mean = np.nan_to_num(hindcasts.mean)
    noise, shared = _variance(calibration.parameters, hindcasts, mean, _steps(calibration.band))
    seen = np.isfinite(actual) & (mean > 0)
    errors = np.where(seen, (actual - mean) / np.sqrt(noise + shared + 1e-20), 0).clip(-4, 4)
    count = seen.sum(axis=1)
    usable = count > 1
    power = (errors**2).sum() / max(seen.sum(), 1) + 1e-9
    products = (errors.sum(axis=1) ** 2 - (errors**2).sum(axis=1)) / np.maximum(count * (count - 1), 1) / power
    share = _level_share(calibration.parameters, hindcasts)
    design = np.column_stack([1 - share, share])[usable]
    prior = 2 * np.array(calibration.correlation)
    fit = lsq_linear(np.vstack([design, 2 * np.eye(2)]), np.append(products[usable], prior), (0, 1), "bvls")
    return float(fit.x[0]), float(fit.x[1])
