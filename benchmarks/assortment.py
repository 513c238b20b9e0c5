"""What the treatment of stock-outs and of launches gains on real sales.

    python -m benchmarks.assortment DATA [--only stockouts|detection|launches] [--windows N]

The first two tables run the whole job for each row.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.datasets import data_job
from benchmarks.samples import job_panel
from benchmarks.tables import show
from benchmarks.windows import ablation
from engine.forecasting.assortment import fit_launches
from engine.forecasting.distribution import quantiles
from engine.forecasting.distribution.demand import Demand
from engine.job.assortment import Launches
from engine.panel import Panel

TREATMENTS = {
    "ignore": {"stockouts.method": "ignore"},
    "mask (default)": {},
    "mask, proportional": {"stockouts.part_periods": "proportional"},
    "flag": {"stockouts.method": "flag"},
    "impute": {"stockouts.method": "impute"},
}
DETECTION = {"off (default)": {}, "on": {"stockouts.detect": True}}
HORIZON = 28


def launches_at(panel: Panel, history: int) -> pl.DataFrame:
    """For each young or coming series, the mean daily sales of the next 28 days, and each forecast of them."""
    past = panel.until(history, HORIZON)
    rows = np.flatnonzero((past.start > max(history - 56, 6)) & (past.start <= history + 21))
    truth = panel.sales[rows, history : history + HORIZON]
    on_sale = ~np.isnan(truth)
    recent = past.sales[:, -28:]
    rate = pl.Series(np.nansum(recent, axis=1) / np.sum(recent >= 0, axis=1).clip(1))
    established = pl.when(pl.Series(past.start <= history - 28)).then(rate)
    category = past.ids.select(established.mean().over("dept_id")).to_series().to_numpy()[rows]
    own = np.where(past.start[rows] < history, rate.to_numpy()[rows], category)

    launcher, given = fit_launches(past, Launches()), np.repeat(own[:, None], HORIZON, axis=1)
    ours = launcher.blend(past.take(rows), given)
    plain = replace(launcher, settings=Launches(analogues=0)).blend(past.take(rows), given)
    sold, due, days = np.nansum(truth, axis=1), (ours.mean * on_sale).sum(axis=1), on_sale.sum(axis=1)
    total = Demand(
        due[:, None], (due + ours.level_variance * due**2)[:, None], np.zeros(len(rows)), np.ones(len(rows), bool)
    )
    low, high = quantiles(total, [0.05, 0.95])[:, :, 0]
    forecasts = {"category mean": category, "own mean": own, "no analogues": (plain.mean * on_sale).sum(axis=1) / days}
    facts = {"age": history - past.start[rows], "truth": sold / days, "covered": (low <= sold) & (sold <= high)}
    return pl.DataFrame(facts | forecasts | {"default": due / days})


def launches(data: Path) -> pl.DataFrame:
    """RMSE of the mean daily sales over the next 28 days, from an origin every 28 days, by age."""
    panel = job_panel(data_job(data, "m5"))
    cases = pl.concat(launches_at(panel, history) for history in range(28, panel.timeline.history - HORIZON, 28))
    bands = {0: "no sales", 1: "1 to 14 days", 2: "15 to 28 days"}
    ages = ((pl.col("age").clip(0) + 13) // 14).replace_strict(bands, default="29 to 55 days")
    errors = pl.col("category mean", "own mean", "no analogues", "default") - pl.col("truth")
    return (
        cases.sort("age")
        .group_by(ages, maintain_order=True)
        .agg(pl.len().alias("cases"), errors.pow(2).mean().sqrt(), pl.mean("covered").alias("inside 90%"))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds m5, vn2 and fresh")
    parser.add_argument("--only", choices=["stockouts", "detection", "launches"])
    parser.add_argument("--windows", type=int, default=4, help="scored windows of each data set, at most")
    given = parser.parse_args()
    data = given.data.resolve()
    if given.only in (None, "stockouts"):
        whole_weeks = {name: settings for name, settings in TREATMENTS.items() if "proportional" not in name}
        tables = [
            ablation(data, name, variants, ["rmse", "wql", "bias"], given.windows)
            for name, variants in {"vn2": whole_weeks, "fresh": TREATMENTS}.items()
        ]
        show("Recorded stock-outs, scored on periods fully in stock", pl.concat(tables))
    if given.only in (None, "detection"):
        table = ablation(data, "m5", DETECTION, ["wrmsse", "wspl", "bias"], given.windows)
        show("Detected stock-outs, scored on recorded sales", table)
    if given.only in (None, "launches"):
        show("M5's launches: RMSE of the next 28 days' mean daily sales", launches(data))


if __name__ == "__main__":
    main()
