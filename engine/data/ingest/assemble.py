"""The second pass: one shard's rows become dense arrays."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.data.ingest import stock_tables
from engine.data.ingest.copying import NO_ROW
from engine.data.ingest.corrections import corrected_cells
from engine.data.ingest.dataset import ShardArrays, ShardFrames, StoredShard
from engine.data.ingest.drivers import DriverType
from engine.data.ingest.findings import Findings
from engine.data.ingest.folding import Walk, sum_sales
from engine.data.ingest.ids import matches
from engine.data.ingest.known_ahead import KnownAhead
from engine.data.ingest.lifecycle import apply_lifecycle
from engine.data.ingest.outlets import OutletTotals, settle
from engine.data.ingest.overlaps import NO_OVERLAPS, find_overlaps, summed
from engine.data.ingest.packing import Packed
from engine.data.ingest.periods import Periods
from engine.data.ingest.pieces import files_of, read_rows
from engine.data.ingest.planner_tables import PlannerTable, named_rows
from engine.data.ingest.promotions import ShardPlan
from engine.data.ingest.rows import FILE
from engine.data.ingest.series import ShardTable, describe_series, find_series
from engine.data.ingest.spellings import count_changed_ids, respelled
from engine.data.ingest.split import SplitTable
from engine.data.ingest.stock_scope import compare_inventory, refuse_selling_warehouses
from engine.job.data import Data
from engine.job.stock import Where
from engine.panel.arrays import Flags, Floats, Ints
from engine.runtime import Store


@dataclass(frozen=True)
class Recipe:
    """What all shards share."""

    data: Data
    tables: list[SplitTable]
    plans: list[PlannerTable]
    corrections: list[PlannerTable]
    periods: Periods
    drivers: Mapping[str, DriverType]
    outlet: str | None
    wheres: Mapping[str, Where]
    """Of the stock rules and limits."""
    warehouses: Where
    """The key that names a place, with the warehouses among its values. Empty without a network."""
    named: dict[tuple[str, str], set[str]]
    """From `named_ids`."""
    buckets: list[range]
    """Of each shard."""
    cache: Store
    scratch: Store


@dataclass(frozen=True)
class Assembled:
    stored: list[StoredShard]
    series: int
    findings: Findings
    tallies: Counter[str]
    """Sums for the accounts and the notes."""
    totals: OutletTotals
    joined: set[str]
    """The tables that some series has rows in."""
    matched: set[str]
    """The `wheres` that some series meets, and the `named` ids that some series has."""
    overlaps: pl.DataFrame
    named: Flags
    """For each row of the plans, then of the corrections: it names some series."""


def assemble(shard: int, recipe: Recipe) -> Assembled:
    data, periods, findings = recipe.data, recipe.periods, Findings()
    tables = [_read(table, shard, recipe) for table in recipe.tables]
    tables[1:] = [respelled(table, tables[0], findings) for table in tables[1:]]
    count_changed_ids(tables[0], periods.as_of, findings)
    special = {table.layout.role: table for table in tables}
    refuse_selling_warehouses(special["sales"], recipe.warehouses)
    keys, start = find_series(tables, data.keys, periods, recipe.warehouses)
    ids = describe_series(keys, tables, data, periods, findings)
    closed = remaining = None
    if "lifecycle" in special:
        start, closed, end = apply_lifecycle(special["lifecycle"], keys, start, periods)
        remaining = end - periods.timeline.history

    sales, read = _sales(special["sales"], keys, data.target, periods, findings)
    outlet = ids.get_column(recipe.outlet) if recipe.outlet else pl.repeat("", keys.height, eager=True)
    inferred = slice(None if recipe.drivers.keys() & special["sales"].layout.values.keys() else 0)
    no_row = sales[inferred] == NO_ROW
    totals, settled = settle(sales, start, closed, outlet, 0.0 if data.missing_rows == "zero" else np.nan)
    _count_settled(settled, keys, start, recipe, findings)

    tallies = Counter({name: float(values.sum()) for name, values in (read | settled).items()})
    no_row &= ~np.isnan(sales[inferred])
    plans = [ShardPlan(plan, ids, data, periods) for plan in recipe.plans]
    known = KnownAhead(tables, plans, ids, sales, no_row, start, closed, data, periods, findings, tallies)
    prices, links = known.price(data.price) if data.price else None, [table.links(ids) for table in recipe.corrections]
    corrections = corrected_cells(recipe.corrections, links, start, closed, periods)
    if corrections is not None:
        findings.add_series("periods_corrected", np.count_nonzero(~np.isnan(corrections), axis=1), keys)
    arrays = ShardArrays(
        start=start,
        sales=Packed.of(sales),
        closed=_packed(closed),
        price=_packed(prices.price if prices else None),
        in_stock=Packed.of(known.in_stock(data.in_stock)) if data.in_stock else None,
        drivers={name: Packed.of(known.driver(name, type_)) for name, type_ in recipe.drivers.items()},
        regular_price=_packed(prices.regular if prices else None),
        uplift=_packed(known.uplift()),
        corrections=_packed(corrections),
    )
    inventory = orders = None
    if "inventory" in special:
        compare_inventory(special["inventory"], tables, keys, findings, tallies)
        inventory = stock_tables.inventory(special["inventory"], data.keys, findings)
    if "open_orders" in special:
        orders = stock_tables.open_orders(special["open_orders"], data.keys, periods, findings)
    put, stock = recipe.scratch.put, [inventory, orders]
    own, of_warehouses = (stock_tables.rows_of(stock, recipe.warehouses, wanted) for wanted in (False, True))
    mistyped = prices.mistyped_table(keys) if prices else None
    frames = ShardFrames(ids[list(dict.fromkeys([*data.keys, *data.attributes]))], own[0], own[1], mistyped, remaining)
    warehouses = put(f"panel/{shard}/warehouses", of_warehouses) if recipe.warehouses else None
    stored = StoredShard(put(f"panel/{shard}/frames", frames), put(f"panel/{shard}/arrays", arrays), warehouses)

    joined = {table.layout.name for table in tables[1:] if (table.group_of(ids) >= 0).any()}
    matched = {name for name, where in recipe.wheres.items() if matches(ids, where).any()}
    matched |= {f"{column}={name}" for _, column in recipe.named for name in ids.get_column(column).unique()}
    repeating = {"sales": tallies["duplicates"] > 0, "open_orders": True}
    overlaps = [_overlaps(table, shard, recipe) for table in recipe.tables if repeating.get(table.layout.role)]
    named = named_rows([*recipe.plans, *recipe.corrections], [*(plan.links for plan in plans), *links])
    return Assembled([stored], keys.height, findings, tallies, totals, joined, matched, summed(overlaps), named)


def _packed(array: Floats | None) -> Packed | None:
    return None if array is None else Packed.of(array)


def _read(table: SplitTable, shard: int, recipe: Recipe) -> ShardTable:
    rows = read_rows(recipe.cache, table.pieces, recipe.buckets[shard], table.layout)
    return ShardTable(table.layout, rows, counted=not (table.shared and shard))


def _overlaps(table: SplitTable, shard: int, recipe: Recipe) -> pl.DataFrame:
    """Only a table that may have some is read again, with the file of each row."""
    layout, files = table.layout, files_of(table.pieces)
    if len(files) < 2:
        return NO_OVERLAPS
    rows = read_rows(recipe.cache, table.pieces, recipe.buckets[shard], layout, files)
    if layout.date:
        day, units = rows.day, np.where(rows.day <= recipe.periods.as_of, rows.numbers[recipe.data.target], np.nan)
    else:
        due, quantity = (rows.numbers[name] for name in layout.values)
        day, units = np.nan_to_num(due).astype(np.int32), np.where(np.isnan(due), np.nan, quantity)
    return find_overlaps(layout.role, ShardTable(layout, rows, True).walk, day, units, rows.numbers[FILE], files)


def _sales(
    table: ShardTable, keys: pl.DataFrame, target: str, periods: Periods, findings: Findings
) -> tuple[Floats, dict[str, Floats]]:
    """`(series, history)` sums. The tallies also cover the rows of series that begin after the horizon."""
    # Summed straight into the order of the series. Those that are not among them share a spare last row.
    series = np.full(table.groups.count + 1, keys.height, np.int32)
    series[table.group_of(keys)] = np.arange(keys.height)
    walk = Walk.of(table.rows, series[table.groups.of_label], keys.height + 1, unique=False)
    sales, tallies = sum_sales(walk, table.rows.numbers[target], periods)
    findings.add("rows_after_as_of", tallies["rows_after"].sum())
    findings.add_series("duplicate_rows_summed", tallies["duplicates"][:-1], keys)
    findings.add_series("return_rows", tallies["returns"][:-1], keys)
    findings.add_series("credits_netted", tallies["credits"][:-1], keys)
    findings.add_series("empty_targets", tallies["empty"][:-1], keys)
    return sales[:-1], tallies


def _count_settled(
    settled: dict[str, Floats], keys: pl.DataFrame, start: Ints, recipe: Recipe, findings: Findings
) -> None:
    gaps = "missing_rows_taken_as_zero" if recipe.data.missing_rows == "zero" else "missing_rows_unobserved"
    findings.add_series(gaps, settled["gaps"], keys)
    findings.add_series("sales_outside_lifecycle", settled["selling_outside"], keys)
    findings.add_series("new_series", start >= recipe.periods.timeline.history, keys)
