"""Fit: the leaves' model, and then for each band what hindcasts from earlier refits teach."""

import logging
from collections.abc import Sequence

import numpy as np
import polars as pl

from engine.forecasting.calibration import Calibration
from engine.forecasting.cleaning import Cleaner
from engine.forecasting.ensemble import seconds_per_series, weigh, weighting_series
from engine.forecasting.importance import permutation_importance
from engine.forecasting.leaf_model import LeafModel, fit_leaves
from engine.forecasting.tuning import ENSEMBLING
from engine.forecasting.windows import outcomes, refit_schedule
from engine.job import Job
from engine.panel import Panel
from engine.panel.arrays import Floats
from engine.panel.calendar import Band
from engine.pipeline.aggregates import hindcast_aggregates
from engine.pipeline.calibrate import calibrate_levels
from engine.pipeline.fitted_model import BandModel, FittedModel, Refit
from engine.pipeline.hindcast import Scope, hindcast_leaves, hindcast_scope
from engine.pipeline.survey import Context, Survey
from engine.runtime import Store, Workspace, usable_cores
from hierarchy import level_name

SLOW_SECONDS = 120
"""A job whose own choice of models adds more than this is told so before they start."""


def fit(context: Context, survey: Survey, store: Store, work: Workspace) -> FittedModel:
    """Every node's hindcasts go into `store`."""
    job, sample, bands = context.job, survey.sample, context.bands
    history, folder = sample.timeline.history, f"hindcasts/{work.output.name}"
    schedules = [refit_schedule(sample.timeline, band, survey.started, job.forecast) for band in bands]
    _announce_slow_models(context, forecasts=len(bands) + sum(len(run) for runs in schedules for run in runs))
    tasks = [(history, bands), *((run[0], [band]) for band, runs in zip(bands, schedules, strict=True) for run in runs)]
    leaves, *earlier = work.map("fit", _fit_at, tasks, sample, job)
    refits = [[Refit(run, earlier.pop(0)) for run in runs] for runs in schedules]

    fitted: list[BandModel] = []
    scope = hindcast_scope(context, survey)
    for band, of_band in zip(bands, refits, strict=True):
        fitted.append(
            _fit_band(scope, sample, band, of_band, leaves.cleaner, fitted, store.within(f"{folder}/{band.stop}"), work)
        )
    with work.stage("fit"):
        importance = permutation_importance(sample, refits[0][-1].model, job.data) if refits[0] else None
    return FittedModel(leaves, fitted, importance, folder)


def _fit_at(task: tuple[int, list[Band]], sample: Panel, job: Job) -> LeafModel:
    origin, bands = task
    return fit_leaves(sample.at(origin), job, bands)


def _fit_band(
    scope: Scope,
    sample: Panel,
    band: Band,
    refits: list[Refit],
    cleaner: Cleaner,
    nearer: Sequence[BandModel],
    store: Store,
    work: Workspace,
) -> BandModel:
    """A band's calibration starts from that of the band before it, and stays there where history is too short."""
    context, job, leaf_level = scope.context, scope.context.job, level_name(scope.context.job.data.keys)
    levels = [*context.structure.slices, leaf_level]
    priors = {level: nearer[-1].calibrations[level].onto(band) if nearer else Calibration(band) for level in levels}
    weights = {leaf_level: work.once("fit", _weigh_leaves, sample, job, band, refits, cleaner)}
    if not refits:
        for level in context.structure.slices:
            weights[level] = np.full(len(job.forecast.models_of(level)), 1 / len(job.forecast.models_of(level)))
        return BandModel(band, [], weights, {}, {}, priors, {}, None, {}, None)
    leaves = hindcast_leaves(scope, band, refits, cleaner, weights[leaf_level], store, work)
    aggregates = hindcast_aggregates(context, band, refits, leaves, sample, work)
    calibrations, accuracy, reconciliation = calibrate_levels(context, leaves, aggregates, priors, work)
    return BandModel(
        band,
        [sample.timeline.dates[origin - 1] for refit in refits for origin in refit.origins],
        aggregates.weights | weights,
        aggregates.trust,
        aggregates.members,
        calibrations,
        leaves.by_shard,
        store.put("all", aggregates.hindcasts) if leaves.by_shard else None,
        reconciliation,
        accuracy.filter(pl.col("level").is_in(scope.levels)),
    )


def _weigh_leaves(sample: Panel, job: Job, band: Band, refits: list[Refit], cleaner: Cleaner) -> Floats:
    origins = [origin for refit in refits for origin in refit.origins]
    few = sample.take(slice(weighting_series(job.forecast.models, job.forecast, len(origins))))
    windows = (
        (refit.model.members[band], window)
        for refit in refits
        for window in refit.model.windows(few, refit.origins, band)
    )
    actual = outcomes(cleaner.clean(few).panel.observed(), origins, band)
    return weigh(job.forecast.models, job.forecast.ensemble, windows, band, actual, ENSEMBLING.leaf_sharpness)


def _announce_slow_models(context: Context, forecasts: int) -> None:
    settings = context.job.forecast
    work = [(settings.models, context.dataset.series)]
    for level, rows in context.structure.slices.items():
        work.append((settings.models_of(level), rows.stop - rows.start))
    costs = [(name, seconds_per_series([name], settings), count) for names, count in work for name in names]
    slow = {name for name, cost, _ in costs if cost > 1e-3}
    seconds = sum(cost * count for name, cost, count in costs if name in slow) * forecasts
    if (seconds := seconds * context.dataset.timeline.history / 730) > SLOW_SECONDS:
        logging.getLogger("shelfcast").warning(
            f"{', '.join(sorted(slow))} will take roughly {seconds / 3600:,.1f} hours of CPU time: "
            f"{seconds / 3600 / usable_cores():,.1f} hours on this machine's {usable_cores()} cores."
        )
