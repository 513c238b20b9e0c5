"""The pairs of products between which a cross effect is looked for."""

from collections.abc import Mapping

import polars as pl

from engine import InputError
from engine.data.readers import open_table
from engine.forecasting.pricing.baskets import bought_together
from engine.job.data import Data
from engine.job.pricing import Pricing
from engine.job.section import Source

MAX_LISTED = 100
"""Rivals of one product in `pricing.pairs`."""
MAX_LINES = 20_000_000
"""Till lines that are read. The first so many are enough to tell what goes together."""


def candidate_pairs(products: pl.DataFrame, column: str, settings: Pricing, data: Data | None) -> pl.DataFrame:
    """`product` and `rival`, sorted. `column` is what the user's tables call the product.

    `products` has `product`, `category`, `revenue`, and `moves`: whether its price ever moved.
    """
    movers = products.filter("moves").sort("revenue", "product", descending=[True, False])
    leaders = movers.group_by("category", maintain_order=True).head(settings.max_rivals)
    found = [products.join(leaders.select("category", rival="product"), on="category")]
    if settings.pairs is not None:
        found.append(_listed(settings.pairs, column, products["product"], data))
    if settings.baskets is not None:
        lines = _read(settings.baskets, {"basket": settings.basket, "product": column}, data)
        _check_known(lines, "baskets", column, products["product"])
        found.append(bought_together(lines, settings.max_rivals))
    pairs = pl.concat(frame.select("product", "rival") for frame in found).unique()
    pairs = pairs.join(products, on="product", how="semi").join(movers, left_on="rival", right_on="product", how="semi")
    return pairs.filter(pl.col("product") != pl.col("rival")).sort("product", "rival")


def _listed(source: Source, column: str, known: pl.Series, data: Data | None) -> pl.DataFrame:
    pairs = _read(source, {"product": column, "rival": "rival"}, data).drop_nulls().unique()
    _check_known(pairs, "pairs", column, known)
    crowded = pairs.filter(pl.len().over("product") > MAX_LISTED)["product"]
    if len(crowded):
        raise InputError(
            f'pricing.pairs lists more than {MAX_LISTED} rivals for "{crowded.sort()[0]}". Keep the closest ones.'
        )
    return pairs


def _check_known(table: pl.DataFrame, setting: str, column: str, known: pl.Series) -> None:
    if table.height and not table["product"].is_in(known.implode()).any():
        raise InputError(
            f'pricing.{setting}: no "{column}" in it, such as "{table["product"][0]}", is a product in the sales, '
            f'such as "{known[0]}". Write the ids as the sales do.'
        )


def _read(source: Source, columns: Mapping[str, str], data: Data | None) -> pl.DataFrame:
    """Text columns of a table, renamed: `columns` maps our name to the user's."""
    table = open_table(source, data or Data.model_validate({"sales": source, "date": "date", "target": "units"}))
    frames, rows = [pl.DataFrame(schema=dict.fromkeys(columns, pl.String))], 0
    for batch in (batch for part in table.parts for batch in part.batches(dict.fromkeys(columns.values(), "id"))):
        frames.append(pl.DataFrame({ours: batch[theirs].cast(pl.String) for ours, theirs in columns.items()}))
        if (rows := rows + batch.height) >= MAX_LINES:
            break
    return pl.concat(frames)
