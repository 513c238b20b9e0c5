"""Ingestion in order: split the files, fix the timeline, assemble the shards, and reduce what crosses them."""

import datetime as dt
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.accounts import accounts
from engine.data.ingest.assemble import Assembled, Recipe, assemble
from engine.data.ingest.census import Census, Sketch
from engine.data.ingest.corrections import read_corrections
from engine.data.ingest.dataset import Dataset
from engine.data.ingest.drivers import driver_types, prices_planned, require_future
from engine.data.ingest.findings import Findings
from engine.data.ingest.gaps import find_gaps
from engine.data.ingest.layout import open_listed, open_tables
from engine.data.ingest.outlets import outlet_column
from engine.data.ingest.overlaps import summed
from engine.data.ingest.periods import Periods, date_of, find_periods
from engine.data.ingest.pieces import BUCKETS, divide
from engine.data.ingest.planner_tables import count_unnamed
from engine.data.ingest.promotions import is_plan, read_plan
from engine.data.ingest.repairs import Repairs, explain
from engine.data.ingest.split import SplitTable, split
from engine.data.ingest.stock_scope import (
    mismatched_inventory,
    named_ids,
    selections,
    unmatched_ids,
    unmatched_selections,
)
from engine.data.ingest.stock_sources import read_sources, warehouses_of
from engine.data.readers import Table
from engine.job import Job
from engine.panel.arrays import Ints
from engine.runtime import Workspace, usable_cores

VALUES_PER_SERIES = 800
"""With more periods, drivers or rows than this, a shard has fewer series than `run.shard_size`."""
LAYER_SHARE = 1 / 3
"""The memory of a price or a driver, beside that of the sales and all that is worked out from them."""
FEWEST_TO_SHARE = 2000
"""Series that are worth a shard for each core."""
NOTED = (
    *("unknown_attributes", "sales_rows_without_id", "sales_outside_lifecycle", "incomplete_open_orders"),
    *("files_skipped", "identical_files_set_aside", "rows_in_several_files", "code_pages_chosen"),
    *("ids_respelled", "ids_changed_in_sales", "conflicting_inventory_rows", "invalid_inventory_terms"),
)


def ingest(job: Job, work: Workspace, as_of: dt.date | None, horizon: int, *, with_drivers: bool = True) -> Dataset:
    """`as_of` is the last date whose sales may be seen: by default, the last that has any."""
    with work.stage("open"):
        opened = open_tables(job)
    # Without its frames, which would be sent to every worker a second time.
    data = job.data.model_copy(update={"sales": "", "tables": [], "lifecycle": None, "corrections": []})
    tables = split(opened, data, work)
    sales = tables[0]
    periods = find_periods(
        sales.census, sales.layout.name, data, as_of, horizon, partial(_locate, opened[0][1], data.date)
    )
    kinds = {name: kind for table in tables for name, kind in table.layout.values.items() if name in data.drivers}
    plans = [read_plan(table, data, kinds) for table in open_listed(job.data, "tables") if is_plan(table, data)]
    corrections = [read_corrections(table, data) for table in open_listed(job.data, "corrections")]
    drivers = driver_types(tables, plans, data) if with_drivers else {}
    require_future(tables, plans, drivers, periods)

    buckets = work.once("assemble", _shard_buckets, job, tables, periods)
    sources = read_sources(job)
    warehouses = {job.network.location: warehouses_of(sources)} if job.network else {}
    outlet, wheres = outlet_column(tables, data), selections(job.stock, warehouses)
    recipe = Recipe(
        data,
        tables,
        plans,
        corrections,
        periods,
        drivers,
        outlet,
        wheres,
        warehouses,
        named_ids(job, sources),
        buckets,
        work.cache,
        work.scratch,
    )
    whole, shards = None, []
    for shard, part in enumerate(work.map("assemble", assemble, range(len(buckets)), recipe)):
        whole = part if whole is None else _merged(whole, part)
        shards += [shard] if part.series else []
    assert whole is not None
    _refuse_negated_sales(whole, recipe)
    with work.stage("repair"):
        return _repaired(whole, shards, recipe)


def _locate(sales: Table, column: str, day: int) -> str:
    """The first row with this date. Only an error needs it, so it is found by reading again."""
    for part in sales.parts:
        rows_before = 0
        for batch in part.batches({column: "date"}):
            for row in (batch.get_column(column) == date_of(day)).arg_true().head(1):
                return part.describe_row(rows_before + row)
            rows_before += batch.height
    return sales.name


def _shard_buckets(job: Job, tables: Sequence[SplitTable], periods: Periods) -> list[range]:
    keys = tuple(job.data.keys)
    series = Sketch.union([table.census.sketches[keys] for table in tables if keys in table.census.sketches]).size
    layers = len(
        {name for t in tables if t.layout.on and t.layout.role in ("sales", "side") for name in t.layout.values}
    )
    rows = sum(table.census.rows for table in tables if not table.shared)
    values = max(series * VALUES_PER_SERIES, series * periods.timeline.periods * (1 + LAYER_SHARE * (layers - 1)), rows)
    count = math.ceil(values / (job.run.shard_size * VALUES_PER_SERIES))
    cores = job.run.workers or usable_cores()
    if count > max(32, 4 * cores):
        # A power of two lines shards up with the pieces' blocks, so that none is read twice.
        count = 2 ** math.ceil(math.log2(count / 1.2))
    elif series >= FEWEST_TO_SHARE:
        count = math.ceil(count / cores) * cores
    return divide(min(count, BUCKETS))


def _merged(one: Assembled, other: Assembled) -> Assembled:
    findings, tallies = Findings(), Counter[str]()
    for part in (one, other):
        findings.update(part.findings)
        tallies.update(part.tallies)
    totals, joined, matched = one.totals.merged(other.totals), one.joined | other.joined, one.matched | other.matched
    stored, overlaps = one.stored + other.stored, summed([one.overlaps, other.overlaps])
    series, named = one.series + other.series, one.named | other.named
    return Assembled(stored, series, findings, tallies, totals, joined, matched, overlaps, named)


def _refuse_negated_sales(whole: Assembled, recipe: Recipe) -> None:
    """A ledger books a sale as stock going out. Rows count as well as units, so that one huge return stops nothing."""
    returns, totals = whole.findings.counts["return_rows"], whole.totals
    if whole.tallies["clipped"] > totals.units.sum() and returns > totals.selling.sum():
        raise InputError(
            f'{recipe.tables[0].layout.name}: "{recipe.data.target}" is negative in {returns:,} of the rows, so more '
            "was returned than sold. Export sales as positive numbers, and only returns as negative ones."
        )


def _repaired(whole: Assembled, shards: list[int], recipe: Recipe) -> Dataset:
    data, timeline, findings = recipe.data, recipe.periods.timeline, whole.findings
    totals = replace(whole.totals, outlets=whole.totals.outlets.alias(recipe.outlet or ""))
    gaps = find_gaps(totals, recipe.periods)
    for table in recipe.tables:
        name = "sales_rows_without_id" if table.layout.role == "sales" else "table_rows_without_id"
        findings.add(name, table.census.rows_without_id, [table.layout.name])
        for kind, count in table.census.skipped.items():
            name, _, detail = kind.partition(" ")
            findings.add(name, count, [f"{table.layout.name} {detail}".strip()])
        for name, files in table.left_out.items():
            findings.add(name, len(files), files)
    pairs = whole.overlaps.select(pl.format("{} and {}", "other_file", "file")).to_series().unique()
    findings.add("rows_in_several_files", whole.overlaps["rows"].sum(), pairs.to_list())
    count_unnamed([*recipe.plans, *recipe.corrections], whole.named, findings)
    notes = _notes(whole, recipe) + explain(gaps, totals.outlets, timeline, findings)

    set_aside = gaps.chain | gaps.own
    observed = (totals.live if data.missing_rows == "zero" else totals.reported)[~set_aside].sum()
    return Dataset(
        timeline=timeline,
        as_of=date_of(recipe.periods.as_of),
        keys=tuple(data.keys),
        shards=shards,
        stored=whole.stored,
        series=whole.series,
        zero_share=float(1 - totals.selling[~set_aside].sum() / max(observed, 1)),
        findings=findings,
        accounting=accounts(recipe.tables, whole.tallies, totals, set_aside),
        notes=notes,
        drivers=recipe.drivers,
        prices_planned=prices_planned(recipe.tables, recipe.plans, data, recipe.periods),
        outlet=recipe.outlet,
        stores=sum(name.startswith(f"{key}=") for key in recipe.warehouses for name in whole.matched),
        repairs=Repairs.of(gaps, totals.outlets, data.missing_rows == "unknown"),
        rows_by_period=_rows_by_period(recipe.tables[0].census, recipe.periods),
        overlaps=whole.overlaps,
    )


def _rows_by_period(sales: Census, periods: Periods) -> Ints:
    period = periods.of(sales.days)
    seen = (period >= 0) & (sales.days <= periods.as_of)
    return np.bincount(period[seen], sales.targets_by_day[seen], periods.timeline.history).astype(np.int64)


def _notes(whole: Assembled, recipe: Recipe) -> list[str]:
    periods, sales = recipe.periods, recipe.tables[0].census
    # With no plan of prices at all, carrying them forward is no news.
    noted: tuple[str, ...] = (*NOTED, "future_prices_carried_forward") if whole.tallies["future_prices"] else NOTED
    noted += ("credits_netted", "mistyped_planned_prices", "unmatched_planner_rows")
    notes = [whole.findings.sentence(name) for name in noted if name in whole.findings.counts]
    last = sales.days[(sales.targets_by_day > 0) & (sales.days <= periods.as_of)][-1:]
    if silent := periods.timeline.history - 1 - int(periods.of(last)[0]):
        noun = periods.timeline.noun + "s" * (silent > 1)
        notes.append(f"The sales end on {date_of(last[0])}, {silent:,} {noun} before the as-of date.")
    if periods.ahead is not None:
        notes.append(
            f"The last full day of sales is {date_of(periods.as_of)}. A few rows are dated after it, up to "
            f"{date_of(periods.ahead)}, and were left out. If they are right, give --as-of."
        )
    for table in recipe.tables[1:]:
        layout = table.layout
        if table.census.rows and layout.role == "side" and layout.name not in whole.joined:
            notes.append(f"No row of {layout.name} matches a series. It is joined on {', '.join(layout.on)}.")
    notes += unmatched_selections(recipe.wheres, whole.matched) + unmatched_ids(recipe.named, whole.matched)
    return notes + mismatched_inventory(whole.findings, whole.tallies)
