"""A run folder that the release wrote must open whole.

format_1.tar.xz was made by commit 6f19073, on a generated retailer of 6 products and 2 stores whose sales end on
2026-05-07. To keep it small, only the three report.html files were left out.

    for day in 04 05 06; do shelfcast run data/job.toml --out out --as-of 2026-05-$day; done
    tar --exclude=report.html -cJf format_1.tar.xz data out
"""

import datetime as dt
import json
import tarfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import engine
from engine.results import open_run
from tests.report.pages import open_the_workbench

CHEAP = {"forecast.models": ["seasonal_naive"], "forecast.aggregate_models": ["seasonal_naive"]}


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    assert open_run(tmp_path / "out").manifest["format_version"] == 1
    return tmp_path


def stored(folder, table):
    return pl.read_parquet(folder / "out/latest" / table)


def test_it_is_explained(folder):
    line = stored(folder, "orders").sort("order").row(-1, named=True)
    node = {key: line[key] for key in ("sku", "store")}
    explanation = engine.explain(folder / "out", node)
    assert explanation.forecast == pytest.approx(stored(folder, "forecast").filter(**node)["mean"].sum(), rel=1e-4)
    assert explanation.steps["units"].sum() == pytest.approx(explanation.forecast, rel=1e-4)
    assert explanation.order == line["order"] == pytest.approx(explanation.order_steps["units"].sum())
    assert "An order arrives on 9 May 2026" in str(explanation)


def test_it_is_exported(folder):
    engine.export(folder / "out", folder / "orders.csv")
    exported, orders = pl.read_csv(folder / "orders.csv"), stored(folder, "orders").filter(pl.col("order") > 0)
    assert exported["order"].to_list() == orders.sort("sku", "store")["order"].to_list() != []


def test_it_opens_in_the_workbench(folder):
    lines = stored(folder, "orders").filter(pl.col("order") > 0).height
    assert open_the_workbench(open_run(folder / "out"))["orders"].startswith(f"{lines} lines")


def test_a_what_if_on_it_starts_from_its_own_figures(folder):
    prices = pl.read_parquet(folder / "data/prices").filter(pl.col("date") > dt.date(2026, 5, 6))
    answer = engine.what_if(folder / "out", prices.select("sku", "store", "date", pl.col("price") / 2))
    totals = {row["measure"]: row for row in answer.totals.to_dicts()}
    leaves = stored(folder, "forecast").drop_nulls(["sku", "store"])
    assert totals["units"]["planned"] == pytest.approx(leaves["mean"].sum(), rel=1e-4)
    assert totals["order"]["planned"] == stored(folder, "orders")["order"].sum()
    assert totals["units"]["change"] > 0 and totals["order"]["change"] > 0


def test_the_next_night_is_published_into_it_with_its_monitoring_history_whole(folder):
    before = stored(folder, "monitoring.parquet")
    night = engine.run(folder / "data/job.toml", folder / "out", settings=CHEAP)
    assert open_run(folder / "out").timeline.origin == night.timeline.origin == dt.date(2026, 5, 7)
    assert json.loads((night.folder / "alerts.json").read_text())["notes"] == []
    scores, key = stored(folder, "monitoring.parquet"), ["basis", "level", "origin", "date"]
    # The latest periods are scored again, and an aggregate's sales are then scaled for stock-outs a little differently.
    assert_frame_equal(
        scores.join(before, on=key, how="semi")[[*key, "count", "actual"]],
        before[[*key, "count", "actual"]],
        rel_tol=0.05,
    )
    newest = scores.filter(date=dt.date(2026, 5, 7))
    assert sorted(set(newest["origin"])) == [dt.date(2026, 5, day) for day in (4, 5, 6)]
