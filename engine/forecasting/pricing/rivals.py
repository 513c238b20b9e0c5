"""Fitted cross effects, with the rivals' prices that they need. Small enough to hand to every shard."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from engine.forecasting.pricing.grouping import places
from engine.forecasting.pricing.terms import PRICE, usual_value
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints


@dataclass(frozen=True)
class Rivals:
    effects: pl.DataFrame
    """`product`, `rival`, `elasticity`: positive for a substitute, and negative for a complement."""
    names: pl.Series
    """The distinct rivals, named for the product's column."""
    moves: Floats
    """`(rivals, periods)`, as `price_moves` gives them."""
    share: float
    """A series' cross elasticities add up, in size, to at most this share of its own."""

    def updated(self, sample: Panel) -> "Rivals":
        return replace(self, moves=price_moves(sample, self.names))

    def strength(self, panel: Panel, own: Floats) -> Floats:
        """`(series,)`, 0 to 1: how much of its product's cross effects a series with elasticity `own` may have."""
        total = abs(self._matrix(panel.ids)).sum(axis=1)
        return np.minimum(self.share * np.abs(own) / np.maximum(total, 1e-12), 1).astype(np.float32)

    def factor(self, panel: Panel, strength: Floats) -> Floats:
        """`(series, periods)` float32. Past the end of `moves`, prices carry forward."""
        periods = np.minimum(np.arange(panel.timeline.periods), self.moves.shape[1] - 1)
        return np.exp((self._matrix(panel.ids) @ self.moves[:, periods]) * strength[:, None])

    def _matrix(self, ids: pl.DataFrame) -> sparse.csr_array:
        """`(series, rivals)`"""
        series = pl.DataFrame({"product": ids[self.names.name]}).with_row_index("row")
        links = series.join(self.effects, on="product").sort("row", "rival")
        cells = (links["row"].to_numpy(), places(links["rival"], self.names))
        return sparse.csr_array((links["elasticity"].to_numpy(), cells), shape=(ids.height, len(self.names)))


def price_moves(panel: Panel, products: pl.Series) -> Floats:
    """`(products, periods)` float32: log price over usual price, averaged over the series that have a price."""
    price = PRICE.source(panel)
    product = places(panel.ids[products.name], products)
    moves = sum_by(product, len(products), PRICE.of(price, usual_value(price, panel)[:, None]))
    return (moves / np.maximum(sum_by(product, len(products), np.isfinite(price)), 1)).astype(np.float32)


def sum_by(group: Ints, groups: int, values: Floats) -> Floats:
    """`(groups, periods)` from `(series, periods)`. Series of group -1 are left out."""
    rows = np.flatnonzero(group >= 0)
    return sparse.csr_array((np.ones(len(rows)), (group[rows], rows)), shape=(groups, len(group))) @ values
