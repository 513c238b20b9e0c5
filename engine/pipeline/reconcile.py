"""Reconcile: for each band one solve the size of the aggregates, then the planners' overrides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.panel.arrays import Floats
from engine.pipeline.predict import Forecasts, ShardForecast
from engine.pipeline.survey import Context
from engine.runtime import Stored, Workspace
from hierarchy import Adjustment, Evidence, Overrides, OverrideShare, Partial, Share, Solution, solve


@dataclass(frozen=True)
class Reconciliation:
    solutions: list[Solution]
    """One for each band."""
    adjustment: Adjustment | None = None

    def statistical_means(self, forecast: ShardForecast, horizon: int) -> Floats:
        """`(series, horizon)`: reconciled, before any override."""
        pairs = zip(self.solutions, forecast.evidence, strict=True)
        means = np.hstack([solution.apply(forecast.membership, evidence) for solution, evidence in pairs])
        return (means * forecast.on_sale)[:, :horizon].astype(np.float32)


def reconcile(context: Context, forecasts: Forecasts, overrides: Overrides | None, work: Workspace) -> Reconciliation:
    solutions = []
    for place, (shares, evidence) in enumerate(zip(forecasts.shares, forecasts.aggregate_evidence, strict=True)):
        solution = replace(work.once("reconcile", solve_shares, context, shares, evidence), hindcast=np.empty(0))
        if not solution.settled:
            solution = solution.settle(work.map("reconcile", _clipped_sums, forecasts.leaves, solution, place))
        solutions.append(solution)
    if overrides is None:
        return Reconciliation(solutions)
    parts = work.map("overrides", _override_share, forecasts.leaves, context, Reconciliation(solutions), overrides)
    return Reconciliation(solutions, overrides.solve(parts, strict=False))


def solve_shares(context: Context, shares: Sequence[Stored[Share]], aggregates: Evidence) -> Solution:
    hierarchy, loaded = context.job.hierarchy, (share.load() for share in shares)
    return solve(hierarchy.method, context.structure, loaded, aggregates, middle=hierarchy.middle)


def _clipped_sums(stored: Stored[ShardForecast], solution: Solution, band: int) -> Partial:
    forecast = stored.load()
    return forecast.membership.sum(solution.apply(forecast.membership, forecast.evidence[band]))


def _override_share(
    stored: Stored[ShardForecast], context: Context, reconciliation: Reconciliation, overrides: Overrides
) -> OverrideShare:
    forecast, dataset = stored.load(), context.dataset
    means = reconciliation.statistical_means(forecast, dataset.timeline.horizon)
    return overrides.summarise(dataset.ids(forecast.shard), means)
