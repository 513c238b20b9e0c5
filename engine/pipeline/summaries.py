"""The run's small tables, and what its manifest says of the forecast."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from engine.evaluation.monitoring import Widening
from engine.pipeline.decide import Decisions
from engine.pipeline.fitted_model import FittedModel
from engine.pipeline.history import keep_leaves_history
from engine.pipeline.predict import Forecasts
from engine.pipeline.survey import Context
from engine.results import STEPS
from engine.runtime import Workspace
from engine.runtime.files import write_parquet
from hierarchy import level_name


def summarise_run(
    context: Context,
    model: FittedModel,
    widenings: Mapping[str, Widening],
    forecasts: Forecasts,
    decisions: Decisions,
    counts: Counter[str],
    work: Workspace,
) -> dict[str, Any]:
    """Writes the tables, and returns the manifest."""
    scored = [band.accuracy for band in model.bands if band.accuracy is not None]
    tables = {
        "accuracy": pl.concat(scored).filter(pl.col("step") <= context.job.forecast.horizon) if scored else None,
        "importance": model.importance,
        "components": _components(context, forecasts, decisions),
        **{f"pricing_tables/{name}": table for name, table in model.leaves.effects.response.tables().items()},
    }
    with work.stage("publish"):
        for name, table in tables.items():
            if table is not None:
                write_parquet(table, work.output / f"{name}.parquet")
    keep_leaves_history(context.dataset, work)
    return _manifest(context, model, widenings, counts + forecasts.counts + decisions.counts)


def _components(context: Context, base: Forecasts, decisions: Decisions) -> pl.DataFrame:
    """Each component's part of the total, by date."""
    horizon = context.job.forecast.horizon
    later = np.diff([base.components.sum(axis=0), decisions.statistical[:horizon], decisions.mean[:horizon]], axis=0)
    return pl.DataFrame(
        {"date": context.dataset.timeline.future[:horizon], **dict(zip(STEPS, [*base.components, *later], strict=True))}
    )


def _manifest(
    context: Context, model: FittedModel, widenings: Mapping[str, Widening], counts: Counter[str]
) -> dict[str, Any]:
    job, dataset, timeline = context.job, context.dataset, context.dataset.timeline
    leaves = level_name(job.data.keys)
    sizes = {level: rows.stop - rows.start for level, rows in context.structure.slices.items()} | {
        leaves: dataset.series
    }
    first = model.bands[0]
    names = {level: job.forecast.models_of(level) for level in sizes} | {leaves: job.forecast.models}
    return {
        "settings": job.model_dump(mode="json"),
        "settings_given": job.model_dump(mode="json", exclude_unset=True),
        "origin": str(timeline.origin),
        "timeline": {
            "frequency": timeline.frequency,
            "first": str(timeline.first),
            "history": timeline.history,
            "horizon": timeline.horizon,
            "month_end": timeline.month_end,
            "week_end": timeline.week_end,
        },
        "series": dataset.series,
        "shards": len(dataset.shards),
        "shard_divisions": dataset.divisions,
        "models_fitted_at": str(model.leaves.origin),
        "hindcast_origins": list(map(str, first.origins)),
        "levels": {
            level: {
                "columns": columns,
                "nodes": size,
                "models": dict(zip(names[level], first.weights[level].round(3).tolist(), strict=True)),
                "trust": first.trust.get(level),
                "widening": vars(widenings.get(level, Widening())),
                "calibration": {
                    "parameters": vars(first.calibrations[level].parameters),
                    "correlation": first.calibrations[level].correlation,
                },
            }
            for (level, size), columns in zip(sizes.items(), [*job.aggregate_levels, job.data.keys], strict=True)
        },
        "accounting": dataset.accounting,
        "counts": dict(sorted((dataset.counts + counts).items())),
        "notes": [*dataset.notes, *model.leaves.effects.response.notes(dataset.prices_planned)],
    }
