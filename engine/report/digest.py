"""The few figures of every node that the report ranks by."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from engine.results import Result

_FIGURES = ("_total", "_value", "_lost_demand")
_ORDER_FIGURES = (
    *("order", "held_back", "reason", "arrival_date", "on_hand", "on_order"),
    *("expected_demand", "stockout_chance", "stockout_date", "expected_shortage"),
)


@dataclass(frozen=True)
class Digest:
    """`row` is a node's place in `Result.nodes`. Id columns go by aliases, since users' names may clash with any."""

    aliases: dict[str, str]
    keys: list[str]
    """As aliases."""
    aggregates: pl.DataFrame
    leaves: pl.DataFrame
    """With `price`. Where there are orders, with their figures and each one's `_line` in `Result.orders`."""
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


def shared_value(alias: str) -> pl.Expr:
    """Of a group of leaves: the value of this id that all of them have, or null."""
    return pl.when(pl.col(alias).to_physical().min() == pl.col(alias).to_physical().max()).then(pl.col(alias).first())


def read_digest(result: Result, order_figures: Sequence[str] = _ORDER_FIGURES) -> Digest:
    """`order_figures` are the columns of the orders to take, as far as the run has them."""
    aliases = {column: f"id{place}" for place, column in enumerate(result.ids)}
    keys, priced = [aliases[key] for key in result.keys], result.manifest["settings"]["data"]["price"] is not None
    labels = pl.col("level", *aliases.values(), "_exception").cast(pl.Categorical)
    nodes = result.nodes.rename(aliases).select(labels, *_FIGURES).collect(engine="streaming").with_row_index("row")
    is_leaf = pl.col("level") == result.leaf_level
    average = pl.when(pl.col("_total") > 0).then(pl.col("_value") / pl.col("_total")).otherwise(0)
    leaves = nodes.filter(is_leaf).with_columns(price=average if priced else pl.lit(1.0))
    if (orders := read_lines(result, "orders", order_figures)) is not None:
        if leaves[keys].equals(orders[keys]):  # As they are unless the lines were regrouped by product.
            leaves = leaves.hstack(orders.drop(keys).with_row_index("_line"))
        else:
            # Joining the keys alone takes half the memory.
            numbered = orders[keys].with_row_index("_line")
            lines = leaves[keys].join(numbered, keys, "left", maintain_order="left")["_line"]
            leaves = leaves.hstack([lines, *(orders.drop_in_place(name)[lines] for name in orders.drop(keys).columns)])
    return Digest(aliases, keys, nodes.filter(~is_leaf), leaves, "value" if priced else "units")


def read_lines(result: Result, name: str, figures: Sequence[str]) -> pl.DataFrame | None:
    """A table of the run that is labelled by the keys: those, by their aliases, and such `figures` as it has."""
    if (table := result.table(name)) is None:
        return None
    table = table.rename({key: f"id{place}" for place, key in enumerate(result.keys)})
    wanted = pl.selectors.by_name(*(f"id{place}" for place in range(len(result.keys))), *figures, require_all=False)
    return table.select(wanted).cast({pl.String: pl.Categorical}).collect(engine="streaming")
