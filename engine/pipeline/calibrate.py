"""Calibrate: each level's variance function, from its own out-of-sample errors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from engine.forecasting.calibration import Calibration, calibrate, distribution
from engine.forecasting.validation import ValidationSample
from engine.metrics import covered, randomised_rank
from engine.metrics.sums import point_cells
from engine.models.registry import BASELINES
from engine.panel.arrays import Floats
from engine.pipeline.aggregates import AggregateHindcasts
from engine.pipeline.hindcast import LeafHindcasts
from engine.pipeline.reconcile import solve_shares
from engine.pipeline.survey import Context
from engine.runtime import Stored, Workspace
from hierarchy import level_name


def calibrate_levels(
    context: Context,
    leaves: LeafHindcasts,
    aggregates: AggregateHindcasts,
    priors: Mapping[str, Calibration],
    work: Workspace,
) -> tuple[dict[str, Calibration], pl.DataFrame, dict[str, Any]]:
    """With the sums of the hindcasts' errors by level, model and step, and how reconciling them did.

    Aggregates are judged as reconciled.
    """
    record = {}
    samples, hindcasts = {level_name(context.job.data.keys): leaves.validation}, aggregates.hindcasts
    if aggregates.validation:
        evidence = hindcasts.evidence(hindcasts.nodes, hindcasts.mean[:, -1], aggregates.history_mean)
        solution = work.once("calibrate", solve_shares, context, leaves.shares, evidence)
        record = {name: solution.reason[name] for name in ("windows", "hindcast_error_over_bottom_up")}
    for level, sample in aggregates.validation.items():
        mean = solution.hindcast[np.unique(sample.rank)].reshape(sample.actual.shape).astype(np.float32)
        samples[level] = replace(sample, hindcasts=replace(sample.hindcasts, mean=mean))
    items = [
        (level, priors[level], context.scratch.put(f"validation/{priors[level].band.stop}/{place}", sample))
        for place, (level, sample) in enumerate(samples.items())
    ]
    calibrations, tables = zip(*work.map("calibrate", _calibrate_level, items), strict=True)
    return dict(zip(samples, calibrations, strict=True)), pl.concat(tables), record


def _calibrate_level(item: tuple[str, Calibration, Stored[ValidationSample]]) -> tuple[Calibration, pl.DataFrame]:
    level, prior, stored = item
    sample = stored.load()
    calibration = calibrate(prior, sample.hindcasts, sample.actual)
    return calibration, _accuracy(level, sample, calibration)


def _accuracy(level: str, sample: ValidationSample, calibration: Calibration) -> pl.DataFrame:
    means = {"forecast": sample.hindcasts.mean} | dict(zip(BASELINES, sample.baselines.swapaxes(0, 1), strict=True))
    seen = np.isfinite(sample.actual) & np.isfinite(list(means.values())).all(axis=0)
    tables = []
    for model, mean in means.items():
        sums = point_cells(mean, np.where(seen, sample.actual, np.nan))
        table = pl.DataFrame({name: values.sum(axis=0) for name, values in sums.items()})
        table = table.with_row_index("step", calibration.band.start + 1)
        tables.append(table.select(pl.lit(level).alias("level"), pl.lit(model).alias("model"), pl.all()))
    tables[0] = tables[0].with_columns(**_coverage(sample, calibration, seen))
    return pl.concat(tables, how="diagonal")


def _coverage(sample: ValidationSample, calibration: Calibration, seen: Floats) -> dict[str, Floats]:
    """The share of outcomes inside each central interval, by step. Ties in whole units are split at random."""
    few = np.s_[:1000]
    hindcasts, actual, seen = sample.hindcasts.take(few), np.nan_to_num(sample.actual[few].astype(float)), seen[few]
    demand = distribution([calibration], hindcasts, np.nan_to_num(hindcasts.mean))
    inside = covered(randomised_rank(demand, actual, np.random.default_rng(0).random(actual.shape)))
    count = np.maximum(seen.sum(axis=0), 1)
    return {f"coverage_{width}": (flags & seen).sum(axis=0) / count for width, flags in inside.items()}
