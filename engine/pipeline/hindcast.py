"""Hindcast: every leaf's forecast from each earlier origin, and its part of the aggregates' history there."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from engine.forecasting.aggregates import LeafSums, sum_leaves
from engine.forecasting.cleaning import Cleaner
from engine.forecasting.tuning import SAMPLING
from engine.forecasting.validation import ValidationSample
from engine.forecasting.windows import outcomes
from engine.models.features.history import sales_and_exposure
from engine.panel import Panel
from engine.panel.arrays import Floats
from engine.panel.calendar import Band
from engine.pipeline.fitted_model import Hindcasts, Refit
from engine.pipeline.survey import Context, Survey, sampling_hash
from engine.runtime import Store, Stored, Workspace
from hierarchy import Evidence, Partial, Share, Structure, distinct_nodes, level_name, summarise
from hierarchy.methods import LEARN_FROM_ERRORS


@dataclass(frozen=True)
class LeafHindcasts:
    by_shard: dict[int, Stored[Hindcasts]]
    shares: list[Stored[Share]]
    """Of the solve that reconciles the hindcasts."""
    validation: ValidationSample
    sums: list[LeafSums]
    """Of every aggregate, at each origin."""
    aggregate_actual: Floats
    """`(aggregates, windows, steps)`: demand, NaN where sales could show half of it or less."""
    bottom_up: Floats
    """The same shape: the sums of the leaves' hindcasts."""


@dataclass(frozen=True)
class _ShardHindcasts:
    hindcasts: Stored[Hindcasts] | None
    share: Stored[Share]
    validation: ValidationSample
    sums: list[Partial]
    outcomes: Partial


@dataclass
class _HindcastsSoFar:
    sums: list[LeafSums]
    outcomes: Floats
    kept: list[Stored[Hindcasts] | None] = field(default_factory=list)
    shares: list[Stored[Share]] = field(default_factory=list)
    validation: list[ValidationSample] = field(default_factory=list)

    def add(self, shard: _ShardHindcasts) -> None:
        for partial, total in zip(shard.sums, self.sums, strict=False):
            partial.add_to(total.values)
        shard.outcomes.add_to(self.outcomes)
        self.kept.append(shard.hindcasts)
        self.shares.append(shard.share)
        self.validation.append(shard.validation)


@dataclass(frozen=True)
class Scope:
    """The leaves that are hindcast: every shard, or pieces of the sample."""

    context: Context
    """Its structure has the aggregates of those leaves."""
    pieces: Sequence[int | Stored[Panel]]
    levels: list[str]
    """Those whose errors are, or stand for, the errors of the job's real nodes."""


def hindcast_scope(context: Context, survey: Survey) -> Scope:
    job, leaves = context.job, level_name(context.job.data.keys)
    if context.dataset.series <= SAMPLING.series:
        return Scope(context, context.dataset.shards, [*context.structure.slices, leaves])
    sample = survey.sample.take(slice(SAMPLING.hindcast_series))
    structure = Structure.from_leaves([distinct_nodes(sample.ids, job.aggregate_levels)], job.aggregate_levels)
    pieces = [context.scratch.put(f"sample/{place}", sample.take(slice(place, None, 4))) for place in range(4)]
    most = len(sample) / SAMPLING.leaves_per_node
    levels = [level for level, rows in structure.slices.items() if rows.stop - rows.start <= most]
    return Scope(replace(context, structure=structure), pieces, [*levels, leaves])


def hindcast_leaves(
    scope: Scope, band: Band, refits: list[Refit], cleaner: Cleaner, weights: Floats, store: Store, work: Workspace
) -> LeafHindcasts:
    """`cleaner` is that of the latest fit, so that a shock is not scored."""
    context, shards, nodes = scope.context, scope.pieces, len(scope.context.structure)
    sums = [LeafSums.zeros(nodes, origin, band.stop) for refit in refits for origin in refit.origins]
    total = _HindcastsSoFar(sums, np.zeros((nodes, 3, len(sums), band.stop - band.start)))
    shared = (context, band, refits, cleaner, weights, store)
    total = work.fold("hindcast", _hindcast_shard, shards, total, _HindcastsSoFar.add, *shared)
    by_shard = {shard: kept for shard, kept in zip(shards, total.kept, strict=True) if kept and isinstance(shard, int)}
    sold, seen, expected = total.outcomes.swapaxes(0, 1)
    actual = np.divide(sold * expected, seen, out=np.full_like(sold, np.nan), where=seen > 0.5 * expected)
    return LeafHindcasts(
        by_shard,
        total.shares,
        ValidationSample.stack(total.validation),
        total.sums,
        actual.astype(np.float32),
        expected,
    )


def _hindcast_shard(
    piece: int | Stored[Panel],
    context: Context,
    band: Band,
    refits: list[Refit],
    cleaner: Cleaner,
    weights: Floats,
    store: Store,
) -> _ShardHindcasts:
    job, shard = context.job, str(piece) if isinstance(piece, int) else piece.path.name
    panel = context.dataset.panel(piece, extended=True) if isinstance(piece, int) else piece.load()
    origins, membership = [origin for refit in refits for origin in refit.origins], context.structure.locate(panel.ids)
    since = cleaner.clean(panel).panel
    actual, rank = outcomes(since.observed(), origins, band), sampling_hash(panel)
    chosen = rank <= SAMPLING.validation_rows / len(origins) / context.dataset.series
    mean, validation, sums = np.empty_like(actual), [], []
    windows = ((refit.model, window) for refit in refits for window in refit.model.windows(panel, refit.origins, band))
    for place, (model, window) in enumerate(windows):
        forecast = model.predict(window, band, weights)[0]
        hindcast = forecast.steps(band.steps)
        mean[:, place] = hindcast.mean
        validation.append(ValidationSample.of(window, band, hindcast, actual[:, place], rank, chosen))
        sums += [sum_leaves(window, forecast.mean, membership)] if len(context.structure) else []
    evidence = Evidence(mean[:, -1], mean, actual, sales_and_exposure(window)[0].mean(axis=1))
    kept = job.hierarchy.method in LEARN_FROM_ERRORS and isinstance(piece, int)
    return _ShardHindcasts(
        store.put(shard, Hindcasts(panel.ids[job.data.keys], mean, actual)) if kept else None,
        context.scratch.put(f"hindcast/{band.stop}/{shard}", summarise(job.hierarchy.method, membership, evidence)),
        ValidationSample.stack(validation),
        sums,
        membership.sum(_outcome_terms(since, origins, band, mean)),
    )


def _outcome_terms(panel: Panel, origins: list[int], band: Band, mean: Floats) -> Floats:
    """`(series, 3, windows, steps)`: sales, the part of the hindcast that sales could show, and the hindcast."""
    sold = outcomes(panel.sales, origins, band)
    shown = np.isfinite(sold) * (1 if panel.in_stock is None else outcomes(panel.in_stock, origins, band))
    return np.stack([sold, mean * shown, mean], axis=1, dtype=np.float32)
