"""Calibrate: each level's variance function, from its own out-of-sample errors."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.forecasting.calibration import START, Calibration, calibrate
from engine.metrics import covered, randomised_rank
from engine.metrics.figures import BASELINES
from engine.metrics.sums import point_cells
from engine.panel.arrays import Floats
from engine.pipeline.aggregates import AggregateForecasts
from engine.pipeline.judged import Judged
from engine.pipeline.survey import Context
from engine.runtime import Workspace
from hierarchy import Solution, level_name


@dataclass(frozen=True)
class Calibrations:
    by_level: dict[str, Calibration]
    accuracy: pl.DataFrame | None
    """Sums of the hindcasts' errors by level, model and step."""


def calibrate_levels(
    context: Context, leaves: Judged | None, aggregates: AggregateForecasts, solution: Solution, work: Workspace
) -> Calibrations:
    leaf_level = level_name(context.job.data.keys)
    if leaves is None:
        return Calibrations(dict.fromkeys([*aggregates.levels, leaf_level], Calibration(START)), None)
    judged = {leaf_level: leaves}
    for name, level in aggregates.levels.items():
        reconciled = solution.hindcast[level.sample].reshape(level.judged.actual.shape).astype(np.float32)
        judged[name] = replace(level.judged, hindcasts=replace(level.judged.hindcasts, mean=reconciled))
    for place, rows in enumerate(judged.values()):
        work.scratch.save(f"judged/{place}", rows)
    results = work.map("calibrate", _calibrate_level, list(enumerate(judged)), context)
    calibrations, tables = zip(*results, strict=True)
    return Calibrations(dict(zip(judged, calibrations, strict=True)), pl.concat(tables))


def _calibrate_level(item: tuple[int, str], context: Context) -> tuple[Calibration, pl.DataFrame]:
    place, level = item
    judged: Judged = context.scratch.load(f"judged/{place}")
    calibration = calibrate(judged.hindcasts, judged.actual)
    return calibration, _accuracy(level, judged, calibration).filter(pl.col("step") <= context.job.forecast.horizon)


def _accuracy(level: str, judged: Judged, calibration: Calibration) -> pl.DataFrame:
    means = {"forecast": judged.hindcasts.mean} | dict(zip(BASELINES, judged.baselines.swapaxes(0, 1), strict=True))
    seen = np.isfinite(judged.actual) & np.isfinite(list(means.values())).all(axis=0)
    tables = []
    for model, mean in means.items():
        sums = point_cells(mean, np.where(seen, judged.actual, np.nan))
        table = pl.DataFrame({name: values.sum(axis=0) for name, values in sums.items()}).with_row_index("step", 1)
        tables.append(table.select(pl.lit(level).alias("level"), pl.lit(model).alias("model"), pl.all()))
    tables[0] = tables[0].with_columns(**_coverage(judged, calibration, seen))
    return pl.concat(tables, how="diagonal")


def _coverage(judged: Judged, calibration: Calibration, seen: Floats) -> dict[str, Floats]:
    """The share of outcomes inside each central interval, by step. Ties in whole units are split at random."""
    few = np.s_[:1000]
    hindcasts, actual, seen = judged.hindcasts.take(few), np.nan_to_num(judged.actual[few].astype(float)), seen[few]
    demand = calibration.demand(hindcasts, np.nan_to_num(hindcasts.mean))
    inside = covered(randomised_rank(demand, actual, np.random.default_rng(0).random(actual.shape)))
    count = np.maximum(seen.sum(axis=0), 1)
    return {f"coverage_{width}": (flags & seen).sum(axis=0) / count for width, flags in inside.items()}
