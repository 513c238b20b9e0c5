"""Run a job from the command line as of several past dates, and score the runs."""

import datetime as dt
import tempfile
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from benchmarks.datasets import ABLATION_WINDOWS, data_job, joined, write_job
from benchmarks.scoring import faults, leaf_errors, m5_errors, scales_file
from benchmarks.timings import time_run
from engine.evaluation.backtest_scores import Folds, score
from engine.evaluation.past_runs import hindsight
from engine.job import Job, load_job
from engine.metrics import figures
from engine.results import Result, open_run

COVERAGES = ("Leaves 80%", "Leaves 95%", "Aggregates 80%", "Aggregates 95%")


def score_windows(job: Job, dates: Sequence[dt.date]) -> tuple[pl.DataFrame, dict[str, float]]:
    """A row of errors for each window, and the `COVERAGES` over them all, in percent."""
    rows, runs, scored = joined(job), {}, []
    with tempfile.TemporaryDirectory() as scratch:
        for as_of in dates:
            runs[as_of], seconds = _run(job, as_of, Path(scratch, str(as_of)))
            forecast = runs[as_of].forecast.collect()
            if found := faults(job, rows, forecast, as_of):
                raise SystemExit(f"The forecast of {job.data.sales} as of {as_of} is not sound: {'; '.join(found)}.")
            errors = leaf_errors(job, rows, forecast.filter(level=runs[as_of].leaf_level), as_of)
            if scales_file(job).exists():
                errors |= m5_errors(job, rows, forecast, as_of)
            scored.append({"as_of": str(as_of), "seconds": seconds} | errors)
        return pl.DataFrame(scored), _coverage(job, runs)


def ablation(data: Path, name: str, variants: dict[str, dict], errors: list[str], windows: int) -> pl.DataFrame:
    """A row for each variant of the job's settings, with its mean errors over the data set's last windows."""
    job, dates = data_job(data, name), ABLATION_WINDOWS[name][-windows:]
    means = (score_windows(load_job(job, settings), dates)[0][errors].mean() for settings in variants.values())
    return pl.concat(means).select(pl.lit(name).alias("data"), pl.Series("setting", list(variants)), pl.all())


def _run(job: Job, as_of: dt.date, out: Path) -> tuple[Result, float]:
    """Later sales are blanked, so that they cannot leak. Their rows stay, for the prices and drivers."""
    out.mkdir()
    known = pl.when(pl.col("date") <= as_of).then(job.data.target)
    pl.read_parquet(str(job.data.sales)).with_columns(known).write_parquet(out / "sales.parquet")
    file = write_job(load_job(job, {"data.sales": out / "sales.parquet"}), out / "job.toml")
    seconds = time_run(file, out, "--as-of", as_of)["seconds"]
    return open_run(out), seconds


def _coverage(job: Job, runs: dict[dt.date, Result]) -> dict[str, float]:
    """By the backtest's own scoring. It reads each forecast's whole distribution, whichever quantiles were written."""
    with hindsight(job, None, None, 0) as (dataset, work, _):
        folds = {("forecast", dataset.timeline.dates.index_of(as_of) + 1): run for as_of, run in runs.items()}
        plan = Folds([first for _, first in folds], job.forecast.horizon, None, [], folds)
        levels = figures(score(plan, dataset, job.aggregate_levels, work), ["level"]).filter(model="forecast")
    shares = levels["coverage_80", "coverage_95"] * 100
    return dict(zip(COVERAGES, shares.row(-1) + shares.head(-1).mean().row(0), strict=True))
