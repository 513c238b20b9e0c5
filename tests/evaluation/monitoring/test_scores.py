from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from engine.evaluation.monitoring import watch
from engine.results import open_run
from tests.evaluation.monitoring.nights import date
from tests.evaluation.monitoring.runs import RATE, SERIES, Folder, poisson

SALES = poisson()


def test_a_first_run_writes_only_an_empty_list_of_alerts(tmp_path):
    out = Folder(tmp_path)
    assert out.night(50, SALES) == out.file["alerts"] == []
    assert open_run(out.runs[0]).table("monitoring") is None


def test_every_step_is_scored_once_though_only_one_run_is_kept(tmp_path):
    out = Folder(tmp_path, keep=1)
    for day in range(50, 60):
        out.night(day, SALES, mean=day / 2.7)
    pairs = [(origin, step) for origin in range(50, 59) for step in range(1, 6) if origin + step < 60]
    leaves = out.scores.filter(level="sku")
    assert leaves.select("origin", "date", "step").rows() == [(date(o), date(o + step), step) for o, step in pairs]
    errors = [np.abs(origin / 2.7 - SALES[:, origin + step]).sum() for origin, step in pairs]
    assert leaves["absolute_error"].to_list() == pytest.approx(errors)
    assert out.scores.filter(level="total")["actual"].to_list() == [SALES[:, o + step].sum() for o, step in pairs]


def test_a_rerun_replaces_tonights_forecast_and_a_run_as_of_the_past_changes_nothing(tmp_path):
    plain, messy = Folder(tmp_path / "plain"), Folder(tmp_path / "messy")
    for day in range(50, 56):
        plain.night(day, SALES)
        messy.night(day, SALES, mean=99.0)
        messy.night(day, SALES)
        if day == 53:
            messy.night(51, SALES, mean=99.0)
    assert_frame_equal(plain.scores, messy.scores)


def test_a_job_that_runs_weekly_is_scored_in_full(tmp_path):
    out = Folder(tmp_path)
    out.news([50, 57, 64], SALES, horizon=10)
    assert out.scores.filter(level="total")["step"].to_list() == [*range(1, 11), *range(1, 8)]


def test_sales_that_come_late_are_scored_when_they_come(tmp_path):
    out, late = Folder(tmp_path), SALES.copy()
    late[:, 52] = np.nan
    out.news([50, 51, 52], late)
    assert out.scores["date"].max() == date(51)
    out.night(53, SALES)
    assert out.scores.filter(level="sku", date=date(52))["count"].to_list() == [SERIES, SERIES]


def test_stock_outs_are_left_out_of_leaves_and_made_up_in_aggregates(tmp_path):
    out, shown = Folder(tmp_path), np.ones(SALES.shape)
    shown[:36, 51:] = 0
    assert out.news(range(50, 58), SALES * shown, shown=shown) == []
    assert out.scores.filter(level="sku")["count"].unique().to_list() == [SERIES - 36]
    assert out.scores.filter(level="total")["actual"].mean() == pytest.approx(RATE * SERIES, rel=0.02)


def test_a_changed_job_keeps_its_history_and_starts_afresh(tmp_path):
    out = Folder(tmp_path)
    out.news([50, 51, 52], SALES)
    before = out.scores
    out.news([53, 54], SALES, key="item", horizon=3)
    out.news([55, 56], SALES, key="item", horizon=8)
    assert_frame_equal(out.scores.filter(pl.col("basis") == "daily units by sku"), before)
    assert out.scores.filter(level="item")["origin"].unique().to_list() == [date(53), date(54), date(55)]


def test_a_large_level_is_sampled_alike_every_night(tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "TUNING", replace(watch.TUNING, cells=25 * 5 * 28))
    out = Folder(tmp_path)
    out.news(range(50, 55), SALES)
    assert set(out.scores.select("level", "count").rows()) == {("total", 1), ("category", 4), ("sku", 20)}


def test_a_damaged_run_costs_neither_the_night_nor_the_history(tmp_path):
    out = Folder(tmp_path, keep=2)
    out.news([50, 51, 52], SALES)
    (out.runs[0] / "forecast" / "all.parquet").write_bytes(b"damaged")
    out.night(53, SALES)
    assert "could not be read" in out.file["notes"][0]
    assert out.scores.filter(level="total", origin=date(50))["step"].to_list() == [1, 2, 3]
