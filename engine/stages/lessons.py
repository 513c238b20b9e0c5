"""What a run learned from its hindcasts. A later run that reuses its models reuses this too, and makes none."""

import datetime as dt
from dataclasses import dataclass, replace

from engine.forecaster.ensemble import Ensemble
from engine.forecaster.leaves import Forecaster
from engine.runtime import Workspace
from engine.runtime.fingerprint import digest
from engine.stages.aggregates import AggregateForecasts
from engine.stages.calibrate import Calibrations, calibrate_levels
from engine.stages.forecast import BaseForecasts
from engine.stages.survey import Setting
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


def recall(setting: Setting, forecaster: Forecaster, work: Workspace) -> tuple[Setting, Lessons | None]:
    """Where an earlier night's lessons hold, the setting comes back with no origins to hindcast from."""
    if not setting.job.run.reuse_models_days or not setting.origins:
        return setting, None
    name, origin = _name(setting, forecaster), setting.dataset.timeline.origin
    lessons: Lessons | None = work.cache.load(name) if work.cache.has(name) else None
    if lessons is None or lessons.origin >= origin:
        return replace(setting, errors=f"{name}-{origin}"), None
    return replace(setting, errors=lessons.errors, origins=()), lessons


def learn(
    setting: Setting, base: BaseForecasts, aggregates: AggregateForecasts, solution: Solution, work: Workspace
) -> Lessons:
    timeline = setting.dataset.timeline
    dates = [timeline.dates[origin - 1] for origin in setting.origins]
    ensembles = {name: level.ensemble for name, level in aggregates.levels.items()}
    calibrations = calibrate_levels(setting, base.judged, aggregates, solution, work)
    return Lessons(timeline.origin, dates, ensembles, calibrations, setting.errors)


def retain(lessons: Lessons, setting: Setting, forecaster: Forecaster, work: Workspace) -> None:
    if lessons.errors is not None:
        name = _name(setting, forecaster)
        work.cache.save(name, lessons)
        work.cache.keep(name)
        work.cache.keep(lessons.errors)


def _name(setting: Setting, forecaster: Forecaster) -> str:
    fitted = forecaster.lens.final.fitted
    settings = setting.job.model_dump_json(exclude={"run": True, "stock": True, "data": {"sales"}})
    return "lessons/" + digest(settings, repr((fitted, setting.dataset.shards)))
