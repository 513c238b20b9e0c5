"""The distribution of future demand, held as moments."""

from dataclasses import dataclass

import numpy as np

from engine.panel.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Demand:
    """Whole-unit demand is negative binomial, Poisson or binomial, as its variance asks. The rest is zero or gamma."""

    mean: Floats
    """`(series, periods)`"""
    variance: Floats
    """`(series, periods)`"""
    correlation: Floats
    """`(series,)`, 0 to 1: between the errors of any two periods. It is the level error that they share."""
    whole: Flags
    """`(series,)`: demand comes in whole units."""

    def take(self, rows: Ints | Flags | slice) -> "Demand":
        return Demand(self.mean[rows], self.variance[rows], self.correlation[rows], self.whole[rows])

    def first(self, periods: int) -> "Demand":
        return Demand(self.mean[:, :periods], self.variance[:, :periods], self.correlation, self.whole)

    def totals(self, starts: Ints) -> "Demand":
        """The demand of runs of periods, such as weeks. Each run begins at one of `starts` and ends at the next."""
        shared = self.correlation[:, None]
        apart = np.add.reduceat(self.variance, starts, axis=1)
        together = np.add.reduceat(np.sqrt(self.variance), starts, axis=1) ** 2
        mean = np.add.reduceat(self.mean, starts, axis=1)
        return Demand(mean, (1 - shared) * apart + shared * together, self.correlation, self.whole)
