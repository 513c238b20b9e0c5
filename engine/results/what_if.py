"""What another plan of prices and promotions would do to a finished run's units, revenue, margin and orders."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from engine import InputError
from engine.forecasting.distribution.demand import Demand
from engine.forecasting.pricing.caveats import NOTES, caveats
from engine.forecasting.pricing.changes import PlanChanges, read_changes
from engine.forecasting.pricing.plans import StoredPlan, stored_plan
from engine.forecasting.pricing.spillover import Spillover, find_spillover
from engine.forecasting.pricing.terms import Term
from engine.job import Job
from engine.job.section import as_source
from engine.panel.arrays import Floats, Ints
from engine.results import Result, demand_of, open_run
from engine.results.supply_inputs import stored_chain, stored_lines
from engine.results.what_if_orders import Reordering
from engine.runtime.files import as_path, files_under, scan_parquet, write_parquet
from engine.supply.position import aligned
from engine.supply.terms import resolve_terms


@dataclass(frozen=True)
class WhatIf:
    totals: pl.DataFrame
    """Over all series and the horizon: `measure` (units, revenue, margin, order), `planned`, `what_if`, `change`."""
    by_date: pl.DataFrame
    """Over all series: `date`, `units:planned`, `units:what_if`, `units:change`, and the same for money."""
    series: pl.DataFrame
    """Each leaf that the plan touches, itself or through a rival: its ids, each measure's columns and `caveat`."""
    counts: Counter[str]
    """Rows of the plan that were left out or repaired, by name."""
    notes: list[str]
    """What the run cannot know of this plan, in sentences."""


@dataclass(frozen=True)
class _Run:
    result: Result
    job: Job
    terms: list[Term]
    orders: Reordering | None

    def read(self, table: str, shard: str) -> pl.DataFrame | None:
        path = self.result.folder / table / f"leaves-{shard}"
        return scan_parquet(path).collect() if path.exists() else None

    def plan(self, shard: str) -> StoredPlan:
        """A run with no price or driver keeps no plans, and its leaves can still be given an uplift."""
        path = self.result.folder / "pricing" / shard
        table = scan_parquet(path if path.exists() else self.result.folder / "nodes" / f"leaves-{shard}").collect()
        return stored_plan(table, [*self.job.data.keys, *self.job.data.attributes], self.terms)


def what_if(run: Result | str | Path, plan: Any, out: str | Path | None = None) -> WhatIf:
    """`plan` is a path or a frame. Nothing is refitted, nor the sales read. `out` is a folder for the tables."""
    opened = _open(open_run(run))
    source = as_source(plan)
    changes = read_changes(source, opened.job.data, opened.terms, opened.result.timeline)
    files = files_under(opened.result.folder / "nodes")
    shards = [name.removeprefix("leaves-") for name in files if name.startswith("leaves-")]
    spillover = _spillover(opened, shards, changes)

    frames, sums, named = zip(*(_try_shard(opened, shard, changes, spillover) for shard in shards), strict=True)
    strangers = changes.in_horizon & ~np.isin(np.arange(len(changes.in_horizon)), np.concatenate(named))
    if (strangers == changes.in_horizon).all():
        example = changes.table.describe(int(strangers.argmax()))
        raise InputError(
            f"{changes.table.name} names no series of this run, such as {example}. Write the ids as the sales do."
        )
    summed = {measure: np.sum([shard[measure] for shard in sums], axis=0) for measure in sums[0]}
    totals = pl.DataFrame(
        [(measure, *pair.sum(axis=1)) for measure, pair in summed.items()],
        ["measure", "planned", "what_if"],
        orient="row",
    )
    dates = opened.result.timeline.future[: opened.result.horizon].to_frame()
    series = pl.concat(frames).sort(pl.selectors.by_name(*opened.job.data.keys))
    caveated = Counter(series["caveat"].drop_nulls())
    outside = Counter(rows_outside_the_horizon=int((~changes.in_horizon).sum()))
    answer = WhatIf(
        totals.with_columns(change=pl.col("what_if") - pl.col("planned")),
        dates.hstack(_compared({measure: pair for measure, pair in summed.items() if measure != "order"})),
        series,
        outside + Counter(ids_not_in_the_run=int(strangers.sum())) + caveated,
        [f"{caveated[caveat]:,} series: {note}" for caveat, note in NOTES.items() if caveated[caveat]],
    )
    if opened.orders is not None:
        totals, series = opened.orders.through_the_chain(answer.totals, answer.series)
        answer = replace(answer, totals=totals, series=series)
    for name in ("totals", "by_date", "series") if out is not None else ():
        write_parquet(getattr(answer, name), as_path(str(out)) / f"{name}.parquet")
    return answer


def orders_if_scaled(result: Result, file: str, rows: Ints, ratio: Floats) -> Floats:
    """`(2,)`: what these rows of a file of leaves would each order alone, before and after their demand is scaled.

    `ratio` is `(horizon,)`.
    """
    run, shard = _open(result), file.removeprefix("leaves-")
    stored, demand, chain = run.plan(shard), _demand(run, shard), stored_chain(result)
    moved = _scaled(demand, np.r_[ratio, np.ones(demand.mean.shape[1] - len(ratio))].astype(np.float32))
    lines = (
        stored_lines(result, chain, file, stored.ids, d, stored.plan.get(None), stored.closed) for d in (demand, moved)
    )
    return np.array([side.order[rows].sum() for side in lines])


def _open(result: Result) -> _Run:
    terms, job = result.table("pricing_tables/terms"), Job.model_validate(result.manifest["settings_given"])
    return _Run(
        result,
        job,
        [] if terms is None else [Term(**row) for row in terms.collect().to_dicts()],
        Reordering(result) if job.stock else None,
    )


def _spillover(run: _Run, shards: list[str], changes: PlanChanges) -> Spillover | None:
    effects, products = (run.result.table(f"pricing_tables/{name}") for name in ("cross_effects", "elasticities"))
    if effects is None or products is None:
        return None
    product = products.head(1).collect()["level"][0]
    return find_spillover(map(run.plan, shards), changes, effects.collect(), product, run.job.data.keys)


def _try_shard(
    run: _Run, shard: str, changes: PlanChanges, spillover: Spillover | None
) -> tuple[pl.DataFrame, dict[str, Floats], Floats]:
    """The touched series, each measure's `(2, periods)` sums under the two plans, and the rows that named any."""
    stored, horizon = run.plan(shard), run.result.horizon
    applied = changes.applied(stored)
    plan, cells = applied.plan, (stored.ids.height, run.result.timeline.horizon)
    touched = np.any([np.zeros(cells, bool), *applied.changed.values()], axis=(0, 2))
    ratio = np.ones(cells, np.float32) * stored.curves.total(plan) / stored.curves.total(stored.plan)
    if spillover is not None:
        ratio *= spillover.factor(stored)
    touched |= (ratio != 1).any(axis=1)
    demand = _demand(run, shard)
    moved = _scaled(demand, ratio)

    measures = {"units": np.stack([demand.mean, moved.mean])[:, :, :horizon].astype(np.float64)}
    if None in plan:
        measures["revenue"] = measures["units"] * np.nan_to_num([stored.plan[None], plan[None]])[:, :, :horizon]
        if (cost := _unit_costs(run, shard, stored.ids)) is not None:
            measures["margin"] = np.nan_to_num(measures["revenue"] - measures["units"] * cost[:, None])
    if run.orders is not None:
        measures["order"] = run.orders.compare(shard, stored, plan, (demand, moved), touched)[:, :, None]
    frame = stored.ids.hstack(_compared({measure: pair.sum(axis=2) for measure, pair in measures.items()}))
    frame = frame.with_columns(caveats(stored, applied, horizon, run.job.pricing.max_elasticity < 0))
    return (
        frame.filter(touched),
        {measure: pair.sum(axis=1) for measure, pair in measures.items()},
        np.unique(applied.rows),
    )


def _unit_costs(run: _Run, shard: str, ids: pl.DataFrame) -> Floats | None:
    """`(series,)`, NaN for one without. None if the job gives none, which is the same for every shard."""
    stock, inventory = run.job.stock, run.read("inventory", shard)
    if stock is None:
        return None
    in_table = inventory is not None and "unit_cost" in inventory.columns
    if not in_table and not any(terms.unit_cost for terms in (stock, *stock.rules)):
        return None
    inventory = None if inventory is None else aligned(inventory, ids, tuple(run.job.data.keys))
    return resolve_terms(stock, ids, inventory, Counter()).unit_cost


def _demand(run: _Run, shard: str) -> Demand:
    """As far ahead as ordering looked. A shard's files all have its series in one order."""
    nodes, forecast = run.read("nodes", shard), run.read("forecast", shard)
    assert nodes is not None and forecast is not None
    return demand_of(nodes, forecast, run.result.horizon, extended=True)


def _scaled(demand: Demand, ratio: Floats) -> Demand:
    """Counting noise grows with the mean. The rest of the variance grows faster, as it does in calibration."""
    counting = np.minimum(demand.variance, demand.mean) * demand.whole[:, None]
    variance = counting * ratio + (demand.variance - counting) * ratio**1.5
    return replace(demand, mean=demand.mean * ratio, variance=variance)


def _compared(measures: dict[str, Floats]) -> list[pl.Series]:
    """Three columns from each measure's `(2, rows)` values."""
    return [
        pl.Series(f"{measure}:{name}", values)
        for measure, (planned, other) in measures.items()
        for name, values in (("planned", planned), ("what_if", other), ("change", other - planned))
    ]
