"""What a team would otherwise use, untuned: mlforecast's LightGBM, statsforecast's AutoETS and Chronos-2.

    python -m benchmarks.peers JOB --as-of DATE --out FOLDER [--peer lightgbm|ets|chronos]

Each forecasts the leaves only. LightGBM gives no quantiles. The job's tables must be Parquet files.
"""

import argparse
import datetime as dt
import importlib.util
import os
import warnings
from pathlib import Path

import polars as pl

from benchmarks.datasets import calendar_of, joined, last_forecast_date
from engine.job import Job, load_job
from engine.panel.calendar import DAILY, WEEKLY, Calendar


def forecast(peer: str, job: Job, rows: pl.DataFrame, as_of: dt.date) -> pl.DataFrame:
    """The keys, `date`, `mean` and any quantiles. `rows` is the joined data."""
    grid = _without_gaps(job, rows, as_of)
    past, future = grid.filter(pl.col("ds") <= as_of), grid.filter(pl.col("ds") > as_of).drop("y")
    with warnings.catch_warnings(action="ignore"):
        found = PEERS[peer](job, past, future, calendar_of(rows))
    found = found.with_columns(pl.selectors.float().fill_nan(0).clip(0))
    return future.select("unique_id", "ds", *job.data.keys).join(found, ["unique_id", "ds"]).rename({"ds": "date"})


def installed() -> list[str]:
    return [peer for peer in PEERS if peer != "chronos" or importlib.util.find_spec("chronos")]


def _without_gaps(job: Job, rows: pl.DataFrame, as_of: dt.date) -> pl.DataFrame:
    """A row for every period of every series, under Nixtla's names. An unknown sale repeats the last known one."""
    data, step = job.data, f"1{calendar_of(rows).offset}"
    series = rows.filter(pl.col("date") <= as_of).group_by(*data.keys, *data.attributes).agg(pl.min("date"))
    periods = pl.date_ranges("date", last_forecast_date(job, rows, as_of), step)
    grid = series.sort(data.keys).with_row_index("unique_id").with_columns(periods).explode("date")
    grid = grid.join(rows.drop(data.attributes), [*data.keys, "date"], how="left", maintain_order="left")
    sales = pl.col("actual").clip(0)
    if data.in_stock:
        sales = pl.when(pl.col(data.in_stock).cast(pl.Float64) > 0.5).then(sales)
    if data.in_stock or data.missing_rows == "unknown":
        sales = sales.forward_fill().over("unique_id")
    y = sales.fill_null(0).cast(pl.Float32)
    return grid.select("unique_id", *data.keys, *data.attributes, *_drivers(job), ds="date", y=y)


def _drivers(job: Job) -> list[str]:
    return [name for name in (job.data.price, *job.data.drivers) if name]


def _lightgbm(job: Job, past: pl.DataFrame, future: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """One recursive model for all series, with a Tweedie loss, lags, rolling means, the date, the ids and drivers."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import ExpandingMean, RollingMean, SeasonalRollingMean

    if calendar is DAILY:
        means = {lag: [*map(RollingMean, (7, 14, 28)), SeasonalRollingMean(7, 4)] for lag in (7, 14, 28)}
        features = list(range(7, 57, 7)), means | {1: [ExpandingMean()]}, ["month", "day", "weekday", "week"]
    else:
        means = {1: [ExpandingMean(), *map(RollingMean, (4, 13, 26))]}
        features = [1, 2, 3, 4, calendar.season], means, ["month", "week"]
    trees = {"n_estimators": 150, "learning_rate": 0.075, "num_leaves": 128, "min_child_samples": 100}
    loss = {"objective": "tweedie", "tweedie_variance_power": 1.1}
    learner = LGBMRegressor(**trees, **loss, colsample_bytree=0.8, force_row_wise=True, verbose=-1)
    ids, drivers = job.data.keys + job.data.attributes, _drivers(job)
    numbers = pl.concat([past, future], how="diagonal").with_columns(pl.col(pl.String).fill_null("").rank("dense"))
    numbers = numbers.with_columns(pl.col(ids + drivers).cast(pl.Float32))
    model = MLForecast({"mean": learner}, f"1{calendar.offset}", *features, num_threads=os.cpu_count())
    model.fit(numbers[: past.height], static_features=ids, dropna=False)
    ahead = numbers[past.height :].select("unique_id", "ds", *drivers)
    return model.predict(job.forecast.horizon, X_df=ahead if drivers else None)


def _ets(job: Job, past: pl.DataFrame, future: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """With normal quantiles. Weekly series get no season, since AutoETS cannot fit 52 seasonal states."""
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS, Naive

    widths = {level: round(200 * abs(level - 0.5)) for level in job.forecast.quantiles}
    model = AutoETS(1 if calendar is WEEKLY else calendar.season, alias="mean")
    found = StatsForecast([model], f"1{calendar.offset}", fallback_model=Naive()).forecast(
        df=past["unique_id", "ds", "y"], h=job.forecast.horizon, level=sorted({*widths.values()} - {0})
    )
    bounds = {f"q{q}": f"mean-{'hi' if q > 0.5 else 'lo'}-{width}" if width else "mean" for q, width in widths.items()}
    return found.select("unique_id", "ds", "mean", **bounds)


def _chronos(job: Job, past: pl.DataFrame, future: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Not fitted, but shown the drivers. Its mean is the average of the job's quantiles."""
    from chronos import Chronos2Pipeline

    levels, known = job.forecast.quantiles, ["unique_id", "ds", *_drivers(job)]
    found = Chronos2Pipeline.from_pretrained(os.environ.get("SHELFCAST_CHRONOS", "amazon/chronos-2")).predict_df(
        past.select(*known, "y").to_pandas(),
        future[known].to_pandas() if _drivers(job) else None,
        id_column="unique_id",
        timestamp_column="ds",
        target="y",
        prediction_length=job.forecast.horizon,
        quantile_levels=levels,
    )
    ids, quantiles = future.select("unique_id", "ds"), {f"q{level}": pl.col(str(level)).clip(0) for level in levels}
    return (
        pl.from_pandas(found)
        .cast(ids.schema)
        .select(*ids.columns, mean=pl.mean_horizontal(quantiles.values()), **quantiles)
    )


PEERS = {"lightgbm": _lightgbm, "ets": _ets, "chronos": _chronos}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", type=load_job)
    parser.add_argument("--as-of", type=dt.date.fromisoformat, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--peer", choices=list(PEERS), default="lightgbm")
    given = parser.parse_args()
    found = forecast(given.peer, given.job, joined(given.job), given.as_of)
    found.write_parquet(given.out / "forecast.parquet", mkdir=True)


if __name__ == "__main__":
    main()
