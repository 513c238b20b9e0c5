"""Decide: each shard's final means, quantiles, orders and counts for the gate, and then the aggregates."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from upath import UPath

from engine.forecasting.base_forecast import BaseForecast
from engine.forecasting.calibration import Calibration, distribution
from engine.forecasting.distribution.demand import Demand
from engine.panel import Panel
from engine.panel.arrays import Floats
from engine.pipeline.fitted_model import FittedModel
from engine.pipeline.gate.evidence import FeedCounts, ShardCounts, count_feeds, outlet_name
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
    feeds: ShardCounts
    """For the gate."""


@dataclass(frozen=True)
class _ShardDecisions:
    partials: dict[str, Partial]
    """Of each of the `Figures`."""
    totals: Floats
    """`(2, horizon)`: all its leaves, before and after overrides."""
    orders: ShardOrders | None
    feeds: FeedCounts | None


@dataclass
class _DecisionsSoFar:
    aggregates: int
    totals: Floats
    sums: dict[str, Floats] = field(default_factory=dict)
    orders: list[ShardOrders] = field(default_factory=list)
    feeds: ShardCounts = field(default_factory=ShardCounts)

    def add(self, shard: _ShardDecisions) -> None:
        self.totals += shard.totals
        self.orders += [shard.orders] if shard.orders else []
        if shard.feeds:
            self.feeds.add(shard.feeds)
        for name, partial in shard.partials.items():
            if name not in self.sums:
                self.sums[name] = np.zeros((self.aggregates, *partial.values.shape[1:]))
            partial.add_to(self.sums[name])


def decide(
    context: Context,
    model: FittedModel,
    forecasts: Forecasts,
    reconciliation: Reconciliation,
    chain: SupplyChain,
    on_trial: int,
    work: Workspace,
) -> Decisions:
    """`on_trial` is how many of the last periods the gate will check. With 0, nothing is counted for it."""
    calibration = model.calibrations(level_name(context.job.data.keys))
    shared = (context, reconciliation, calibration, chain, on_trial, work.output)
    total = _DecisionsSoFar(len(context.structure), np.zeros((2, context.dataset.timeline.horizon)))
    total = work.fold("decide", _decide_shard, forecasts.leaves, total, _DecisionsSoFar.add, *shared)
    if forecasts.aggregates is not None:
        calibrations = {level: model.calibrations(level) for level in context.structure.slices}
        aggregates = (Figures(**total.sums), forecasts.shown, forecasts.aggregates, calibrations)
        work.once("publish", _write_aggregates, context, *aggregates, work.output)
    counts = finish_orders(total.orders, chain, work) if total.orders else Counter()
    return Decisions(total.totals[0], total.totals[1], counts, total.feeds)


def _decide_shard(
    stored: Stored[ShardForecast],
    context: Context,
    reconciliation: Reconciliation,
    calibrations: list[Calibration],
    chain: SupplyChain,
    on_trial: int,
    output: UPath,
) -> _ShardDecisions:
    forecast, dataset = stored.load(), context.dataset
    job, shard, name = context.job, forecast.shard, leaves_file(forecast.shard)
    panel, frames = dataset.panel(shard), dataset.frames(shard)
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
    summed = vars(figures) if len(context.structure) else {}
    return _ShardDecisions(
        {figure: forecast.membership.sum(values) for figure, values in summed.items()},
        np.array([means.sum(axis=0, dtype=float) for means in (statistical, demand.mean)]),
        order_shard(shard, panel, frames, demand, forecast.exception, context, chain, output) if job.stock else None,
        count_feeds(panel, frames, outlet_name(dataset), on_trial) if on_trial else None,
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
