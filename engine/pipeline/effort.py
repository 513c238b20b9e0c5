"""Defaults that depend on how much time a job can afford."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from engine.job.forecast import Forecast
from engine.pipeline.survey import Context


@dataclass(frozen=True)
class Size:
    series: int
    history: int
    levels: Mapping[str, int] = field(default_factory=dict)
    """The nodes of each level of aggregates."""


@dataclass(frozen=True)
class Effort:
    small_job: int = 5000
    """Up to this many series, a third model costs only seconds."""
    small_cells: int = 1_000_000
    """And up to this many periods of them in all, so do a fourth model and another refit."""
    small_level: int = 12
    """Nodes of a level that can afford a model which is fitted to one node at a time."""
    parameters: Mapping[str, dict[str, Any]] = field(
        default_factory=lambda: {
            "lightgbm": {"rows": 100_000, "num_iterations": 100, "lambda_l2": 100},
            "lag_lightgbm": {"rows": 100_000},
            "recursive_lightgbm": {"cleared": True, "rows": 60_000, "n_estimators": 100, "learning_rate": 0.09},
        }
    )
    """Of a small job's models. There, another model gains more than larger samples do."""


EFFORT = Effort()


def with_affordable_defaults(context: Context) -> Context:
    job, dataset = context.job, context.dataset
    levels = {level: rows.stop - rows.start for level, rows in context.structure.slices.items()}
    size = Size(dataset.series, dataset.timeline.history, levels)
    return replace(context, job=job.model_copy(update={"forecast": affordable(job.forecast, size)}))


def affordable(settings: Forecast, size: Size) -> Forecast:
    """What a job sets stays as it is, and one that names its models gets no more."""
    given = settings.model_fields_set
    if "models" in given or size.series > EFFORT.small_job:
        return settings
    small = size.series * size.history <= EFFORT.small_cells
    models = [*settings.models, "lag_lightgbm", *["recursive_lightgbm"] * small]
    chosen: dict[str, Any] = {"models": models, "seasonal_hindcasts": small}
    if "aggregate_models" not in given:
        upper = [level for level, nodes in size.levels.items() if nodes <= EFFORT.small_level]
        chosen["level_models"] = {level: [*settings.aggregate_models, "arma"] for level in upper}
    chosen = {name: value for name, value in chosen.items() if name not in given}
    ours = {name: EFFORT.parameters[name] for name in models if name in EFFORT.parameters}
    parameters = {name: ours.get(name, {}) | settings.parameters.get(name, {}) for name in ours | settings.parameters}
    # They stay defaults, so that a job file written from the run does not fix them.
    return Forecast.model_construct(given, **dict(settings) | chosen | {"parameters": parameters})
