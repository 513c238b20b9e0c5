"""Basket analysis: the products that are bought together far more often than chance would have it."""

import numpy as np
import polars as pl
from scipy import sparse

from engine.forecasting.pricing.grouping import codes
from engine.forecasting.pricing.tuning import PRICING

MAX_PRODUCTS = 5_000
"""Only the products in most baskets are looked at."""
MAX_BASKET = 100
"""A basket of more products is a trade order, and says little about what goes together."""


def bought_together(lines: pl.DataFrame, most: int) -> pl.DataFrame:
    """From `basket` and `product`, each product's `most` closest partners: `product`, `rival`, `together`, `lift`."""
    lines = lines.drop_nulls().unique().filter(pl.len().over("basket") <= MAX_BASKET)
    baskets = lines["basket"].n_unique()
    counts = lines.group_by("product").len().filter(pl.col("len") >= PRICING.basket_support)
    common = counts.sort("len", "product", descending=[True, False]).head(MAX_PRODUCTS).sort("product")
    lines = lines.join(common, on="product", how="semi")
    cells = (codes(lines["basket"]), codes(lines["product"]))
    holds = sparse.csr_array((np.ones(lines.height, np.int32), cells), shape=(baskets, common.height))
    both = (holds.T @ holds).tocoo()
    sold = common["len"].to_numpy().astype(np.float64)
    lift = both.data / (sold[both.row] * sold[both.col]) * baskets
    strong = (both.row != both.col) & (both.data >= PRICING.basket_support) & (lift >= PRICING.basket_lift)
    pairs = pl.DataFrame(
        {
            "product": common["product"].gather(both.row[strong]),
            "rival": common["product"].gather(both.col[strong]),
            "together": both.data[strong],
            "lift": lift[strong],
        }
    )
    # By lift alone, rare coincidences would come first.
    ranked = pairs.sort(pl.col("together") * pl.col("lift").log(), "rival", descending=[True, False])
    return ranked.group_by("product", maintain_order=True).head(most).sort("product", maintain_order=True)
