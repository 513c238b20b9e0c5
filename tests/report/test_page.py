import datetime as dt

import numpy as np
import polars as pl
import pytest

from engine.api import backtest, replay
from engine.pipeline import nightly as pipeline
from engine.report import explorer, today, write_backtest, write_replay
from engine.report.digest import read_digest
from engine.report.explain import explain
from engine.report.picks import pick_nodes
from engine.report.words import about, exactly, percent
from tests.panels import MONDAY, job_of, long_table
from tests.report.pages import Read, open_the_workbench


@pytest.fixture(scope="module")
def page(shop):
    return Read(shop.folder / "report.html")


def test_the_orders_are_the_published_ones_with_the_dearest_first(shop, page):
    orders = shop.orders.filter(pl.col("order") > 0).collect().sort(-pl.col("order"), "sku")
    listed = [(row[0], row[4]) for row in page.rows if row[1:] and row[1].startswith("Arrives")]
    assert listed == [(sku, f"{order:.0f}") for sku, order in orders.select("sku", "order").rows()] != []


def test_a_held_order_and_an_empty_shelf_lead_the_exceptions(shop, page):
    held = shop.orders.filter(sku="p0011").collect()["held_back"].item()
    first, second = [row for row in page.rows if len(row) == 3][:2]
    reason = f"An order of {held:.0f} is held back: the inventory table does not have it"
    by_sku = {row[0]: row[1:] for row in (first, second)}
    assert by_sku["p0011"] == [reason, f"{2 * held:.0f}"]
    assert "short before an order can arrive" in by_sku["p0010"][0]
    assert float(first[2]) >= float(second[2])


def test_a_list_that_is_cut_says_how_much_is_left_out(shop, monkeypatch):
    monkeypatch.setattr(today, "ORDER_LINES", 1)
    rows = today.decisions(shop, read_digest(shop)).section.cards[0].body.rows
    rest = shop.orders.filter(pl.col("order") > 0).collect()["order"].sort(descending=True)[1:]
    assert [rows[1].cells[0], rows[1].cells[-1]] == [f"{len(rest)} more, not on this page", about(2 * rest.sum())]


def test_the_bands_are_the_published_quantiles(shop, page):
    node = next(node for node in page.nodes if node["ids"][0] == "p0005")
    published = shop.forecast.filter(sku="p0005").select("mean", "q0.025", "q0.975", "q0.1", "q0.9").collect()
    np.testing.assert_allclose(node["future"], published.to_numpy().T, rtol=1e-3)


def test_scenarios_are_quantiles_of_the_weekly_total_and_not_sums_of_daily_ones(shop, page):
    total = next(node for node in page.nodes if node["level"] == "total")
    weeks = shop.totals(shop.nodes.filter(level="total").collect(), levels=explorer.SCENARIOS)
    np.testing.assert_allclose(total["scenarios"][:-1], weeks["q0.1", "mean", "q0.9", "q0.99"].to_numpy(), rtol=1e-3)
    assert total["scenarios"][0][2] < sum(total["future"][4][:7])


def test_the_error_by_level_is_the_accuracy_tables(shop, page):
    sums = shop.table("accuracy").filter(level="aisle", model="forecast").collect()
    row = next(row for row in page.rows if row[:1] == ["aisle"])
    assert row[1] == f"{sums['absolute_error'].sum() / sums['actual'].sum():.1%}"


def test_a_page_short_of_room_keeps_the_largest_and_the_named(shop):
    digest = read_digest(shop)
    smallest = digest.leaves.filter(pl.col("id0") == "p0000")["row"].item()
    picked = pick_nodes(shop, digest, [smallest], 6)
    assert picked["id1"][:2].to_list() == [None, "a2"]
    assert set(picked["id0"].drop_nulls()) == {"p0000", "p0009", "p0010", "p0011"}


def test_earlier_forecasts_are_scored_on_the_next_nights_page(shop_job, tmp_path):
    pipeline.run(shop_job.model_copy(update={"stock": None}), tmp_path, MONDAY + dt.timedelta(132))
    result = pipeline.run(shop_job, tmp_path)
    sums = result.table("monitoring").filter(level="total").collect()
    row = next(row for row in Read(result.folder / "report.html").rows if row[:1] == ["total"])
    assert row[1] == f"{sums['absolute_error'].sum() / sums['actual'].sum():.1%}"


@pytest.mark.parametrize(
    ("units", "every", "settings", "expected"),
    [
        (np.full((1, 2), 3), "d", {}, "Not measured"),
        (np.zeros((2, 60)), "d", {"stock__service_level": 0.9}, "Nothing needs ordering today."),
        (np.arange(180).reshape(3, 60), "w", {"hierarchy__levels": []}, "Forecast for 3 weeks"),
        (np.arange(80).reshape(2, 40) / 7, "mo", {}, "Forecast for 3 months"),
    ],
)
def test_a_bare_job_gets_a_sound_page(units, every, settings, expected, tmp_path):
    offset = pl.format(f"{{}}{every}", (pl.col("date") - MONDAY).dt.total_days())
    sales = long_table(units).with_columns(date=pl.lit(dt.date(2021, 2, 1)).dt.offset_by(offset))
    result = pipeline.run(job_of(sales, 3, forecast__models=["smoothed"], **settings), tmp_path)
    page = Read(result.folder / "report.html")
    assert expected in page.text
    assert not {"nan", "None", "inf"} & set(page.text.replace("%", " ").split())
    assert sum(node["level"] == "sku" for node in page.nodes) == len(units)
    assert explain(result, {}).forecast == pytest.approx(result.forecast.filter(level="sku").collect()["mean"].sum())
    assert f" {len(units)} series" in open_the_workbench(result)["forecast"]


def test_a_replays_page_draws_cost_against_quantile(shop_job, tmp_path):
    played = replay(shop_job, rounds=2)
    write_replay(played, tmp_path / "replay.html")
    cost = Read(tmp_path / "replay.html").figures[-1]["data"][0]
    assert cost["x"] == played.by_quantile["quantile"].to_list()
    np.testing.assert_allclose(cost["y"], played.by_quantile["cost"], rtol=1e-5)


def test_a_backtests_page_sets_the_forecast_beside_the_baselines(shop_job, tmp_path):
    tested = backtest(shop_job, folds=2)
    write_backtest(tested, tmp_path / "backtest.html")
    written, leaves = Read(tmp_path / "backtest.html"), tested.by_level.filter(level="sku")
    rows = [row[:2] for row in written.rows if row]
    assert [wape for _, wape in rows[:4]] == [f"{wape:.1%}" for wape in leaves["wape"]]
    assert f"Error (WAPE)\n{leaves['wape'][0]:.1%}\nper series and day, on {leaves['count'][0]:.0f} obs" in written.text
    assert {name for name, _ in rows[:4]} == {"Forecast", "Naive", "Seasonal naive", "Moving average"}


def test_with_no_inventory_the_page_says_so_and_no_shelf_is_said_to_run_out(tmp_path):
    job = job_of(long_table(np.full((2, 40), 9)), forecast__models=["smoothed"], stock__lead_time=3)
    text = Read(pipeline.run(job, tmp_path).folder / "report.html").text
    assert "nothing is taken to be on hand" in text
    assert "Runs out early" not in text


def test_a_note_on_the_data_stands_with_the_decisions(tmp_path):
    sales = long_table(np.full((2, 40), 9))
    result = pipeline.run(job_of(sales), tmp_path, sales["date"].max() + dt.timedelta(3))
    text = Read(result.folder / "report.html").text
    assert text.index("The sales end on") < text.index("Scenarios")


def test_ids_may_have_the_names_of_the_runs_own_figures(tmp_path):
    sales = long_table(np.full((2, 40), 9), price=2.0).with_columns(reason=pl.lit("r")).rename({"sku": "elasticity"})
    job = job_of(sales, data__keys="elasticity", data__attributes="reason", data__price="price", stock__lead_time=1)
    result = pipeline.run(job, tmp_path)
    assert explain(result, {"elasticity": "p0000"}).order == result.orders.collect()["order"][0] > 0
    assert open_the_workbench(result)["orders"].startswith("2 lines")


def test_estimates_are_rounded_and_orders_are_not():
    assert [about(n) for n in (43505.9, 12.345, 0.4567, -1e-5, 0, None)] == ["43,500", "12.3", "0.46", "0", "0", "–"]
    assert [exactly(n) for n in (43506, 1200, 2.5)] == ["43,506", "1,200", "2.5"]
    assert [percent(n) for n in (0.1234, 2.5, float("nan"))] == ["12.3%", "250%", "–"]
