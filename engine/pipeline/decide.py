"""Decide: each shard's final means, quantiles and orders, and then the aggregates that they add up to."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from upath import UPath

from engine.forecasting.base_forecast import BaseForecast
from engine.forecasting.calibration import Calibration, distribution
from engine.forecasting.distribution.demand import Demand
from engine.panel import Panel
from engine.panel.arrays import Floats
from engine.pipeline.fitted_model import FittedModel
from engine.pipeline.predict import Forecasts, ShardForecast
from engine.pipeline.reconcile import Reconciliation
from engine.pipeline.replenish import ShardOrders, finish_orders, order_shard
from engine.pipeline.survey import Context
from engine.pipeline.tables import Figures, write_tables
from engine.results import AGGREGATES_FILE, leaves_file
from engine.runtime import Stored, Workspace
from engine.runtime.files import write_parquet
from engine.supply.chain import SupplyChain
from hierarchy import Partial, level_name


@dataclass(frozen=True)
class Decisions:
    statistical: Floats
    """`(horizon,)`: all leaves, before overrides."""
    mean: Floats
    counts: Counter[str]


def decide(
    context: Context,
    model: FittedModel,
    forecasts: Forecasts,
    reconciliation: Reconciliation,
    chain: SupplyChain,
    work: Workspace,
) -> Decisions:
    job, shards = context.job, forecasts.leaves
    shared = (context, reconciliation, model.calibrations(level_name(job.data.keys)))
    orders: list[ShardOrders] = []
    sums: dict[str, Floats] = {}
    total = Decisions(np.zeros(1), np.zeros(1), Counter())
    for partials, shard, ordered in work.map("decide", _decide_shard, shards, *shared, chain, work.output):
        orders += [ordered] if ordered else []
        for name, partial in partials.items():
            if name not in sums:
                sums[name] = np.zeros((len(context.structure), *partial.values.shape[1:]))
            partial.add_to(sums[name])
        total = Decisions(total.statistical + shard.statistical, total.mean + shard.mean, Counter())
    if forecasts.aggregates is not None:
        calibrations = {level: model.calibrations(level) for level in context.structure.slices}
        aggregates = (Figures(**sums), forecasts.shown, forecasts.aggregates, calibrations)
        work.once("publish", _write_aggregates, context, *aggregates, work.output)
    return replace(total, counts=finish_orders(orders, chain, work)) if orders else total


def _decide_shard(
    stored: Stored[ShardForecast],
    context: Context,
    reconciliation: Reconciliation,
    calibrations: list[Calibration],
    chain: SupplyChain,
    output: UPath,
) -> tuple[dict[str, Partial], Decisions, ShardOrders | None]:
    forecast = stored.load()
    job, shard, name = context.job, forecast.shard, leaves_file(forecast.shard)
    panel = context.dataset.panel(shard)
    mean = statistical = reconciliation.statistical_means(forecast, panel.timeline.horizon)
    if reconciliation.adjustment is not None:
        mean = reconciliation.adjustment.apply(panel.ids, statistical).astype(np.float32)
    demand = distribution(calibrations, forecast.base, mean)
    figures = _figures(panel, forecast, statistical, demand.mean, job.forecast.horizon)
    nodes = panel.ids.with_columns(level=pl.lit(level_name(job.data.keys)))
    shown = np.ones_like(figures.history) if panel.in_stock is None else panel.in_stock[:, -figures.history.shape[1] :]
    write_tables(context, output, name, nodes, figures, shown, demand, forecast.exception)
    for folder, table in forecast.tables.items():
        write_parquet(table, output / folder / f"{shard:05}.parquet")
    orders = order_shard(shard, panel, demand, forecast.exception, context, chain, output) if job.stock else None
    summed = vars(figures) if len(context.structure) else {}
    partials = {field: forecast.membership.sum(values) for field, values in summed.items()}
    return (
        partials,
        Decisions(statistical.sum(axis=0, dtype=float), demand.mean.sum(axis=0, dtype=float), Counter()),
        orders,
    )


def _figures(panel: Panel, forecast: ShardForecast, statistical: Floats, mean: Floats, horizon: int) -> Figures:
    totals = np.column_stack([means[:, :horizon].sum(axis=1) for means in (forecast.base.mean, statistical, mean)])
    prices = 1 if panel.price is None else np.nan_to_num(panel.price[:, panel.timeline.history :])
    history = panel.sales[:, -panel.timeline.calendar.kept_history :]
    steps = np.hstack([forecast.components, np.diff(totals, axis=1)])
    return Figures(mean, statistical, history, steps, (mean * prices)[:, :horizon].sum(axis=1), forecast.lost_demand)


def _write_aggregates(
    context: Context,
    figures: Figures,
    shown: Floats,
    base: BaseForecast,
    calibrations: dict[str, list[Calibration]],
    output: UPath,
) -> None:
    mean = figures.mean.astype(np.float32)
    figures = replace(figures, history=np.where(shown > 1e-4, figures.history, np.nan))
    levels = [
        distribution(calibrations[level], base.take(rows), mean[rows])
        for level, rows in context.structure.slices.items()
    ]
    demand = Demand(*map(np.concatenate, zip(*(vars(level).values() for level in levels), strict=True)))
    no_exception = pl.repeat(None, len(mean), dtype=pl.String, eager=True).alias("exception")
    write_tables(context, output, AGGREGATES_FILE, context.structure.nodes, figures, shown, demand, no_exception)
