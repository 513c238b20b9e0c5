"""The few figures of every node that the report ranks by."""

from dataclasses import dataclass

import polars as pl

from engine.results import Result

_FIGURES = ("_total", "_value", "_lost_demand", "_exception")
_ORDER_FIGURES = ("order", "held_back", "reason", "arrival_date", "on_hand", "on_order")
_COVER_FIGURES = ("expected_demand", "stockout_chance")


@dataclass(frozen=True)
class Digest:
    """`row` is a node's place in `Result.nodes`. Id columns go by aliases, since users' names may clash with any."""

    aliases: dict[str, str]
    keys: list[str]
    """As aliases."""
    aggregates: pl.DataFrame
    leaves: pl.DataFrame
    """With `price`, and the orders' figures where there are orders."""
    money: str
    """What `_value` counts: "value", or "units" where the job has no price."""

    @property
    def has_orders(self) -> bool:
        return "order" in self.leaves.columns

    @property
    def name(self) -> pl.Expr:
        """Of a leaf."""
        return pl.concat_str(self.keys, separator=" · ").alias("name")

    def largest(self, rows: pl.DataFrame, count: int, by: str = "_value") -> pl.DataFrame:
        """Ties go by id, so that the page does not depend on the shards."""
        least = rows[by].top_k(count).min()
        ids = [pl.col(alias).cast(pl.String) for alias in self.aliases.values()]
        return rows.filter(pl.col(by) >= (least or 0)).sort(-pl.col(by), *ids).head(count)


def read_digest(result: Result) -> Digest:
    aliases = {column: f"id{place}" for place, column in enumerate(result.ids)}
    keys, priced = [aliases[key] for key in result.keys], result.manifest["settings"]["data"]["price"] is not None
    labels = pl.col("level", *aliases.values()).cast(pl.Categorical)
    nodes = result.nodes.rename(aliases).select(labels, *_FIGURES).collect(engine="streaming").with_row_index("row")
    is_leaf = pl.col("level") == result.leaf_level
    average = pl.when(pl.col("_total") > 0).then(pl.col("_value") / pl.col("_total")).otherwise(0)
    leaves = nodes.filter(is_leaf).with_columns(price=average if priced else pl.lit(1.0))
    if (orders := result.table("orders")) is not None:
        orders = orders.rename({key: aliases[key] for key in result.keys})
        orders = orders.select(pl.col(keys).cast(pl.Categorical), *_ORDER_FIGURES, *_COVER_FIGURES)
        leaves = leaves.join(orders.collect(engine="streaming"), on=keys, how="left")
    return Digest(aliases, keys, nodes.filter(~is_leaf), leaves, "value" if priced else "units")
