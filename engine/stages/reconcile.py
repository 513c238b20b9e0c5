"""Reconcile: one solve the size of the aggregates, then the planners' overrides."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.runtime import Workspace
from engine.stages.forecast import ShardForecast
from engine.stages.survey import Setting
from hierarchy import Adjustment, Evidence, Overrides, OverrideShare, Partial, Solution, solve


@dataclass(frozen=True)
class Reconciliation:
    solution: Solution
    adjustment: Adjustment | None


def reconcile(setting: Setting, aggregates: Evidence, overrides: Overrides | None, work: Workspace) -> Reconciliation:
    shards = setting.dataset.shards
    solution = work.once("reconcile", _solve, setting, aggregates)
    if not solution.settled:
        solution = solution.settle(work.map("reconcile", _clipped_sums, shards, setting, solution))
    if overrides is None:
        return Reconciliation(solution, None)
    shares = work.map("overrides", _override_share, shards, setting, solution, overrides)
    return Reconciliation(solution, overrides.solve(shares))


def statistical_means(forecast: ShardForecast, solution: Solution) -> Floats:
    """`(series, horizon)`: reconciled, before any override."""
    return (solution.apply(forecast.membership, forecast.evidence) * forecast.on_sale).astype(np.float32)


def _solve(setting: Setting, aggregates: Evidence) -> Solution:
    shares = (setting.scratch.load(f"share/{shard}") for shard in setting.dataset.shards)
    hierarchy = setting.job.hierarchy
    return solve(hierarchy.method, setting.structure, shares, aggregates, middle=hierarchy.middle)


def _clipped_sums(shard: int, setting: Setting, solution: Solution) -> Partial:
    forecast: ShardForecast = setting.scratch.load(f"forecast/{shard}")
    return forecast.membership.sum(statistical_means(forecast, solution))


def _override_share(shard: int, setting: Setting, solution: Solution, overrides: Overrides) -> OverrideShare:
    means = statistical_means(setting.scratch.load(f"forecast/{shard}"), solution)
    return overrides.summarise(setting.dataset.ids(shard), means)
