"""What a series with no history can be expected to sell, from those that share its attributes, price and keys."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.panel.arrays import Flags, Floats


@dataclass(frozen=True)
class GroupEffect:
    """What each value of one id column adds to the log rate, partially pooled."""

    values: pl.Series
    effects: Floats
    """`(values + 1,)`. The last is for a value never seen."""
    variances: Floats
    """`(values + 1,)`: what is still unknown about each effect."""

    def places(self, ids: pl.DataFrame) -> Floats:
        known = np.arange(len(self.values))
        return ids[self.values.name].replace_strict(self.values, known, default=len(known)).to_numpy()


@dataclass(frozen=True)
class Peers:
    """log rate = intercept + attributes + slope x log price + newness + keys + noise."""

    intercept: float
    groups: tuple[GroupEffect, ...]
    prices: tuple[GroupEffect, ...]
    """The attributes' effects on the log price, so that a price is dear or cheap for its kind."""
    usual_price: float
    slope: float
    variance: float

    def predict(self, ids: pl.DataFrame, price: Floats) -> tuple[Floats, Floats]:
        """The expected rate, and its squared relative error. Each is `(series,)`, as is `price` (NaN if unknown)."""
        dearness = np.log(price) - self.usual_price - sum(each.effects[each.places(ids)] for each in self.prices)
        centre = self.intercept + self.slope * np.nan_to_num(dearness).clip(-3, 3)
        variance = np.full(len(ids), self.variance)
        for group in self.groups:
            places = group.places(ids)
            centre, variance = centre + group.effects[places], variance + group.variances[places]
        # Log rates have a long left tail, which would otherwise inflate a log-normal mean.
        variance = np.minimum(variance, 1.5)
        return np.exp(centre + variance / 2), np.expm1(variance)

    def describe(self, ids: pl.DataFrame) -> pl.Series:
        """The known groups of each series, such as "category = Dairy, store = 12"."""
        parts = [
            pl.select(pl.when(pl.Series(group.places(ids) < len(group.values))).then(f"{name} = " + ids[name]))
            for group in self.groups
            for name in [group.values.name]
        ]
        texts = [pl.lit(part.to_series()) for part in parts] or [pl.repeat("", len(ids))]
        return pl.select(pl.concat_str(texts, separator=", ", ignore_nulls=True).replace("", "all series")).to_series()


def fit_peers(
    ids: pl.DataFrame, keys: tuple[str, ...], rate: Floats, noise: Floats, price: Floats, new: Flags
) -> Peers:
    """`noise` is the variance of each log `rate` by chance, and `new` marks the series that were once launched.

    Columns are fitted from coarse to fine, each to what the ones before it left.
    """
    if not len(ids):
        return Peers(-np.inf, (), (), 0.0, 0.0, 1.0)
    columns = sorted(ids.columns, key=lambda name: ids[name].n_unique())
    attributes = [name for name in columns if name not in keys]
    weight = 1 / (0.3 + noise)
    intercept, by_attribute, left = _fit_columns(ids, attributes, np.log(rate), weight)
    priced = np.isfinite(price)
    prices: list[GroupEffect] = []
    usual_price = slope = 0.0
    if priced.any():
        usual_price, prices, dearness = _fit_columns(
            ids.filter(priced), attributes, np.log(price[priced]), weight[priced]
        )
        slope = float((weight[priced] * dearness) @ left[priced] / ((weight[priced] * dearness) @ dearness + 5))
        left[priced] -= slope * dearness
    # Launches come in batches of one product, so they say less than their number suggests.
    newness = float(weight[new] @ left[new] / (weight[new].sum() + 30))
    shift, by_key, left = _fit_columns(ids, [name for name in columns if name in keys], left - newness * new, weight)
    variance = (weight @ (left**2 - noise) + 3) / (weight.sum() + 3)
    groups = (*by_attribute, *by_key)
    return Peers(intercept + newness + shift, groups, tuple(prices), usual_price, slope, max(float(variance), 0.05))


def _fit_columns(
    ids: pl.DataFrame, columns: list[str], values: Floats, weight: Floats
) -> tuple[float, list[GroupEffect], Floats]:
    """The mean, each column's effects, and the residuals."""
    mean = float(np.average(values, weights=weight))
    groups, left = [], values - mean
    for name in columns:
        distinct = ids[name].unique().sort()
        if 1 < len(distinct) < len(ids):
            places = ids[name].cast(pl.Enum(distinct)).to_physical().to_numpy()
            groups.append(GroupEffect(distinct, *_pooled(places, left, weight)))
            left = left - groups[-1].effects[places]
    return mean, groups, left


def _pooled(places: Floats, values: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """One-way random effects, with the variances within and between groups found by moments."""
    totals = np.bincount(places, weight)
    means = np.bincount(places, weight * values) / totals
    within = weight @ (values - means[places]) ** 2 / (len(values) - len(totals)) + 1e-6
    between = max((totals @ means**2 - within * len(totals)) / totals.sum(), 1e-3)
    trust = np.append(between / (between + within / totals), 0)
    return trust * np.append(means, 0), between * (1 - trust)
