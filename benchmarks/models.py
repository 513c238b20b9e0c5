"""Every model's accuracy and CPU cost, on small fixed samples of real data.

python -m benchmarks.models DATA [--models NAME...] [--series N] [--few N]

Each model runs alone through the whole pipeline, bottom-up, and its leaves are scored on the data's last horizon.
Scores are ratios to those of `ets` on the same series. A model whose extra is missing is passed over.
"""

import argparse
import functools
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from benchmarks.samples import job_panel, sampled_job
from benchmarks.scoring import SQUARED_ERROR, pinball
from benchmarks.tables import show
from engine import InputError
from engine.job import Job, load_job
from engine.models import registry
from engine.panel import Panel
from engine.pipeline.nightly import run

DATA = ("m5", "breakfast", "tourism")
SLOW_SECONDS = 0.01
"""Models that take longer than this for a series get the smaller sample."""


@functools.cache
def sample(data: Path, name: str, series: int) -> tuple[Job, pl.DataFrame, Panel]:
    """The job for the leaves alone, all its sales, and its panel one horizon before they end."""
    job = sampled_job(data, name, series)
    assert isinstance(job.data.sales, pl.DataFrame)
    sales = job.data.sales.select(pl.col(job.data.keys).cast(pl.String), date=job.data.date, actual=job.data.target)
    as_of = sales["date"].unique().sort()[-job.forecast.horizon - 1]
    leaves_only = job.model_dump(include={"data", "forecast"}, exclude_unset=True)
    return load_job(leaves_only, {"hierarchy.method": "bottom_up"}), sales, job_panel(job, as_of)


@functools.cache
def losses(data: Path, name: str, series: int, model: str) -> tuple[float, float]:
    """The sum of the series' RMSEs, and the pinball loss over the job's quantiles."""
    job, sales, panel = sample(data, name, series)
    as_of, keys = panel.timeline.origin, job.data.keys
    with tempfile.TemporaryDirectory() as out:
        forecast = run(load_job(job, {"forecast.models": [model]}), out, as_of, report=False).forecast.collect()
    both = forecast.join(sales.drop_nulls(), on=[*keys, "date"])
    rmse = both.group_by(keys).agg(rmse=SQUARED_ERROR.mean().sqrt())["rmse"]
    return float(rmse.sum()), both.select(pinball(job.forecast.quantiles).sum()).item()


def cpu_seconds() -> float:
    """With finished child processes, since Prophet fits in one."""
    return time.process_time() + os.times().children_user + os.times().children_system


def cost(data: Path, name: str, series: int, model: str) -> dict[str, str]:
    *_, panel = sample(data, name, series)
    began = cpu_seconds()
    predictor = registry.build(model).fit(panel)
    fitted = cpu_seconds()
    predictor.predict(panel)
    each = (cpu_seconds() - fitted) / len(panel) * 1e3
    return {"Fit, s": f"{fitted - began:.1f}", "Series, ms": np.format_float_positional(each, 2, False, False, "-")}


def score(data: Path, series: int, model: str) -> dict:
    row: dict = {"Model": f"`{model}`", "Series": series}
    for name in DATA:
        own, reference = (losses(data, name, series, which) for which in (model, "ets"))
        row[name] = f"{own[0] / reference[0]:.2f} / {own[1] / reference[1]:.2f}"
    return row | cost(data, "m5", series, model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help=f"the folder that holds {', '.join(DATA)}")
    parser.add_argument("--models", nargs="+", default=list(registry.CATALOGUE))
    parser.add_argument("--series", type=int, default=300, help="of each data set")
    parser.add_argument("--few", type=int, default=16, help="the same, for the slow models")
    given, rows = parser.parse_args(), []
    for model in given.models:
        try:
            registry.build(model)
        except InputError as missing:
            print(missing, file=sys.stderr)
            continue
        series = given.few if registry.seconds_per_series(model) > SLOW_SECONDS else given.series
        with threadpool_limits(1):  # Threads that spin while they wait would count as CPU time.
            rows.append(score(given.data, series, model))
        print(*rows[-1].values(), sep="  ", file=sys.stderr)
    show("RMSE / pinball loss, over that of ets; CPU time on M5", pl.DataFrame(rows))


if __name__ == "__main__":
    main()
