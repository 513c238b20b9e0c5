"""What a run learned from its hindcasts. A later run that reuses its models reuses this too, and makes none."""

import datetime as dt
from dataclasses import dataclass, replace

from engine.forecasting.ensemble import Ensemble
from engine.forecasting.leaves import Forecaster
from engine.pipeline.aggregates import AggregateForecasts
from engine.pipeline.calibrate import Calibrations, calibrate_levels
from engine.pipeline.forecast import BaseForecasts
from engine.pipeline.survey import Context
from engine.runtime import Workspace
from engine.runtime.fingerprint import digest
from hierarchy import Solution


@dataclass(frozen=True)
class Lessons:
    origin: dt.date
    """Of the run that learned them."""
    hindcast_origins: list[dt.date]
    ensembles: dict[str, Ensemble]
    """Of each aggregate level."""
    calibrations: Calibrations
    errors: str | None
    """The folder in the cache with every node's hindcasts."""


def recall(context: Context, forecaster: Forecaster, work: Workspace) -> tuple[Context, Lessons | None]:
    """Where an earlier night's lessons hold, the context comes back with no origins to hindcast from."""
    if not context.job.run.reuse_models_days or not context.origins:
        return context, None
    name, origin = _name(context, forecaster), context.dataset.timeline.origin
    lessons: Lessons | None = work.cache.load(name) if work.cache.has(name) else None
    if lessons is None or lessons.origin >= origin:
        return replace(context, errors=f"{name}-{origin}"), None
    return replace(context, errors=lessons.errors, origins=()), lessons


def learn(
    context: Context, base: BaseForecasts, aggregates: AggregateForecasts, solution: Solution, work: Workspace
) -> Lessons:
    timeline = context.dataset.timeline
    dates = [timeline.dates[origin - 1] for origin in context.origins]
    ensembles = {name: level.ensemble for name, level in aggregates.levels.items()}
    calibrations = calibrate_levels(context, base.judged, aggregates, solution, work)
    return Lessons(timeline.origin, dates, ensembles, calibrations, context.errors)


def retain(lessons: Lessons, context: Context, forecaster: Forecaster, work: Workspace) -> None:
    if lessons.errors is not None:
        name = _name(context, forecaster)
        work.cache.save(name, lessons)
        work.cache.keep(name)
        work.cache.keep(lessons.errors)


def _name(context: Context, forecaster: Forecaster) -> str:
    fitted = forecaster.lens.final.fitted
    settings = context.job.model_dump_json(exclude={"run": True, "stock": True, "data": {"sales"}})
    return "lessons/" + digest(settings, repr((fitted, context.dataset.shards)))
