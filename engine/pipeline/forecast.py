"""Forecast: each shard's base forecasts and hindcasts, and its part of the aggregates' history."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.forecasting.aggregates import Sums, leaf_sums
from engine.forecasting.assortment import lost_demand
from engine.forecasting.estimate import Estimate
from engine.forecasting.leaves import Forecaster
from engine.forecasting.pricing import plan_table
from engine.forecasting.steps import base_steps
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats
from engine.pipeline.evidence import across_nights, evidence_of
from engine.pipeline.exceptions import exceptions
from engine.pipeline.judged import Judged, judge
from engine.pipeline.survey import Context, lottery
from engine.runtime import Workspace
from engine.runtime.files import write_parquet
from hierarchy import Evidence, Membership, Partial, summarise

JUDGED_ROWS = 12_000
"""Pairs of leaf and origin whose errors calibrate the leaves' quantiles."""


@dataclass(frozen=True)
class ShardForecast:
    """What a shard keeps in scratch for the stages that follow."""

    membership: Membership
    evidence: Evidence
    estimate: Estimate
    on_sale: Flags
    """`(series, horizon)`"""
    steps: Floats
    """`(series, steps)`: each step towards the base forecast, summed over the horizon."""
    lost: Floats
    """`(series,)`: recent demand that stock-outs turned away."""
    exception: pl.Series


@dataclass(frozen=True)
class BaseForecasts:
    sums: Sums
    judged: Judged | None
    steps: Floats
    """`(steps, horizon)`, over all leaves."""
    counts: Counter[str]


def forecast_leaves(context: Context, forecaster: Forecaster, work: Workspace) -> BaseForecasts:
    timeline, nodes = context.dataset.timeline, len(context.structure)
    widths = (timeline.history, timeline.history, timeline.periods, timeline.periods)
    sums = Sums(*(np.zeros((nodes, width), np.float32) for width in widths))
    judged, steps, counts = [], [], Counter[str]()
    for partials, shard_judged, shard_steps, shard_counts in work.map(
        "forecast", _forecast_shard, context.dataset.shards, context, forecaster
    ):
        for name, partial in partials.items():
            partial.add_to(getattr(sums, name))
        judged.append(shard_judged)
        steps.append(shard_steps)
        counts += shard_counts
    return BaseForecasts(sums, Judged.stack(judged) if context.origins else None, np.sum(steps, axis=0), counts)


def _forecast_shard(
    shard: int, context: Context, forecaster: Forecaster
) -> tuple[dict[str, Partial], Judged, Floats, Counter[str]]:
    job, panel = context.job, context.dataset.panel(shard)
    prepared = forecaster.lens.prepare(panel, context.origins)
    forecast = forecaster.forecast(panel, prepared.views)
    membership = context.structure.locate(panel.ids)
    evidence = evidence_of([*forecast.hindcasts, forecast.final], prepared.views)
    evidence = across_nights(context, str(shard), panel.ids[job.data.keys], evidence)
    steps = base_steps(prepared, forecaster.lens.final, forecast.final)[:, :, : job.forecast.horizon]
    lost, exception = _lost(panel, prepared.views.final), exceptions(panel, prepared)
    on_sale = panel.on_sale(panel.timeline.history)
    kept = ShardForecast(membership, evidence, forecast.final, on_sale, steps.sum(axis=2).T, lost, exception)
    context.scratch.save(f"forecast/{shard}", kept)
    context.scratch.save(f"share/{shard}", summarise(job.hierarchy.method, membership, evidence))

    for folder, table in (("pricing", plan_table(panel, prepared.parts.factors)), ("analogues", forecast.analogues)):
        if table is not None and table.height:
            write_parquet(table, context.output / folder / f"{shard:05}.parquet")
    share = JUDGED_ROWS / max(len(context.origins), 1) / context.dataset.series
    draw = lottery(panel.ids, job)
    judged = judge(prepared.views, forecast.hindcasts or [forecast.final], draw, draw <= share)
    partials = leaf_sums(prepared, forecast, membership) if len(context.structure) else {}
    return partials, judged, steps.sum(axis=1, dtype=float), prepared.counts + forecast.counts


def _lost(panel: Panel, treated: Panel) -> Floats:
    recent = np.s_[:, -panel.timeline.calendar.kept_history :]
    # Imputing leaves no `in_stock`, and shows as sales above those recorded.
    short = treated.sales[recent] > panel.sales[recent] if treated.in_stock is None else treated.in_stock[recent] < 1
    if not short.any():
        return np.zeros(len(panel), np.float32)
    return np.maximum(lost_demand(treated, panel.sales)[recent], 0).sum(axis=1)
