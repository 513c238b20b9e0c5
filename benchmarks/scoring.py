"""Errors of a published forecast against the sales that followed, worked out from the files alone."""

import datetime as dt
import statistics
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from benchmarks.datasets import last_forecast_date
from engine.job import Job
from hierarchy import level_name

SQUARED_ERROR = (pl.col("mean") - pl.col("actual")) ** 2
M5_WEIGHT_DAYS = 28


def pinball(levels: Sequence[float]) -> pl.Expr:
    """The mean loss over the quantiles."""
    gaps = {level: pl.col("actual") - pl.col(f"q{level}") for level in levels}
    return pl.mean_horizontal(gap * (level - (gap < 0).cast(pl.Float64)) for level, gap in gaps.items())


def leaf_errors(job: Job, rows: pl.DataFrame, leaves: pl.DataFrame, as_of: dt.date) -> dict[str, float]:
    """`rmse`, `bias`, `upper` and, given quantiles, `wql`, over the periods that were recorded and fully in stock.

    `rows` is the joined data, and `leaves` the forecast of the series. One that is not forecast counts as zero.
    `upper` is the RMSE of the same periods summed to each aggregate level, as a geometric mean over the levels.
    """
    shown = pl.col(job.data.in_stock).cast(pl.Float64) == 1 if job.data.in_stock else pl.lit(True)
    both = _beside(_ahead(job, rows, as_of).filter(shown).drop_nulls("actual"), leaves, job.data.keys)
    sums = (both.group_by(*level, "date").agg(pl.sum("mean", "actual")) for level in job.aggregate_levels)
    errors = {"rmse": SQUARED_ERROR.mean().sqrt(), "bias": pl.sum("mean") / pl.sum("actual") - 1}
    if f"q{job.forecast.quantiles[0]}" in leaves.columns:
        errors["wql"] = 2 * pinball(job.forecast.quantiles).sum() / pl.col("actual").abs().sum()
    upper = statistics.geometric_mean(level.select(errors["rmse"]).item() for level in sums)
    return both.select(**errors).row(0, named=True) | {"upper": upper}


def scales_file(job: Job) -> Path:
    """Only M5 has one."""
    return Path(str(job.data.sales)).with_name("scales.parquet")


def m5_errors(job: Job, rows: pl.DataFrame, forecast: pl.DataFrame, as_of: dt.date) -> dict[str, float]:
    """`wrmsse` and `wspl`: each node's scaled error, weighted by its recent takings, and averaged over the levels."""
    scales = pl.read_parquet(scales_file(job))
    recent = rows.filter(pl.col("date").is_between(as_of - dt.timedelta(M5_WEIGHT_DAYS), as_of, "right"))
    recent = recent.with_columns(takings=pl.col("actual") * pl.col(job.data.price))
    ahead, weight, levels = _ahead(job, rows, as_of), pl.col("takings") / recent["takings"].sum(), []
    for columns in [*job.aggregate_levels, job.data.keys]:
        node, level = ["level", *columns], pl.lit(level_name(columns)).alias("level")
        actual = ahead.with_columns(level).group_by(*node, "date").agg(pl.sum("actual"))
        losses = _beside(actual, forecast, node).group_by(node)
        losses = losses.agg(squared=SQUARED_ERROR.mean(), pinball=pinball(job.forecast.quantiles).mean())
        sold = recent.with_columns(level).group_by(node).agg(pl.sum("takings")).filter(pl.col("takings") > 0)
        wrmsse = weight.dot((pl.col("squared") / pl.col("squared_scale")).sqrt())
        wspl = weight.dot(pl.col("pinball") / pl.col("absolute_scale"))
        levels.append(losses.join(sold, node).join(scales, node).select(wrmsse=wrmsse, wspl=wspl))
    return pl.concat(levels).mean().row(0, named=True)


def faults(job: Job, rows: pl.DataFrame, forecast: pl.DataFrame, as_of: dt.date) -> list[str]:
    """What would make the errors of a forecast of every level meaningless."""
    found, dates, keys = [], forecast["date"].unique(), job.data.keys
    if len(dates) != job.forecast.horizon or dates.max() != last_forecast_date(job, rows, as_of):
        found.append("it does not cover the horizon")
    rising = [pl.lit(0), *(pl.col(f"q{level}") for level in job.forecast.quantiles), pl.lit(float("inf"))]
    sound = pl.all_horizontal(pl.col("mean").is_between(0, float("inf"), "left"), *map(pl.Expr.le, rising, rising[1:]))
    if not forecast.select(sound.all(ignore_nulls=False)).item():
        found.append("a mean or a quantile is missing, negative or out of order")
    ids = rows.select(*keys, *job.data.attributes).unique()
    leaves = forecast.filter(level=level_name(keys)).select(*keys, "date", "mean").join(ids, keys)
    for columns in job.aggregate_levels:
        sums = leaves.group_by(*columns, "date").agg(actual=pl.col("mean").cast(pl.Float64).sum())
        both = _beside(sums, forecast.filter(level=level_name(columns)), columns)
        if (both["mean"] - both["actual"]).abs().max() > 1e-4 * both["actual"].max():
            found.append(f"the leaves do not add up to {level_name(columns)}")
    return found


def _ahead(job: Job, rows: pl.DataFrame, as_of: dt.date) -> pl.DataFrame:
    return rows.filter(pl.col("date").is_between(as_of, last_forecast_date(job, rows, as_of), "right"))


def _beside(actual: pl.DataFrame, forecast: pl.DataFrame, ids: Sequence[str]) -> pl.DataFrame:
    values = pl.selectors.matches(r"^(mean|q0\.\d+)$")
    forecast = forecast.select(pl.col(ids).cast(pl.String), "date", values.cast(pl.Float64))
    return actual.join(forecast, [*ids, "date"], how="left").with_columns(values.fill_null(0))
