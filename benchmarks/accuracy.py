"""M5's own measures on its last four windows, or the backtest's for each method of reconciliation.

python -m benchmarks.accuracy m5 DATA [--baseline] [--set SECTION.KEY=VALUE]
python -m benchmarks.accuracy methods DATA
"""

import argparse
import datetime as dt
from pathlib import Path

import polars as pl

import engine
from benchmarks import peers
from benchmarks.datasets import WINDOWS, data_job, joined
from benchmarks.scoring import m5_errors
from benchmarks.tables import show
from benchmarks.windows import score_windows
from engine.job import Job, load_job
from engine.job.load import parse_setting
from hierarchy import level_name

METHODS = ("auto", "bottom_up", "top_down", "mint_struct", "mint_var", "mint_shrink")


def baseline_wrmsse(job: Job, as_of: dt.date) -> float:
    """mlforecast's LightGBM, with its leaves summed to every level."""
    rows, keys = joined(job), job.data.keys
    leaves = peers.forecast("lightgbm", job, rows, as_of).join(rows[keys + job.data.attributes].unique(), keys)
    levels = (
        leaves.group_by(*columns, "date").agg(pl.sum("mean"), level=pl.lit(level_name(columns)))
        for columns in [*job.aggregate_levels, keys]
    )
    quantiles = {f"q{level}": "mean" for level in job.forecast.quantiles}
    return m5_errors(job, rows, pl.concat(levels, how="diagonal").with_columns(**quantiles), as_of)["wrmsse"]


def m5(data: Path, settings: list[str], baseline: bool) -> None:
    job = load_job(data_job(data, "m5"), dict(map(parse_setting, settings)))
    scored, coverage = score_windows(job, WINDOWS["m5"])
    table = scored.select(pl.col("as_of").alias("As of"), WRMSSE="wrmsse", WSPL="wspl")
    if baseline:
        table = table.with_columns(
            pl.Series("mlforecast's WRMSSE", [baseline_wrmsse(job, day) for day in WINDOWS["m5"]])
        )
    mean = table.mean().with_columns(pl.lit("**Mean**").alias("As of"))
    show(" with ".join(["Error on M5", *settings]), pl.concat([table, mean]), decimals=3)
    show("Outcomes inside each interval over the four windows, %", pl.DataFrame([coverage]), decimals=1)


def methods(data: Path, settings: list[str]) -> None:
    table: dict[str, list] = {"Method": [f"`{method}`" for method in METHODS]}
    for name in ("m5", "tourism"):
        job = load_job(data_job(data, name), dict(map(parse_setting, settings)))
        runs = (engine.backtest(job, settings={"hierarchy.method": method}) for method in METHODS)
        table[name] = [run.by_level.filter(model="forecast")["wrmsse"].mean() for run in runs]
    show("WRMSSE by `shelfcast backtest`, averaged over levels and four folds", pl.DataFrame(table))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["m5", "methods"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="SECTION.KEY=VALUE")
    parser.add_argument("--baseline", action="store_true", help="with m5: also score mlforecast's LightGBM")
    given = parser.parse_args()
    if given.part == "m5":
        m5(given.data, given.set, given.baseline)
    else:
        methods(given.data, given.set)


if __name__ == "__main__":
    main()
