"""Which column names a product, and which groups similar products."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from engine.data.ingest.ids import find
from engine.job.pricing import Pricing
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints

_CATEGORY_NAME = re.compile("cat|dep|class|family|group", re.IGNORECASE)
_PRODUCTS_PER_CATEGORY = 4


def product_column(panel: Panel, settings: Pricing) -> str:
    """A product costs, and sells, much the same in every store, while a store's products differ widely."""
    if settings.product is not None:
        return settings.product
    if len(panel.keys) == 1:
        return panel.keys[0]
    traits = [
        _log_mean(values[:, : panel.timeline.history]) for values in (panel.sales, panel.price) if values is not None
    ]
    return max(panel.keys, key=lambda key: sum(_explained(trait, codes(panel.ids[key])) for trait in traits))


def category_column(panel: Panel, product: str, settings: Pricing) -> str | None:
    """The finest column that describes products and leaves a few in each group. One named like a category wins."""
    if settings.category is not None:
        return settings.category
    products = panel.ids[product].n_unique()
    groups = {column: panel.ids[column].n_unique() for column in panel.ids.columns if column != product}
    suitable = [
        column
        for column, count in groups.items()
        if 1 < count <= products / _PRODUCTS_PER_CATEGORY and decides(panel.ids, product, column)
    ]
    return max(suitable, key=lambda column: (bool(_CATEGORY_NAME.search(column)), groups[column]), default=None)


def decides(ids: pl.DataFrame, first: str, second: str) -> bool:
    """Each value of the first column goes with one value of the second."""
    return pl.DataFrame({"first": ids[first], "second": ids[second]}).n_unique() == ids[first].n_unique()


def place_columns(ids: pl.DataFrame, product: str, keys: Sequence[str]) -> list[str]:
    """The keys that say where a product is sold."""
    return [key for key in keys if not decides(ids, product, key) and not decides(ids, key, product)]


def located(ids: pl.DataFrame, product: str, place: list[str]) -> pl.DataFrame:
    """Each series' `product` and `place`."""
    where = ids[place].to_struct() if place else pl.repeat("", ids.height, dtype=pl.String, eager=True)
    return pl.DataFrame({"product": ids[product], "place": where})


def codes(names: pl.Series) -> Ints:
    """Each name's place among the sorted distinct names."""
    return names.rank("dense").to_numpy().astype(np.int64) - 1


def places(names: pl.Series, known: pl.Series) -> Ints:
    """Each name's place in `known`, or -1."""
    return find(names.to_frame("name"), known.to_frame("name"), ["name"]).astype(np.int64)


def _log_mean(values: Floats) -> Floats:
    """`(series,)`, from a spread of periods. NaN where nothing is positive."""
    spread = values[:, :: max(1, values.shape[1] // 40)]
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.nansum(spread, axis=1, dtype=np.float64) / np.isfinite(spread).sum(axis=1)
        return np.where(mean > 0, np.log(mean), np.nan)


def _explained(trait: Floats, groups: Ints) -> float:
    """Adjusted R squared of a trait on groups, which does not reward a key for having many values."""
    known = np.isfinite(trait)
    trait, groups = trait[known], np.unique(groups[known], return_inverse=True)[1]
    if len(trait) < 2 or trait.var() < 1e-12:
        return 0.0
    sizes = np.bincount(groups)
    if len(sizes) == len(trait):
        return 1.0
    within = np.sum((trait - (np.bincount(groups, trait) / sizes)[groups]) ** 2) / (len(trait) - len(sizes))
    return float(1 - within / trait.var(ddof=1))
