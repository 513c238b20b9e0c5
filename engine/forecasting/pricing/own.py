"""The fitted effects of products' own prices and drivers, and each series' refinement of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from engine.forecasting.pricing.curves import UPLIFT, Curves, describe, plan_of
from engine.forecasting.pricing.grouping import places
from engine.forecasting.pricing.noise import Overdispersion
from engine.forecasting.pricing.pooling import Estimates, shrinkage, times
from engine.forecasting.pricing.spells import find_spells
from engine.forecasting.pricing.terms import PRICE, Term, usual_values
from engine.forecasting.pricing.tuning import PRICING
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints, batches


@dataclass(frozen=True)
class OwnEffects:
    terms: tuple[Term, ...]
    products: pl.Series
    """Sorted, and named for their column. So are the categories."""
    categories: pl.Series | None
    estimates: Estimates
    """A row for each product, then for each category, then one for all."""
    between_series: Floats
    """`(terms,)`: the variance between the series of one product."""
    noise: Overdispersion
    bounds: tuple[float, float]
    """Of the elasticity."""

    def curves(self, panel: Panel, season: Floats) -> tuple[Curves, pl.DataFrame]:
        """The series' curves, and the same as a table."""
        usual, rows = usual_values(self.terms, panel), self.rows_of(panel.ids)
        mean, covariance = self.estimates.mean[rows], self.estimates.covariance[:, :, list(self.ranges)][rows]
        if (self.between_series > PRICING.series_sd**2).any():
            season = np.broadcast_to(season, (len(panel), season.shape[1]))
            for batch in batches(len(panel), panel.timeline.history, 400_000):
                free, own = self._refined(rows[batch], panel.take(batch), season[batch], usual[batch])
                mean[batch, free] = own.mean
                for place, k in enumerate(self.ranges):
                    if k in free:
                        covariance[batch, free, place] = own.covariance[:, :, free.index(k)]
        coefficients = self.bounded(mean, covariance).astype(np.float32)
        return Curves(self.terms, coefficients, usual), describe(self.terms, coefficients, covariance[:, 0, 0])

    @cached_property
    def coefficients(self) -> Floats:
        """`(rows of estimates, terms)`, within the bounds."""
        return self.bounded(self.estimates.mean, self.estimates.covariance[:, :, list(self.ranges)])

    def table(self) -> pl.DataFrame:
        """`level` is the product's column, the category's, or "total"."""
        groups = [self.products, *([] if self.categories is None else [self.categories]), pl.Series("total", [""])]
        names = pl.concat(pl.DataFrame({"level": names.name, "name": names}) for names in groups)
        return names.hstack(describe(self.terms, self.coefficients, self.estimates.covariance[:, 0, 0]))

    @cached_property
    def ranges(self) -> dict[int, tuple[float, float]]:
        """By place, of the terms that are bounded, and always of the first."""
        signed = {0: (-np.inf, np.inf), 1: (0, np.inf), -1: (-np.inf, 0)}
        ranges = [self.bounds if term == PRICE else signed[term.sign] for term in self.terms]
        return {k: own for k, own in enumerate(ranges) if k == 0 or own != signed[0]}

    def bounded(self, mean: Floats, covariance: Floats) -> Floats:
        """Hold the elasticity and discounts' slopes in range, and let terms that move with them take up the difference.

        `mean` is `(rows, terms)`, and `covariance` is `(rows, terms, ranges)`.
        """
        for place, (k, (low, high)) in enumerate(self.ranges.items()):
            change = mean[:, k].clip(low, high) - mean[:, k]
            mean = mean + covariance[:, :, place] * (change / covariance[:, k, place])[:, None]
        for k, (low, high) in self.ranges.items():  # One may have pushed another out again.
            mean[:, k] = mean[:, k].clip(low, high)
        return mean

    def rows_of(self, ids: pl.DataFrame) -> Ints:
        """Each series' row of `estimates`. A stranger to both lists gets -1, which is the row for all."""
        rows = places(ids[self.products.name], self.products)
        if self.categories is None:
            return rows
        category = places(ids[self.categories.name], self.categories)
        return np.where((rows < 0) & (category >= 0), len(self.products) + category, rows)

    def _refined(self, rows: Ints, panel: Panel, season: Floats, usual: Floats) -> tuple[list[int], Estimates]:
        """One Newton step from the product's coefficients towards the series' own, for the terms that vary most."""
        ranked = np.argsort(-self.between_series, kind="stable").tolist()
        free, fixed = sorted(ranked[: PRICING.series_terms]), ranked[PRICING.series_terms :]
        curves, past = Curves(self.terms, self.estimates.mean[rows], usual), np.s_[:, : panel.timeline.history]
        if fixed:
            plan = {name: values[past] for name, values in plan_of(panel, self.terms).items() if name != UPLIFT}
            season = season[past] * curves.take(fixed).total(plan)
        own, variance = curves.take(free), self.between_series[free]
        spells, mean = find_spells(panel, season, own.terms, own.usual), own.coefficients
        found = spells.likelihood(mean, self.noise.weights(spells, spells.misfit(mean)), spells.series, len(mean))
        kept, shared = shrinkage(found.information, variance), self.estimates.covariance[np.ix_(rows, free, free)]
        step = limited_step(times(kept * variance, found.score))
        return free, Estimates(mean + step, kept * variance + kept @ shared @ kept.swapaxes(1, 2))


def limited_step(step: Floats) -> Floats:
    """`(groups, terms)`"""
    return step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / PRICING.longest_step, 1)
