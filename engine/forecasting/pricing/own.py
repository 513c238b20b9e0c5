"""The fitted effects of products' own prices and drivers, and each series' refinement of them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.forecasting.pricing.curves import Curves, describe
from engine.forecasting.pricing.grouping import places
from engine.forecasting.pricing.noise import Noise
from engine.forecasting.pricing.pooling import Estimates, shrinkage, times
from engine.forecasting.pricing.spells import find_spells
from engine.forecasting.pricing.terms import PRICE, Term, usual_values
from engine.forecasting.pricing.tuning import PRICING
from engine.panel import Panel
from engine.panel.arrays import Floats

_SERIES_AT_ONCE = 1000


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
    noise: Noise
    bounds: tuple[float, float]
    """Of the elasticity."""

    def curves(self, panel: Panel, season: Floats) -> tuple[Curves, pl.DataFrame]:
        """The series' curves, and the same as a table."""
        usual = usual_values(self.terms, panel)
        estimates = self.of_products(panel.ids)
        if self.between_series.any():
            estimates = self._refined(estimates, panel, season, usual)
        coefficients = self.bounded(estimates).astype(np.float32)
        return Curves(self.terms, coefficients, usual), describe(self.terms, coefficients, estimates.covariance)

    def table(self) -> pl.DataFrame:
        """`level` is the product's column, the category's, or "total"."""
        groups = [self.products, *([] if self.categories is None else [self.categories]), pl.Series("total", [""])]
        names = pl.concat(pl.DataFrame({"level": names.name, "name": names}) for names in groups)
        return names.hstack(describe(self.terms, self.bounded(self.estimates), self.estimates.covariance))

    def bounded(self, estimates: Estimates) -> Floats:
        """Hold the elasticity within its bounds, and let the terms that move with the price take up the difference."""
        if PRICE not in self.terms:
            return estimates.mean
        elasticity = estimates.mean[:, 0].clip(*self.bounds)
        slopes = estimates.covariance[:, 1:, 0] / estimates.covariance[:, :1, 0]
        others = estimates.mean[:, 1:] + slopes * (elasticity - estimates.mean[:, 0])[:, None]
        return np.column_stack([elasticity, others])

    def of_products(self, ids: pl.DataFrame) -> Estimates:
        """A row for each series. A stranger to both lists gets row -1, which is the one for all."""
        rows = places(ids[self.products.name], self.products)
        if self.categories is not None:
            category = places(ids[self.categories.name], self.categories)
            rows = np.where((rows < 0) & (category >= 0), len(self.products) + category, rows)
        return self.estimates.take(rows)

    def _refined(self, products: Estimates, panel: Panel, season: Floats, usual: Floats) -> Estimates:
        """One Newton step from the product's coefficients towards the series' own."""
        season = np.broadcast_to(season, (len(panel), season.shape[1]))
        score, information = np.zeros_like(products.mean), np.zeros_like(products.covariance)
        for first in range(0, len(panel), _SERIES_AT_ONCE):
            rows = slice(first, first + _SERIES_AT_ONCE)
            spells, mean = find_spells(panel.take(rows), season[rows], self.terms, usual[rows]), products.mean[rows]
            own = spells.likelihood(mean, self.noise.weights(spells, spells.misfit(mean)), spells.series, len(mean))
            score[rows], information[rows] = own.score, own.information
        kept = shrinkage(information, self.between_series)
        covariance = kept * self.between_series
        step = limited_step(times(covariance, score))
        return Estimates(products.mean + step, covariance + kept @ products.covariance @ kept.swapaxes(1, 2))


def limited_step(step: Floats) -> Floats:
    """`(groups, terms)`"""
    return step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / PRICING.longest_step, 1)
