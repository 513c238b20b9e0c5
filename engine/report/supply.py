"""What an explanation says of warehouses, purchase orders and the plan."""

from collections.abc import Mapping

import polars as pl

from engine.report.selection import Selection
from engine.report.words import about, count_of, day, exactly
from engine.results import Result


def select_warehouse(result: Result, node: Mapping[str, str]) -> tuple[Selection, pl.LazyFrame] | None:
    """If the node names a warehouse: the leaves that it supplies, itself or through others, and its own keys."""
    network, orders = result.manifest["settings"].get("network"), result.table("warehouse_orders")
    if orders is None or (location := network["location"]) not in node:
        return None
    keys, place = _columns(result.keys), pl.selectors.by_name(location).as_expr()
    if orders.filter(place == str(node[location])).head(1).collect().is_empty():
        return None
    chosen = result.leaves({name: value for name, value in node.items() if name != location})
    named = chosen.select(keys).with_columns(pl.lit(str(node[location])).alias(location)).unique()
    own = orders.select(keys).join(named, on=keys, how="semi").collect()
    sources = [pl.col("source") if key == location else column for key, column in zip(result.keys, keys, strict=True)]
    above, leaves = own, list[pl.LazyFrame]()
    while above.height or not leaves:
        leaves.append(result.orders.join(above.lazy(), left_on=sources, right_on=keys, how="semi").select(keys))
        above = orders.join(above.lazy(), left_on=sources, right_on=keys, how="semi").select(keys).collect()
    supplied = chosen.join(pl.concat(leaves), on=keys, how="semi")
    return Selection(supplied, supplied.select(pl.len()).collect().item(), None), own.lazy()


def supply_notes(result: Result, prefix: str, keys: pl.LazyFrame) -> list[str]:
    """Of the lines with these keys. `prefix` is "warehouse_" for warehouses."""

    def rows(name: str) -> pl.LazyFrame | None:
        table = result.table(name)
        return None if table is None else table.join(keys, on=_columns(result.keys), how="semi")

    notes = []
    if (orders := rows(f"{prefix}orders")) is not None and result.manifest["settings"].get("network"):
        sources = orders.select(pl.col("source").unique().sort().fill_null("the supplier")).collect().to_series()
        notes.append(f"It comes from {', '.join(sources.head(5))}{' and others' * (len(sources) > 5)}.")
    if (bought := rows("purchase_orders")) is not None:
        pos = bought.group_by("po").agg(pl.sum("order", "cost"), pl.first("arrival_date")).sort("po").collect()
        for po in pos.to_dicts() if pos.height <= 3 else ():
            notes.append(
                f"{exactly(po['order'])} units are on purchase order {po['po']}, due on {day(po['arrival_date'])}."
            )
        notes += [f"It is bought on {pos.height:,} purchase orders."] if pos.height > 3 else []
    if (plan := rows(f"{prefix}plan")) is not None:
        figures = pl.col("demand", "order", "lost", "waste", "stock", "cost").cast(pl.Float64).sum()
        dates = plan.group_by("date").agg(figures).sort("date").collect(engine="streaming")
        if dates.height:
            total = {name: about(units) for name, units in dates.drop("date").sum().row(0, named=True).items()}
            span, price = (
                count_of(dates.height - 1, result.timeline.noun),
                f" for {total['cost']}" * (total["cost"] != "0"),
            )
            notes.append(
                f"Over the plan's {span}, {'its customers will order' if prefix else 'demand is'} {total['demand']} "
                f"units. It expects to order {total['order']}{price}, lose {total['lost']} and waste {total['waste']}, "
                f"and to end with {about(dates['stock'][-1])}."
            )
    return notes


def supply_lines(result: Result) -> list[str]:
    """For the end of a run."""
    lines, stock = [], result.manifest["settings"]["stock"]
    if (orders := result.table("warehouse_orders")) is not None:
        count, units = orders.select(lines=(pl.col("order") > 0).sum(), units=pl.sum("order")).collect().row(0)
        lines.append(f"Warehouse orders: {units:,.0f} units on {count_of(count, 'line')}.")
    if (bought := result.table("purchase_orders")) is not None:
        count, cost = bought.select(pl.col("po").n_unique(), pl.sum("cost")).collect().row(0)
        lines.append(f"Purchase orders: {count:,}" + (f", for {cost:,.0f}." if cost else "."))
    waiting = result.orders.select((pl.col("reason") == "not_an_order_day").sum()).collect().item()
    if waiting or stock["order_days"]:
        lines.append(
            f"order_days means the weekday of the last sales, which tonight is {result.timeline.origin:%A}. "
            f"For orders placed on the morning after, name the day before. "
            f"{count_of(waiting, 'line')} had no order day."
        )
    return lines


def _columns(names: list[str]) -> list[pl.Expr]:
    return [pl.selectors.by_name(name).as_expr() for name in names]
