"""How much to trust each block of history: less when its series is noisy, and less when it is old."""

from dataclasses import dataclass

import numpy as np

from engine.forecasting.pricing.likelihood import Likelihood
from engine.forecasting.pricing.pooling import times
from engine.forecasting.pricing.spells import Spells
from engine.forecasting.pricing.tuning import PRICING
from engine.panel.arrays import Floats


@dataclass(frozen=True)
class Overdispersion:
    """A spell's variance over its mean is typically `floor + slope * mean`, as for a negative binomial."""

    floor: float
    slope: float

    def weights(self, spells: Spells, misfit: Floats) -> Floats:
        """`(blocks,)`. A series' dispersion is its own, shrunk towards the typical one. A wild block has its own."""
        freedom, size = spells.freedom_and_size
        own, count, sizes = (np.bincount(spells.series, part) for part in (misfit, freedom, size * freedom))
        typical = self.floor + self.slope * sizes / np.maximum(count, 1)
        dispersion = (own + PRICING.prior_spells * typical) / (count + PRICING.prior_spells)
        dispersion = np.maximum(dispersion[spells.series], misfit / freedom / PRICING.wild_block)
        return spells.recency / dispersion


def fit_noise(spells: Spells, misfit: Floats) -> Overdispersion:
    """A line through the dispersions of the smaller and of the larger blocks."""
    if not len(misfit):
        return Overdispersion(1.0, 0.0)
    freedom, size = spells.freedom_and_size
    usual = [
        values <= PRICING.outlying_block * np.quantile(values, 0.9, method="lower")
        for values in (size, misfit / freedom)
    ]
    freedom, size, misfit = (values[usual[0] & usual[1]] for values in (freedom, size, misfit))
    large = size > np.median(size)
    count, own, sizes = (np.bincount(large, part, minlength=2) for part in (freedom, misfit, size * freedom))
    overall = max(own.sum(), 1e-4 * sizes.sum()) / count.sum()
    if not count.all():
        return Overdispersion(float(overall), 0.0)
    slope = np.clip(np.diff(own / count)[0] / np.diff(sizes / count)[0], 0, 0.9 * own.sum() / sizes.sum())
    return Overdispersion(float(overall - slope * sizes.sum() / count.sum()), float(slope))


def overconfidence(halves: Likelihood, scale: Floats) -> float:
    """How much more each product's even and odd blocks disagree than their noise explains.

    Errors that last for weeks, or that a product's stores share, do not show in the dispersion. They show here.
    """
    (even, odd), (even_score, odd_score) = np.split(halves.information, 2), np.split(halves.score, 2)
    share = even @ np.linalg.inv(even + odd + np.diag(1e-3 / scale**2))
    gap = even_score - times(share, even_score + odd_score)
    variance = np.einsum("gij,gji->gi", share, odd).clip(0)
    trust = 1 / (variance + 1 / scale**2)
    return max(float((np.sum(trust * gap**2) + 3) / (np.sum(trust * variance) + 3)), 0.5)
