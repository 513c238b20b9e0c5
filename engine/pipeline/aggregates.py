"""Forecast the aggregates from their own history, level by level and in batches."""

from dataclasses import dataclass

import numpy as np

from engine.forecasting.aggregates import Sums, aggregate_views, forecast_aggregates
from engine.forecasting.ensemble import Ensemble, Method, fit_members, weigh
from engine.forecasting.estimate import Estimate
from engine.models import registry
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints
from engine.pipeline.evidence import across_nights, evidence_of
from engine.pipeline.judged import Judged, judge
from engine.pipeline.survey import Context
from engine.runtime import Store, Workspace
from hierarchy import Evidence

BATCH = 3000
SAMPLE = 1500
"""Nodes of a level that fit its models and calibrate its quantiles."""


@dataclass(frozen=True)
class Level:
    ensemble: Ensemble
    sample: Ints
    """Rows of the structure, ascending."""
    judged: Judged


@dataclass(frozen=True)
class AggregateForecasts:
    evidence: Evidence
    estimate: Estimate | None
    levels: dict[str, Level]


def forecast_levels(
    context: Context, sums: Sums, like: Panel, fitted: dict[str, Ensemble] | None, work: Workspace
) -> AggregateForecasts:
    """`like` is any panel of the run. `fitted` has an earlier night's ensembles, by level."""
    job, slices, like = context.job, context.structure.slices, like.take(slice(2))
    if not slices:
        nothing = np.empty((0, len(context.origins), like.timeline.horizon))
        none = Evidence(np.empty((0, like.timeline.horizon)), nothing, nothing)
        return AggregateForecasts(across_nights(context, "aggregates", context.structure.nodes, none), None, {})

    def stored(name: str, rows: Ints) -> str:
        picked = Sums(*(array[rows] for array in vars(sums).values()))
        work.scratch.save(name, (context.structure.nodes[rows], picked, like, context.origins))
        return name

    models = [job.forecast.level_models.get(level, job.forecast.aggregate_models) for level in slices]
    everyone = [np.arange(rows.start, rows.stop) for rows in slices.values()]
    samples = [np.random.default_rng(0).permutation(rows)[:SAMPLE] for rows in everyone]
    if fitted:
        ensembles = [fitted[level] for level in slices]
    else:
        items = [(stored(f"level/{place}", rows), models[place]) for place, rows in enumerate(samples)]
        ensembles = list(work.map("aggregates", _fit_level, items, work.scratch, job.forecast.ensemble))

    batches = []
    for place, rows in enumerate(everyone):
        size = int(np.clip(20 / (sum(map(registry.seconds_per_series, models[place])) + 1e-9), 5, BATCH))
        for batch in np.array_split(rows, -(-len(rows) // size)):
            chosen = np.isin(batch, samples[place])
            batches.append((stored(f"batch/{batch[0]}", batch), place, batch.tolist(), chosen.tolist()))
    results = list(work.map("aggregates", _forecast_batch, batches, work.scratch, ensembles))
    levels = {
        name: Level(
            ensembles[place],
            np.sort(samples[place]),
            Judged.stack([judged for (_, _, judged), batch in zip(results, batches, strict=True) if batch[1] == place]),
        )
        for place, name in enumerate(slices)
    }
    arrays = zip(*(evidence.arrays for evidence, _, _ in results), strict=True)
    evidence = across_nights(
        context, "aggregates", context.structure.nodes.fill_null(""), Evidence(*map(np.concatenate, arrays))
    )
    return AggregateForecasts(evidence, Estimate.stack([estimate for _, estimate, _ in results]), levels)


def _fit_level(item: tuple[str, list[str]], scratch: Store, method: Method) -> Ensemble:
    name, models = item
    views = aggregate_views(*scratch.load(name))
    early = fit_members(models, views.earlier[0]) if views.earlier else []
    return Ensemble(models, early, fit_members(models, views.final), weigh(models, method, early, views))


def _forecast_batch(
    item: tuple[str, int, list[int], list[bool]], scratch: Store, ensembles: list[Ensemble]
) -> tuple[Evidence, Estimate, Judged]:
    name, level, rows, chosen = item
    views = aggregate_views(*scratch.load(name))
    estimates = forecast_aggregates(ensembles[level], views)
    draw: Floats = np.array(rows, float)
    judged = judge(views, estimates[:-1] or estimates, draw, np.array(chosen))
    return evidence_of(estimates, views), estimates[-1], judged
