"""Fitted cross effects, with the rivals' prices that they need. Small enough to hand to every shard."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from engine.forecasting.pricing.grouping import located, places
from engine.forecasting.pricing.terms import PRICE, usual_value
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints


@dataclass(frozen=True)
class RivalPrices:
    """The prices of the rivals' own series. They seldom change, so only the changes are kept."""

    series: pl.DataFrame
    """`rival` and `place`."""
    steps: sparse.csr_array
    """`(series, periods)`: summed along time, they are log price over usual price."""

    @staticmethod
    def of(panel: Panel, names: pl.Series, place: list[str]) -> "RivalPrices":
        panel = panel.take(np.flatnonzero(places(panel.ids[names.name], names) >= 0))
        steps = np.diff(_moves(panel), axis=1, prepend=np.float32(0))
        return RivalPrices(located(panel.ids, names.name, place).rename({"product": "rival"}), sparse.csr_array(steps))


@dataclass(frozen=True)
class Rivals:
    effects: pl.DataFrame
    """`product`, `rival`, `elasticity`: positive for a substitute, and negative for a complement."""
    names: pl.Series
    """The distinct rivals, named for the product's column."""
    place: list[str]
    """The keys that say where a product is sold. A rival's price acts only there."""
    prices: RivalPrices
    share: float
    """A series' cross elasticities add up, in size, to at most this share of its own."""
    is_sampled: bool = True
    """`prices` are of a sample, so where they lack a rival, its mean over the other places stands in."""

    def updated(self, sample: Panel) -> "Rivals":
        return replace(self, prices=RivalPrices.of(sample, self.names, self.place), is_sampled=True)

    def with_all_prices(self, shards: Sequence[RivalPrices]) -> "Rivals":
        series, steps = pl.concat(own.series for own in shards), sparse.vstack([own.steps for own in shards], "csr")
        return replace(self, prices=RivalPrices(series, steps), is_sampled=False)

    def strength(self, panel: Panel, own: Floats) -> Floats:
        """`(series,)`, 0 to 1: how much of its product's cross effects a series with elasticity `own` may have."""
        links = self._links(panel)
        total = np.bincount(links["row"], links["elasticity"].abs(), len(panel))
        return np.minimum(self.share * np.abs(own) / np.maximum(total, 1e-12), 1).astype(np.float32)

    def factor(self, panel: Panel, strength: Floats) -> Floats:
        """`(series, periods)` float32. Past the end of `prices`, they carry forward."""
        links, movers, steps = self._links(panel), self.prices.series.with_row_index("mover"), self.prices.steps
        here = links.join(movers.with_columns(share=1 / pl.len().over("place", "rival")), on=["place", "rival"])
        weights = (here["elasticity"] * here["share"]).to_numpy()
        cells = (here["row"].to_numpy(), here["mover"].to_numpy())
        moves = (sparse.csr_array((weights, cells), shape=(len(panel), movers.height)) @ steps).toarray()
        if self.is_sampled:
            rival, absent = places(movers["rival"], self.names), links.join(movers, on=["place", "rival"], how="anti")
            counts = np.bincount(rival, minlength=len(self.names)).clip(1)
            means = sum_by(rival, len(self.names), steps.toarray()) / counts[:, None]
            cells = (absent["row"].to_numpy(), places(absent["rival"], self.names))
            moves += sparse.csr_array((absent["elasticity"].to_numpy(), cells), shape=(len(panel), len(means))) @ means
        periods = np.minimum(np.arange(panel.timeline.periods), steps.shape[1] - 1)
        return np.exp(moves.cumsum(axis=1)[:, periods] * strength[:, None], dtype=np.float32)

    def _links(self, panel: Panel) -> pl.DataFrame:
        """Each series' `row` and `place`, with each of its product's effects."""
        series = located(panel.ids, self.names.name, self.place).with_row_index("row")
        return series.join(self.effects, on="product").sort("row", "rival")


def price_moves(panel: Panel, products: pl.Series) -> Floats:
    """`(products, periods)` float32: log price over usual price, averaged over the series that have a price."""
    product = places(panel.ids[products.name], products)
    moves, priced = (sum_by(product, len(products), of) for of in (_moves(panel), np.isfinite(PRICE.source(panel))))
    return (moves / np.maximum(priced, 1)).astype(np.float32)


def _moves(panel: Panel) -> Floats:
    price = PRICE.source(panel)
    return PRICE.of(price, usual_value(price, panel)[:, None])


def sum_by(group: Ints, groups: int, values: Floats) -> Floats:
    """`(groups, periods)` from `(series, periods)`. Series of group -1 are left out."""
    rows = np.flatnonzero(group >= 0)
    return sparse.csr_array((np.ones(len(rows)), (group[rows], rows)), shape=(groups, len(group))) @ values
