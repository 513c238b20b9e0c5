"""Defaults that depend on how much time a job can afford."""

from engine.forecasting.tuning import SAMPLING
from engine.job import Job


def with_affordable_defaults(job: Job, series: int, history: int) -> Job:
    """A small job that names no models gets a third and, if its data is small too, hindcasts of a year ago."""
    given = job.forecast.model_fields_set
    if series > SAMPLING.small_job or "models" in given:
        return job
    more = {
        "models": [*job.forecast.models, "lag_lightgbm"],
        "seasonal_hindcasts": series * history <= SAMPLING.small_cells,
    }
    forecast = job.forecast.model_copy(update={name: value for name, value in more.items() if name not in given})
    # They stay defaults, so that a job file written from the run does not fix them.
    forecast = type(forecast).model_construct(given, **dict(forecast))
    return job.model_copy(update={"forecast": forecast})
