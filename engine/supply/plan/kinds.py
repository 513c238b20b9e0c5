"""Series as the order policy sees them, apart from their rate of demand. Many series are of one kind."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.forecasting.distribution.demand import Demand
from engine.panel.arrays import Flags, Floats, Ints
from engine.supply.costs import Costs, promised
from engine.supply.rows import take_rows
from engine.supply.terms import SeriesTerms
from engine.supply.tuning import TUNING


@dataclass(frozen=True)
class DemandNoise:
    """A period's variance is `counting` x mean + `excess` x mean^1.5. Both are `(series,)`."""

    counting: Floats
    excess: Floats

    @staticmethod
    def of(demand: Demand, periods: Ints) -> "DemandNoise":
        """From the first periods on sale, since a later order will be placed with a forecast as fresh as tonight's.

        The level error that `periods` periods share is spread over them, so that their total keeps its variance.
        """
        first = (demand.mean > 0) & ((demand.mean > 0).cumsum(axis=1, dtype=np.int16) <= TUNING.fresh_periods)
        mean, variance = demand.mean * first, (demand.variance * first).sum(axis=1, dtype=float)
        total = np.maximum(mean.sum(axis=1, dtype=float), 1e-30)
        counting = np.minimum(variance / total, 1) * demand.whole
        excess = (variance - counting * total) / np.maximum((mean * np.sqrt(mean)).sum(axis=1, dtype=float), 1e-30)
        shared = 1 + demand.correlation * (periods - 1)
        return DemandNoise(counting * shared, np.maximum(excess, 0) * shared)

    def variance(self, mean: Floats) -> Floats:
        """`mean` is `(series, periods)`."""
        return mean * (self.counting[:, None] + self.excess[:, None] * np.sqrt(mean))


@dataclass(frozen=True)
class Kinds:
    """Series as the policy sees them, but for their rate of demand. Every array is `(series,)`."""

    terms: SeriesTerms
    noise: DemandNoise
    whole: Flags
    arrival: Ints
    cover: Ints

    def rounded(self) -> "Kinds":
        """With costs as ratios to the holding cost, and those and the noise on a grid."""
        terms, stated = self.terms, Costs.of(self.terms)
        overage = stated.overage
        unit_cost = np.where(np.isnan(terms.shelf_life), np.nan, terms.unit_cost / overage)
        underage = np.where(promised(terms), np.nan, stated.underage / overage)
        costs = {
            "underage_cost": _on_grid(underage, TUNING.cost_grid),
            "unit_cost": _on_grid(unit_cost, TUNING.rate_grid**2),
        }
        costs["upstream_holding"] = 0 * overage
        unused = dict.fromkeys(_UNUSED, np.ones(len(overage)))
        counting = _on_grid(self.noise.counting, TUNING.noise_grid)
        excess = _on_grid(self.noise.excess + TUNING.least_noise, TUNING.noise_grid**2, TUNING.least_noise)
        noise = DemandNoise(counting, np.maximum(excess - TUNING.least_noise, 0))
        return replace(self, terms=replace(terms, **costs | unused), noise=noise)  # type: ignore[arg-type]

    def distinct(self) -> tuple["Kinds", Ints]:
        """Each kind once, and the place of each series among those."""
        columns = [*vars(self.terms).values(), *vars(self.noise).values(), self.whole, self.arrival, self.cover]
        hashes = pl.DataFrame([pl.Series(values) for values in columns if np.ndim(values)]).hash_rows().to_numpy()
        _, first, place = np.unique(hashes, return_index=True, return_inverse=True)
        return take_rows(self, first), place


_UNUSED = (
    "overage_cost",
    "unit_price",
    "holding_rate",
    "unit_volume",
    "hold_above",
    "lead_time",
    "review_period",
    "order_days",
    "delivery_days",
)


def _on_grid(values: Floats, ratio: float, through: float = 1) -> Floats:
    return through * ratio ** np.round(np.log(np.maximum(values, 1e-12) / through) / np.log(ratio))
