"""A night's orders and purchase orders with the planners' amendments."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from engine.report.planning.folder import has_log, open_log, root_of, url_of
from engine.results import Result

if TYPE_CHECKING:
    from engine.report.planning.log import DecisionLog

AMENDED = ("order", "held_back", "reason", "cases", "cost", "stockout_chance", "expected_cost")
"""The columns that an amendment changes, in a table that has them."""
REASONS = {"amend": "amended_by_planner", "hold": "held_by_planner", "release": "released_by_planner"}
_FIGURES = {
    "_version": pl.Int32,
    "_change": pl.Categorical,
    "_reason": pl.String,
    **dict.fromkeys(["_order", "_pack_size", "_unit_cost"], pl.Float64),
}


def amendments_of(log: "DecisionLog", result: Result, keys: Sequence[str]) -> pl.DataFrame:
    """A row for each line that was ever changed. `keys` are the names to give the run's keys."""
    rows = [
        (
            *map(entry.node.get, result.keys),
            entry.version,
            str(entry) if entry.details else None,
            *map((entry.details or {}).get, ("reason", "order", "pack_size", "unit_cost")),
        )
        for entry in log.latest(topic="order", origin=result.timeline.origin).values()
        if set(entry.node) == set(result.keys)
    ]
    return pl.DataFrame(rows, dict.fromkeys(keys, pl.String) | _FIGURES, orient="row")


def amended(table: pl.LazyFrame, amendments: pl.DataFrame) -> pl.LazyFrame:
    """In its own order, and with the `_published` order, the `_version` of each line and any `_change` in words."""
    schema, keys = table.collect_schema(), [name for name in amendments.columns if name not in _FIGURES]
    order, before = pl.col("_order"), pl.col("order")
    changes = {
        "order": order,
        "held_back": pl.when(pl.col("_reason") == REASONS["hold"]).then(before + pl.col("held_back")).otherwise(0),
        "reason": pl.col("_reason"),
        "cases": order / pl.col("_pack_size").fill_null(1),
        "cost": order * pl.col("_unit_cost"),
        "stockout_chance": pl.lit(None),
        "expected_cost": pl.lit(None),
    }
    columns = {
        name: pl.when(order.is_null()).then(name).otherwise(value.cast(schema[name]))
        for name, value in changes.items()
        if name in schema and name not in keys
    }
    typed = amendments.lazy().cast({key: schema[key] for key in keys})
    joined = table.join(typed, on=keys, how="left", maintain_order="left")
    return joined.with_columns(pl.col("_version").fill_null(0), _published=before, **columns).drop(list(_FIGURES)[2:])


def amended_table(result: Result, name: str) -> pl.LazyFrame:
    """A table of orders or a plan, with its own columns. Orders and purchase orders carry the amendments."""
    table, root, url = result.supply_table(name), root_of(result), url_of(result)
    if not name.endswith("orders") or not has_log(root, url):
        return table
    log = open_log(root, url)
    lines = with_new_purchases(table, log, result, result.keys) if name == "purchase_orders" else table
    return amended(lines, amendments_of(log, result, result.keys)).select(table.collect_schema().names())


def with_new_purchases(
    purchases: pl.LazyFrame, log: "DecisionLog", result: Result, keys: Sequence[str]
) -> pl.LazyFrame:
    """With an empty line for each amendment of a line that the run did not buy. `keys` are as the table names them."""
    standing = log.standing(topic="order", origin=result.timeline.origin)
    rows = [entry.details["purchase"] for entry in standing if entry.details and entry.details.get("purchase")]
    if not rows:
        return purchases
    new = pl.DataFrame(rows).rename(dict(zip(result.keys, keys, strict=True)))
    new = new.with_columns(pl.col("arrival_date").str.to_date(), order=0.0)
    typed = new.select(pl.col(name).cast(kind) for name, kind in purchases.collect_schema().items() if name in new)
    return pl.concat([purchases, typed.lazy().join(purchases, on=keys, how="anti")], how="diagonal")
