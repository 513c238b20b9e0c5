"""Publish: the run's small tables, and what its manifest says of the forecast."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from engine.forecasting.leaves import Forecaster
from engine.pipeline.decide import Decisions
from engine.pipeline.forecast import BaseForecasts
from engine.pipeline.lessons import Lessons
from engine.pipeline.survey import Context
from engine.results import STEPS
from engine.runtime.files import write_parquet
from hierarchy import level_name


def write_summaries(
    context: Context, forecaster: Forecaster, base: BaseForecasts, decisions: Decisions, **tables: pl.DataFrame | None
) -> None:
    tables["components"] = _components(context, base, decisions)
    tables |= {f"pricing_tables/{name}": table for name, table in forecaster.lens.final.response.tables().items()}
    for name, table in tables.items():
        if table is not None:
            write_parquet(table, context.output / f"{name}.parquet")


def _components(context: Context, base: BaseForecasts, decisions: Decisions) -> pl.DataFrame:
    """Each step's part of the total, by date."""
    horizon = context.job.forecast.horizon
    later = np.diff([base.steps.sum(axis=0), decisions.statistical[:horizon], decisions.mean[:horizon]], axis=0)
    return pl.DataFrame(
        {"date": context.dataset.timeline.future[:horizon], **dict(zip(STEPS, [*base.steps, *later], strict=True))}
    )


def describe(
    context: Context,
    forecaster: Forecaster,
    lessons: Lessons,
    counts: Counter[str],
) -> dict[str, Any]:
    job, dataset, timeline = context.job, context.dataset, context.dataset.timeline
    leaves = level_name(job.data.keys)
    sizes = {level: rows.stop - rows.start for level, rows in context.structure.slices.items()} | {
        leaves: dataset.series
    }
    ensembles = lessons.ensembles | {leaves: forecaster.ensemble}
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
        },
        "series": dataset.series,
        "shards": len(dataset.shards),
        "shard_divisions": dataset.divisions,
        "models_fitted_at": str(forecaster.lens.final.fitted.origin),
        "hindcast_origins": list(map(str, lessons.hindcast_origins)),
        "levels": {
            level: {
                "columns": columns,
                "nodes": size,
                "models": dict(zip(ensembles[level].names, ensembles[level].weights.round(3).tolist(), strict=True)),
                "calibration": vars(lessons.calibrations.by_level[level]),
            }
            for (level, size), columns in zip(sizes.items(), [*job.aggregate_levels, job.data.keys], strict=True)
        },
        "accounting": dataset.accounting,
        "counts": dict(sorted((dataset.counts + counts).items())),
        "notes": list(dataset.notes),
    }
