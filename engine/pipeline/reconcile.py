"""Reconcile: one solve the size of the aggregates, then the planners' overrides."""

from dataclasses import dataclass

import numpy as np

from engine.panel.arrays import Floats
from engine.pipeline.forecast import ShardForecast
from engine.pipeline.survey import Context
from engine.runtime import Workspace
from hierarchy import Adjustment, Evidence, Overrides, OverrideShare, Partial, Solution, solve


@dataclass(frozen=True)
class Reconciliation:
    solution: Solution
    adjustment: Adjustment | None


def reconcile(context: Context, aggregates: Evidence, overrides: Overrides | None, work: Workspace) -> Reconciliation:
    shards = context.dataset.shards
    solution = work.once("reconcile", _solve, context, aggregates)
    if not solution.settled:
        solution = solution.settle(work.map("reconcile", _clipped_sums, shards, context, solution))
    if overrides is None:
        return Reconciliation(solution, None)
    shares = work.map("overrides", _override_share, shards, context, solution, overrides)
    return Reconciliation(solution, overrides.solve(shares))


def statistical_means(forecast: ShardForecast, solution: Solution) -> Floats:
    """`(series, horizon)`: reconciled, before any override."""
    return (solution.apply(forecast.membership, forecast.evidence) * forecast.on_sale).astype(np.float32)


def _solve(context: Context, aggregates: Evidence) -> Solution:
    shares = (context.scratch.load(f"share/{shard}") for shard in context.dataset.shards)
    hierarchy = context.job.hierarchy
    return solve(hierarchy.method, context.structure, shares, aggregates, middle=hierarchy.middle)


def _clipped_sums(shard: int, context: Context, solution: Solution) -> Partial:
    forecast: ShardForecast = context.scratch.load(f"forecast/{shard}")
    return forecast.membership.sum(statistical_means(forecast, solution))


def _override_share(shard: int, context: Context, solution: Solution, overrides: Overrides) -> OverrideShare:
    means = statistical_means(context.scratch.load(f"forecast/{shard}"), solution)
    return overrides.summarise(context.dataset.ids(shard), means)
