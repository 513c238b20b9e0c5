"""The distribution that a mean and a variance stand for, and its upper tail."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from engine.panel.arrays import Flags, Floats, Ints, kernel

LARGEST = 1e15
"""Larger moments are cut to this, so that every result is finite."""
LONGEST_WALK = 250
"""Up to this count, adding up the chances is quicker than the incomplete beta function."""
_RECIPROCALS = 1 / np.arange(1, LONGEST_WALK + 1)


@dataclass(frozen=True)
class Distribution:
    """Many distributions, as flat arrays. Each is `shift` plus a variable with this `mean` and `dispersion`.

    Dispersion is variance over mean. A count is binomial below 1, Poisson at 1 and negative binomial above.
    The rest are zero or else gamma, as `zero_or_gamma` says.
    """

    mean: Floats
    dispersion: Floats
    shift: Floats
    whole: Flags

    @staticmethod
    def fit(mean: Floats, variance: Floats, whole: Flags) -> "Distribution":
        """`variance` and `whole` broadcast to the shape of `mean`, and all are flattened."""
        whole = np.broadcast_to(whole, mean.shape).flatten()
        dispersion = np.array(np.broadcast_to(variance, mean.shape), np.float64, order="C").ravel()
        mean = np.array(mean, np.float64, order="C").ravel()
        return Distribution(mean, dispersion, _fit(mean, dispersion, whole), whole)

    def take(self, cells: Ints | Flags) -> "Distribution":
        return Distribution(self.mean[cells], self.dispersion[cells], self.shift[cells], self.whole[cells])

    def above(self, x: Floats) -> Floats:
        """P(D > x)."""
        x = x - self.shift
        chance, _ = _walk_to(self.mean, self.dispersion, self.whole, x)
        if len(far := np.flatnonzero(np.isnan(chance))):
            chance[far] = self.take(far)._survival(x[far], 0)
        return chance

    def excess(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """P(D > x), then the mean and the mean square of max(D - x, 0). For a count, the square needs a whole x."""
        x = x - self.shift
        chance, lean = _walk_to(self.mean, self.dispersion, self.whole, x)
        if len(far := np.flatnonzero(np.isnan(chance))):
            distribution = self.take(far)
            chance[far] = distribution._survival(x[far], 0)
            lean[far] = distribution.mean * (distribution._survival(x[far], 1) - chance[far])
        first = np.maximum(lean + (self.mean - x) * chance, 0)
        # Stein's identity, which has one form for all four families.
        centre, scale = self.mean.copy(), self.dispersion.copy()
        gammas = np.flatnonzero(~self.whole & (self.mean > 0) & (x >= 0))
        present, shape = zero_or_gamma(self.mean[gammas] / self.dispersion[gammas])
        centre[gammas] /= present
        scale[gammas] = centre[gammas] / shape
        second = scale * (lean + self.mean * chance) + (centre - x) * first
        return chance, first, np.maximum(second, 0)

    def _survival(self, x: Floats, bias: int) -> Floats:
        """P(D > x) without the shift. With a `bias` of 1, each outcome is weighted by D / mean."""
        mean, ratio, count = self.mean, self.dispersion, np.floor(x) + 1 - bias
        chance = np.ones(len(x))
        counted = self.whole & (count > 0)
        at = np.flatnonzero(~self.whole)
        present, shape = zero_or_gamma(mean[at] / ratio[at])
        tail = 1 - special.gammainc(shape + bias, x[at] * present * shape / mean[at])
        chance[at] = tail if bias else present * tail
        at = np.flatnonzero(counted & (ratio == 1))
        chance[at] = special.gammainc(count[at], mean[at])
        at = np.flatnonzero(counted & (ratio > 1))
        chance[at] = 1 - special.betainc(mean[at] / (ratio[at] - 1) + bias, count[at], 1 / ratio[at])
        at = np.flatnonzero(counted & (ratio < 1))
        spare = np.round(mean[at] / (1 - ratio[at])) - np.floor(x[at])
        chance[at] = np.where(spare > 0, special.betainc(count[at], np.maximum(spare, 1), 1 - ratio[at]), 0)
        return chance


def zero_or_gamma(steadiness: Floats) -> tuple[Floats, Floats]:
    """The chance of any demand, and the shape of its gamma then, from mean squared over variance.

    The chance is that of a Tweedie of power 1.5, and the shape keeps the variance. Steady demand is plain gamma.
    """
    present = -np.expm1(-2 * steadiness)
    return present, 1 / (present / steadiness - np.exp(-2 * steadiness))


@kernel
def _fit(mean: Floats, dispersion: Floats, whole: Flags) -> Floats:
    """Gives the shifts. `dispersion` comes as the variance, and both it and `mean` are changed in place."""
    shift = np.zeros(len(mean))
    for cell in range(len(mean)):
        m = min(mean[cell], LARGEST) if mean[cell] > 0 else 0.0
        d, least = dispersion[cell] / max(m, 1e-30), 1e-14 * m + 1e-30
        d = min(d, LARGEST) if d > least else least
        mean[cell], dispersion[cell] = m, 1.0 if whole[cell] & ((abs(d - 1) < 1e-6) | (m == 0)) else d
    for cell in range(len(mean)):
        m, d = mean[cell], dispersion[cell]
        if whole[cell] & (d < 1):
            # The nearest binomial with this very mean, or just the two whole numbers around it if that is nearer.
            failure, rest = 1 - m / max(np.rint(m / (1 - d)), np.ceil(m)), m - np.floor(m)
            if 2 * m * d <= m * failure + rest * (1 - rest) or failure == 0:
                mean[cell], dispersion[cell], shift[cell] = rest, 1 - rest, np.floor(m)
            else:
                dispersion[cell] = failure
    return shift


@kernel
def chance_of_none(mean: float, dispersion: float) -> float:
    """P(D = 0) of a count. From there, P(k + 1) = P(k) (mean + (dispersion - 1) k) / (dispersion (k + 1))."""
    return math.exp(-mean if dispersion == 1 else -mean * math.log(dispersion) / (dispersion - 1))


@kernel
def _walk_to(mean: Floats, dispersion: Floats, whole: Flags, x: Floats) -> tuple[Floats, Floats]:
    """P(D > x) and E[D - mean; D > x], by adding up the chances of small counts. The first is NaN for other cells."""
    chance, lean = np.empty(len(x)), np.empty(len(x))
    for cell in range(len(x)):
        m, d = mean[cell], dispersion[cell]
        chance[cell], lean[cell] = np.nan, 0.0
        if x[cell] < 0:
            chance[cell] = 1.0
        elif m == 0:
            chance[cell] = 0.0
        elif whole[cell] and x[cell] < LONGEST_WALK:
            total = mass = chance_of_none(m, d)
            if mass < 1e-280 and d <= 0.5:  # Only so steady a count can be this small when 0 is out of the question.
                continue
            first, more = m / d, (d - 1) / d
            for k in range(int(x[cell])):
                mass *= max(first + more * k, 0.0) * _RECIPROCALS[k]
                total += mass
            chance[cell], lean[cell] = max(1 - total, 0.0), mass * (m + (d - 1) * int(x[cell]))
    return chance, lean
