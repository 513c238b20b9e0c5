"""Fit: the models that all leaves share, or those of a recent run where the job allows it."""

import logging

from engine.forecasting.leaves import Forecaster, fit_at, join_fits
from engine.models import registry
from engine.panel import Panel
from engine.pipeline.survey import Context
from engine.runtime import Workspace, usable_cores
from engine.runtime.fingerprint import digest

SLOW_SECONDS = 120
"""A job whose own choice of models adds more than this is told so before they start."""


def fit(context: Context, sample: Panel, work: Workspace) -> Forecaster:
    job, origin = context.job, sample.timeline.origin
    _announce_slow_models(context)
    name = f"models/{_what_models_depend_on(context, sample)}"
    if job.run.reuse_models_days:
        work.cache.keep(name)
        if work.cache.has(name):
            kept: Forecaster = work.cache.load(name)
            if 0 <= (origin - kept.lens.final.fitted.origin).days <= job.run.reuse_models_days:
                return kept.updated(sample, job)
    fits = list(work.map("fit", fit_at, [*context.origins[:1], sample.timeline.history], sample, job))
    forecaster = work.once("fit", join_fits, fits, sample, job, context.origins)
    if job.run.reuse_models_days:
        work.cache.save(name, forecaster)
    return forecaster


def _what_models_depend_on(context: Context, sample: Panel) -> str:
    settings = context.job.model_dump_json(
        include={"data", "forecast", "holidays", "pricing", "stockouts", "launches"}, exclude={"data": {"sales"}}
    )
    drivers = [(name, driver.kind, driver.categories) for name, driver in sample.drivers.items()]
    timeline = sample.timeline
    return digest(settings, repr((drivers, timeline.frequency, timeline.horizon, bool(context.origins))))


def _announce_slow_models(context: Context) -> None:
    job = context.job
    work = [(job.forecast.models, context.dataset.series)]
    for level, rows in context.structure.slices.items():
        work.append((job.forecast.level_models.get(level, job.forecast.aggregate_models), rows.stop - rows.start))
    costs = [(name, registry.seconds_per_series(name), count) for names, count in work for name in names]
    slow = {name for name, cost, _ in costs if cost > 1e-3}
    seconds = sum(cost * count for name, cost, count in costs if name in slow) * (len(context.origins) + 1)
    if (seconds := seconds * context.dataset.timeline.history / 730) > SLOW_SECONDS:
        logging.getLogger("shelfcast").warning(
            f"{', '.join(sorted(slow))} will take roughly {seconds / 3600:,.1f} hours of CPU time: "
            f"{seconds / 3600 / usable_cores():,.1f} hours on this machine's {usable_cores()} cores."
        )
