"""Checks of the inventory, the open orders, and the order lines that came of them."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from polars import col

from engine.pipeline.gate.evidence import outlet_name
from engine.pipeline.gate.feeds import most
from engine.pipeline.gate.night import DraftNight, Fault, chain_of
from engine.pipeline.gate.tuning import SETTINGS

SUSPECT_LINES = {
    "far_beyond_past_sales": "would order far more than they have ever sold. Check the plans and the terms",
    "implausible_stock": "have far more stock than they could sell. Check the unit of on_hand",
    "conflicting_inventory": "have inventory rows that disagree. Keep only the latest stock file",
}


def shifted(total: str, count: str, factor: float) -> pl.Expr:
    """The ratio of tonight's geometric mean to the published night's, where it is beyond `factor`. Otherwise null."""
    shift = col(total) / col(count) - col(f"{total}_before") / col(f"{count}_before")
    enough = pl.min_horizontal(count, f"{count}_before") >= 2 * SETTINGS.fewest_series
    return pl.when(enough & (shift.abs() > np.log(factor))).then(shift.exp()).alias("ratio")


def faulty_inventory(night: DraftNight) -> Iterator[Fault]:
    if night.job.stock is None or night.job.stock.inventory is None:
        return
    strangers, warehouses = night.dataset.counts["series_only_in_inventory"], night.dataset.warehouse_stock()[0]
    missing, no_other_rows = (
        col("active") - col("listed"),
        not strangers and (warehouses is None or warehouses.is_empty()),
    )
    empty = (col("listed") + col("stocked") == 0) & (missing > 0) & no_other_rows
    other_ids = (missing > SETTINGS.lost_share * col("active")) & (
        missing.clip(2 * SETTINGS.fewest_series) <= 2 * strangers
    )
    unlisted = chain_of(night.evidence.outlets).filter(empty | other_ids)

    was_listed = col("listed_before") / col("active_before") * col("active")
    lost = (was_listed - col("listed")).fill_nan(0)
    dropped = night.beside_before("outlets").filter(
        lost >= SETTINGS.fewest_series, lost > SETTINGS.lost_share * col("active")
    )
    if night.job.stock.missing_inventory == "empty":  # Such a table loses a row whenever a series sells out.
        dropped = dropped.filter(col("listed") == 0)
    yield from night.faults(
        "inventory_incomplete",
        pl.concat([unlisted, dropped.select(unlisted.columns)]),
        lambda row: (
            f"the inventory has the stock of only {row['listed']:,.0f} of the {row['active']:,.0f} series that are "
            "selling. Check that the table is whole, and that it spells ids as the sales do."
        ),
    )


def inventory_in_another_unit(night: DraftNight) -> Iterator[Fault]:
    """The typical stock has moved further than deliveries or sales can explain."""
    if not night.moved_on or night.published is None or (orders := night.published.table("orders")) is None:
        return
    emptied = (col("stocked") == 0) & (col("listed") > 0) & (col("stocked_before") >= 4 * SETTINGS.fewest_series)
    ratio = pl.when(emptied).then(0.0).otherwise(shifted("log_stock", "stocked", SETTINGS.shift_factor))
    moved = night.beside_before("outlets").with_columns(ratio=ratio).drop_nulls("ratio")
    if moved.is_empty():
        return
    position = pl.sum_horizontal("on_hand", "on_order", "order")
    supplied = _by_outlet(night, orders.filter(position > 0), supplied=position.log().mean().exp())
    sold = night.evidence.sales.filter("new").group_by("outlet").agg(sold=_typical_total("log_units", "selling").sum())
    for table in (supplied, sold):
        moved = moved.join(table, "outlet", "left", nulls_equal=True, maintain_order="left")
    too_much = _typical_total("log_stock", "stocked") > SETTINGS.shift_factor * col("supplied") * col("stocked")
    too_little = col("sold") < SETTINGS.majority * _typical_total("log_stock_before", "stocked_before")
    yield from night.faults(
        "inventory_unit",
        moved.filter(pl.when(col("ratio") > 1).then(too_much).otherwise(too_little)),
        lambda row: f"the typical stock is {row['ratio']:,.3g} times the published night's. Check the unit of on_hand.",
    )


def _typical_total(logs: str, count: str) -> pl.Expr:
    """As if every series had the geometric mean."""
    return ((col(logs) / col(count)).exp() * col(count)).fill_nan(0)


def _by_outlet(night: DraftNight, orders: pl.LazyFrame, **figures: pl.Expr) -> pl.DataFrame:
    """Figures of some order lines, for the chain and, if it is a key, for each outlet."""
    name = outlet_name(night.dataset)
    groups = [pl.lit(None, pl.String), *([pl.selectors.by_name(name).as_expr()] if name in night.dataset.keys else [])]
    return pl.concat(orders.group_by(outlet=group).agg(**figures) for group in groups).collect()


def faulty_open_orders(night: DraftNight) -> Iterator[Fault]:
    if night.job.stock is None or night.job.stock.open_orders is None:
        return
    doubled = col("doubled_lines") >= (SETTINGS.repeated_share * col("open_lines")).clip(2 * SETTINGS.fewest_series)
    yield from night.faults(
        "sent_twice",
        night.evidence.outlets.filter(doubled),
        lambda row: (
            f"{row['doubled_lines']:,.0f} of {row['open_lines']:,.0f} open orders have a twin with the same series, "
            "date and quantity. They were added up. Remove the copies."
        ),
    )
    if night.before is None:
        return
    outlets = night.beside_before("outlets")
    # One store's next delivery may well have come a little early.
    timeline = night.dataset.timeline
    later = col("date") > pl.when(col("outlet").is_null()).then(timeline.origin).otherwise(timeline.future[0])
    awaited = night.before.due.filter(later).group_by("outlet").agg(pl.sum("lines"))
    gone = (col("lines") >= 2 * SETTINGS.fewest_series) & (col("open_lines") < SETTINGS.lost_share * col("lines"))
    yield from night.faults(
        "open_orders_missing",
        outlets.join(awaited, "outlet", nulls_equal=True, maintain_order="left").filter(gone),
        lambda row: (
            f"{row['lines']:,} open orders of the published night are not due yet, but tonight has only "
            f"{row['open_lines']:,.0f}. Check that the table is whole, and that it spells ids as the sales do."
        ),
    )
    yield from night.faults(
        "open_orders_unit",
        outlets.with_columns(shifted("log_open", "open_lines", SETTINGS.order_factor))
        .filter(night.moved_on)
        .drop_nulls("ratio"),
        lambda row: f"the typical open order is {row['ratio']:,.3g} times the published night's. Check its unit.",
    )


def many_suspect_lines(night: DraftNight) -> Iterator[Fault]:
    """What is a slip in one line is a faulty feed in most of them."""
    if night.draft is None or (orders := night.draft.table("orders")) is None:
        return
    lines = orders.filter(col("reason").is_in(list(SUSPECT_LINES)))
    counts = _by_outlet(night, lines, lines=pl.len(), reason=col("reason").mode().min())
    yield from night.faults(
        "suspect_lines",
        night.evidence.outlets.join(counts, "outlet", nulls_equal=True, maintain_order="left").filter(
            most("lines", "active")
        ),
        lambda row: f"{row['lines']:,} of {row['series']:,.0f} lines {SUSPECT_LINES[row['reason']]}.",
    )
