"""Checks of the inventory, the open orders, and the order lines that came of them."""

import datetime as dt
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl
from polars import col

from engine import InputError
from engine.data.readers import Table, open_sales, open_table
from engine.data.readers.files import File
from engine.job.data import plain_name
from engine.pipeline.gate.dates import is_nightly
from engine.pipeline.gate.evidence import outlet_name
from engine.pipeline.gate.feeds import most
from engine.pipeline.gate.night import Fault, Night, chain_of
from engine.pipeline.gate.tuning import SETTINGS

SNAPSHOT_DATE = re.compile(r"((snapshot|stock|inventory|as.?of|extract|report).?)?date|as.?of")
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


def faulty_inventory(night: Night) -> Iterator[Fault]:
    if night.job.stock is None or night.job.stock.inventory is None:
        return
    outlets, counts = night.beside_before("outlets"), night.dataset.counts
    missing = col("active") - col("listed")
    strangers = counts["series_only_in_inventory"]
    # Where a shelf that is not listed is empty, the table may well be short.
    unlisted = chain_of(night.evidence.outlets).filter(
        ((col("listed") == 0) & (missing > 0) & (col("stocked") + strangers == 0))
        | (
            (missing > SETTINGS.lost_share * col("active"))
            & (missing.clip(2 * SETTINGS.fewest_series) <= 2 * strangers)
        )
    )
    was_listed = col("listed_before") / col("active_before") * col("active")
    lost = (was_listed - col("listed")).fill_nan(0)
    dropped = outlets.filter(lost >= SETTINGS.fewest_series, lost > SETTINGS.lost_share * col("active"))
    yield from night.faults(
        "inventory_incomplete",
        pl.concat([unlisted, dropped.select(unlisted.columns)]),
        lambda row: (
            f"the inventory has the stock of only {row['listed']:,.0f} of the {row['active']:,.0f} series that are "
            "selling. Check that the table is whole, and that it spells ids as the sales do."
        ),
    )
    if not night.moved_on:
        return
    emptied = (col("stocked") == 0) & (col("listed") > 0) & most("stocked_before", "active_before")
    emptied &= col("stocked_before") >= 4 * SETTINGS.fewest_series
    ratio = pl.when(emptied).then(0.0).otherwise(shifted("log_stock", "stocked", SETTINGS.shift_factor))
    yield from night.faults(
        "inventory_unit",
        outlets.with_columns(ratio=ratio).drop_nulls("ratio"),
        lambda row: f"the typical stock is {row['ratio']:,.3g} times the published night's. Check the unit of on_hand.",
    )


def inventories_seen(night: Night) -> dict[str, str]:
    """The origin at which each recent inventory was first used, by a checksum of its stock."""
    known = dict(night.published.manifest.get("gate", {}).get("inventories", {})) if night.published else {}
    if (checksum := _checksum(night)) is not None:
        known[checksum] = known.pop(checksum, str(night.dataset.timeline.origin))
    return dict(list(known.items())[-SETTINGS.inventories_remembered :])


def _checksum(night: Night) -> str | None:
    """None where so little is stocked that it may well stay the same."""
    chain = chain_of(night.evidence.outlets).row(0, named=True)
    return f"{chain['stock_checksum']:.0f}" if chain["stocked"] >= SETTINGS.fewest_series else None


def old_inventory(night: Night) -> Iterator[Fault]:
    """By its own date column, by having been used on earlier nights, or by when its file was written."""
    job, origin, limit = night.job, night.dataset.timeline.origin, dt.timedelta(SETTINGS.stale_inventory_days)
    if job.stock is None or job.stock.inventory is None or (checksum := _checksum(night)) is None:
        return
    table = open_table(job.stock.inventory, job.data, keyed=True)
    used = dt.date.fromisoformat(inventories_seen(night)[checksum])
    if (dated := _snapshot_date(table, job.data.date)) and origin - dated >= limit / 2:
        since, words = dated, f"is dated {dated}"
    elif origin - used > limit:
        since, words = used, f"has the very stock that it had on {used}"
    elif (
        is_nightly(night)
        and (written := _written(table))
        and (_written(open_sales(job.data)) or written) > written + limit
    ):
        since, words = written, f"was last written on {written}, weeks before the sales"
    else:
        return
    words = f"The inventory {words}, but the orders are for {origin}. Export today's stock."
    yield Fault("old_inventory", f"old_inventory: {since}", words)


def _snapshot_date(table: Table, sales_date: str) -> dt.date | None:
    for column in table.columns:
        if SNAPSHOT_DATE.fullmatch(plain_name(column)) or plain_name(column) == plain_name(sales_date):
            with suppress(InputError):  # The job makes no use of this column, so it may hold anything.
                return table.read({column: "date"}).select(pl.nth(0).max()).item()
    return None


def _written(table: Table) -> dt.date | None:
    """Of its last few files by name. Some packagers stamp every file with a date decades ago."""
    paths = [part.origin.path for part in table.parts[-3:] if isinstance(part.origin, File)]
    with suppress(NotImplementedError, OSError, ValueError):
        written = max(path.fs.modified(path.path) for path in paths).date()
        return written if written.year > 2000 else None
    return None


def faulty_open_orders(night: Night) -> Iterator[Fault]:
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
    awaited = (
        night.before.due.filter(col("date") > night.dataset.timeline.origin).group_by("outlet").agg(pl.sum("lines"))
    )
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


def many_suspect_lines(night: Night) -> Iterator[Fault]:
    """What is a slip in one line is a faulty feed in most of them."""
    if night.draft is None or (orders := night.draft.table("orders")) is None:
        return
    name = outlet_name(night.dataset)
    outlet = pl.selectors.by_name(name).as_expr() if name in night.dataset.keys else pl.lit("")
    reasons = orders.select(outlet.alias("outlet"), "reason").filter(col("reason").is_in(SUSPECT_LINES))
    counts = reasons.group_by("outlet", "reason").len().collect()
    chain = counts.group_by("reason").agg(pl.sum("len"))
    counts = pl.concat([counts, chain], how="diagonal").join(night.evidence.outlets, "outlet", nulls_equal=True)
    yield from night.faults(
        "suspect_lines",
        counts.filter(most("len", "active")).sort("outlet", "len"),
        lambda row: f"{row['len']:,} of {row['series']:,.0f} lines {SUSPECT_LINES[row['reason']]}.",
    )
