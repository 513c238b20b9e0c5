"""Defaults that depend on how much time a job can afford."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from engine.forecasting.ensemble import seconds_per_series
from engine.forecasting.tuning import SAMPLING
from engine.job.forecast import Forecast
from engine.models import registry
from engine.pipeline.survey import Context


@dataclass(frozen=True)
class Size:
    series: int
    history: int
    levels: Mapping[str, int] = field(default_factory=dict)
    """The nodes of each level of aggregates."""
    bands: int = 1


@dataclass(frozen=True)
class Effort:
    small_job: int = 5000
    """Up to this many series, a third model costs only seconds."""
    small_cells: int = 1_000_000
    """And up to this many periods of them in all, so do a fourth model and another refit."""
    small_level: int = 12
    best_small_level: int = 30
    """Nodes of a level that can afford a model which is fitted to one node at a time."""
    parameters: Mapping[str, dict[str, Any]] = field(
        default_factory=lambda: {
            "lightgbm": {"rows": 100_000, "num_iterations": 100, "lambda_l2": 100},
            "lag_lightgbm": {"rows": 100_000},
            "recursive_lightgbm": {"cleared": True, "rows": 60_000, "n_estimators": 100, "learning_rate": 0.09},
        }
    )
    """Of a small job's models. There, another model gains more than larger samples do."""
    best_models: tuple[str, ...] = ("base_rate", "extra_trees", "lag_lightgbm", "recursive_lightgbm", "chronos")
    """The cheapest first, since those that do not fit into the time are left out."""
    best_aggregate_models: tuple[str, ...] = ("base_rate", "extra_trees")
    best_refits: int = 2
    hindcasts: int = 8
    """About how many times a sampled series is forecast, to learn weights and intervals."""


EFFORT = Effort()


def with_affordable_defaults(context: Context) -> Context:
    job, dataset = context.job, context.dataset
    levels = {level: rows.stop - rows.start for level, rows in context.structure.slices.items()}
    size = Size(dataset.series, dataset.timeline.history, levels, len(context.bands))
    return replace(context, job=job.model_copy(update={"forecast": affordable(job.forecast, size)}))


def affordable(settings: Forecast, size: Size) -> Forecast:
    """What a job sets stays as it is. One that names its models gets no more, unless it asks for the best."""
    given, best = settings.model_fields_set, settings.effort == "best"
    if not best and ("models" in given or size.series > EFFORT.small_job):
        return settings
    chosen = _best(settings, size) if best else _standard(settings, size)
    if "aggregate_models" not in given:
        most, shared = (EFFORT.best_small_level if best else EFFORT.small_level), chosen["aggregate_models"]
        chosen["level_models"] = {level: [*shared, "arma"] for level, nodes in size.levels.items() if nodes <= most}
    chosen = {name: value for name, value in chosen.items() if name not in given}
    # A large job keeps its large samples. The recursive model's are costly at any size.
    tuned = EFFORT.parameters if size.series <= EFFORT.small_job else ["recursive_lightgbm"]
    ours = {name: EFFORT.parameters[name] for name in chosen.get("models", ()) if name in tuned}
    parameters = {name: ours.get(name, {}) | settings.parameters.get(name, {}) for name in ours | settings.parameters}
    # They stay defaults, so that a job file written from the run does not fix them.
    return Forecast.model_construct(given, **dict(settings) | chosen | {"parameters": parameters})


def _standard(settings: Forecast, size: Size) -> dict[str, Any]:
    small = size.series * size.history <= EFFORT.small_cells
    return {
        "models": [*settings.models, "lag_lightgbm", *["recursive_lightgbm"] * small],
        "aggregate_models": settings.aggregate_models,
        "seasonal_hindcasts": small,
    }


def _best(settings: Forecast, size: Size) -> dict[str, Any]:
    forecasts = (size.series + EFFORT.hindcasts * min(size.series, SAMPLING.series)) * size.bands * size.history / 730
    models = list(settings.models)
    for name in filter(registry.is_installed, EFFORT.best_models):
        if seconds_per_series([*models, name], settings) * forecasts <= settings.effort_hours * 3600:
            models.append(name)
    return {
        "models": models,
        "aggregate_models": [*settings.aggregate_models, *EFFORT.best_aggregate_models],
        "seasonal_hindcasts": True,
        "refits": EFFORT.best_refits,
    }
