"""Decide: each shard's final means, quantiles and orders, and then the aggregates that they add up to."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.forecasting.aggregates import Sums
from engine.forecasting.calibration import Calibration
from engine.forecasting.distribution.demand import Demand
from engine.forecasting.estimate import Estimate
from engine.panel import Panel
from engine.panel.arrays import Floats
from engine.pipeline.forecast import ShardForecast
from engine.pipeline.reconcile import Reconciliation, statistical_means
from engine.pipeline.survey import Context
from engine.pipeline.tables import AGGREGATES_FILE, Figures, leaves_file, write_tables
from engine.runtime import Workspace
from engine.runtime.files import write_parquet
from engine.supply import plan_orders
from engine.supply.limits import Bids, allocate, make_bids
from hierarchy import Partial, level_name


@dataclass(frozen=True)
class Decisions:
    statistical: Floats
    """`(horizon,)`: all leaves, before overrides."""
    mean: Floats
    counts: Counter[str]


def decide(
    context: Context,
    reconciliation: Reconciliation,
    calibrations: dict[str, Calibration],
    aggregates: Estimate | None,
    history: Sums,
    work: Workspace,
) -> Decisions:
    job, shards = context.job, context.dataset.shards
    lean = replace(reconciliation, solution=replace(reconciliation.solution, hindcast=np.empty(0)))
    shared = (context, lean, calibrations[level_name(job.data.keys)])
    allowances = allocate(job, work.map("limits", _bid, shards, *shared)) if job.stock and job.stock.limits else None
    sums: dict[str, Floats] = {}
    total = Decisions(np.zeros(1), np.zeros(1), Counter())
    for partials, shard in work.map("decide", _decide_shard, shards, *shared, allowances):
        for name, partial in partials.items():
            if name not in sums:
                sums[name] = np.zeros((len(context.structure), *partial.values.shape[1:]))
            partial.add_to(sums[name])
        total = Decisions(total.statistical + shard.statistical, total.mean + shard.mean, total.counts + shard.counts)
    if aggregates is not None:
        work.once(
            "publish",
            _write_aggregates,
            context,
            Figures(**sums),
            history.shown(context.dataset.timeline.calendar.kept_history),
            aggregates,
            calibrations,
        )
    return total


def _final_demand(
    shard: int, context: Context, reconciliation: Reconciliation, calibration: Calibration
) -> tuple[Panel, ShardForecast, Floats, Demand]:
    """With the shard's panel, its base forecast, and its means before overrides."""
    panel = context.dataset.panel(shard)
    forecast: ShardForecast = context.scratch.load(f"forecast/{shard}")
    mean = statistical = statistical_means(forecast, reconciliation.solution)
    if reconciliation.adjustment is not None:
        mean = reconciliation.adjustment.apply(panel.ids, statistical).astype(np.float32)
    return panel, forecast, statistical, calibration.demand(forecast.estimate, mean)


def _bid(shard: int, context: Context, reconciliation: Reconciliation, calibration: Calibration) -> Bids:
    panel, _, _, demand = _final_demand(shard, context, reconciliation, calibration)
    return make_bids(context.job, panel, demand, context.dataset.inventory(shard), context.dataset.open_orders(shard))


def _decide_shard(
    shard: int,
    context: Context,
    reconciliation: Reconciliation,
    calibration: Calibration,
    allowances: pl.DataFrame | None,
) -> tuple[dict[str, Partial], Decisions]:
    job, name, counts = context.job, leaves_file(shard), Counter[str]()
    panel, forecast, statistical, demand = _final_demand(shard, context, reconciliation, calibration)
    figures = _figures(panel, forecast, statistical, demand.mean, job.forecast.horizon)
    nodes = panel.ids.with_columns(level=pl.lit(level_name(job.data.keys)))
    shown = np.ones_like(figures.history) if panel.in_stock is None else panel.in_stock[:, -figures.history.shape[1] :]
    write_tables(context, name, nodes, figures, shown, demand, forecast.exception)
    if job.stock is not None:
        inventory, open_orders = context.dataset.inventory(shard), context.dataset.open_orders(shard)
        orders = plan_orders(job, panel, demand, inventory, open_orders, allowances)
        for folder, table in (("orders", orders.frame), ("inventory", inventory), ("open_orders", open_orders)):
            if table is not None:
                write_parquet(table, context.output / folder / name)
        counts = orders.counts
    summed = vars(figures) if len(context.structure) else {}
    partials = {field: forecast.membership.sum(values) for field, values in summed.items()}
    return partials, Decisions(statistical.sum(axis=0, dtype=float), demand.mean.sum(axis=0, dtype=float), counts)


def _figures(panel: Panel, forecast: ShardForecast, statistical: Floats, mean: Floats, horizon: int) -> Figures:
    totals = np.column_stack([means[:, :horizon].sum(axis=1) for means in (forecast.estimate.mean, statistical, mean)])
    prices = 1 if panel.price is None else np.nan_to_num(panel.price[:, panel.timeline.history :])
    history = panel.sales[:, -panel.timeline.calendar.kept_history :]
    steps = np.hstack([forecast.steps, np.diff(totals, axis=1)])
    return Figures(mean, statistical, history, steps, (mean * prices)[:, :horizon].sum(axis=1), forecast.lost)


def _write_aggregates(
    context: Context, figures: Figures, shown: Floats, estimate: Estimate, calibrations: dict[str, Calibration]
) -> None:
    mean = figures.mean.astype(np.float32)
    figures = replace(figures, history=np.where(shown > 1e-4, figures.history, np.nan))
    levels = [
        calibrations[level].demand(estimate.take(rows), mean[rows]) for level, rows in context.structure.slices.items()
    ]
    demand = Demand(*map(np.concatenate, zip(*(vars(level).values() for level in levels), strict=True)))
    no_exception = pl.repeat(None, len(mean), dtype=pl.String, eager=True).alias("exception")
    write_tables(context, AGGREGATES_FILE, context.structure.nodes, figures, shown, demand, no_exception)
