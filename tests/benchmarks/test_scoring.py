"""The scorer and the VN2 replay, on cases that can be worked out by hand."""

import datetime as dt
import math

import polars as pl
import pytest

from benchmarks import vn2
from benchmarks.scoring import faults, leaf_errors, m5_errors
from engine.job import load_job

AS_OF, TOMORROW = dt.date(2024, 1, 1), dt.date(2024, 1, 2)
DATA = {"sales": "unused", "keys": ["sku"], "date": "date", "target": "units", "price": "price"}
JOB = load_job({"data": DATA, "forecast": {"horizon": 1, "quantiles": [0.25, 0.75]}})
ROWS = pl.DataFrame(
    {"sku": [*"abab"], "date": [AS_OF] * 2 + [TOMORROW] * 2, "actual": [1.0, 1, 4, 6], "price": [1.0, 3, 1, 3]}
)
FORECAST = pl.DataFrame(
    [("total", None, 9.0, 8.0, 12.0), ("sku", "a", 7.0, 6.0, 8.0), ("sku", "b", 2.0, 1.0, 3.0)],
    ["level", "sku", "mean", "q0.25", "q0.75"],
    orient="row",
).with_columns(date=TOMORROW)
PINBALL_A, PINBALL_B = (0.75 * 2 + 0.25 * 4) / 2, (0.25 * 5 + 0.75 * 3) / 2


def test_errors_of_the_leaves_and_of_their_sum():
    expected = {"rmse": math.sqrt(25 / 2), "bias": -0.1, "wql": 2 * (PINBALL_A + PINBALL_B) / 10, "upper": 1}
    assert leaf_errors(JOB, ROWS, FORECAST[1:], AS_OF) == pytest.approx(expected)


def test_a_series_with_no_forecast_counts_as_zero_and_a_stock_out_does_not_count():
    assert leaf_errors(JOB, ROWS, FORECAST[1], AS_OF)["rmse"] == pytest.approx(math.sqrt((9 + 36) / 2))
    job, rows = load_job(JOB, {"data.in_stock": "shelf"}), ROWS.with_columns(shelf=pl.Series([1.0, 1, 1, 0.9]))
    assert leaf_errors(job, rows, FORECAST[1:], AS_OF)["rmse"] == pytest.approx(3)


def test_m5_weights_each_node_by_its_takings_and_each_level_alike(tmp_path):
    scales = FORECAST["level", "sku"].with_columns(squared_scale=pl.Series([4.0, 9, 1]), absolute_scale=2.0)
    scales.write_parquet(tmp_path / "scales.parquet")
    job = load_job(JOB, {"data.sales": tmp_path / "sales.parquet"})
    wrmsse = (1 / 2 + (0.25 * 3 / 3 + 0.75 * 4 / 1)) / 2
    wspl = (0.5 / 2 + (0.25 * PINBALL_A + 0.75 * PINBALL_B) / 2) / 2
    assert m5_errors(job, ROWS, FORECAST, AS_OF) == pytest.approx({"wrmsse": wrmsse, "wspl": wspl})


@pytest.mark.parametrize(
    ("column", "values", "fault"),
    [
        ("mean", [10.0, 7, 2], "do not add up"),
        ("q0.75", [12.0, 5, 3], "out of order"),
        ("q0.75", [12.0, None, 3], "missing"),
        ("q0.75", [12.0, math.nan, 3], "missing"),
        ("date", [AS_OF] * 3, "horizon"),
    ],
)
def test_an_unsound_forecast_is_noticed(column, values, fault):
    assert faults(JOB, ROWS, FORECAST, AS_OF) == []
    (found,) = faults(JOB, ROWS, FORECAST.with_columns(pl.Series(column, values)), AS_OF)
    assert fault in found


def steady(weeks):
    dates = [AS_OF + week * vn2.WEEK for week in range(-60, weeks + 1)]
    return pl.DataFrame({"sku": "a", "date": dates, "units": 10, "in_stock": True})


@pytest.mark.parametrize(("order", "cost"), [(0, 10), (5, 0.2 * 5 + 5), (25, 0.2 * (25 + 15))])
def test_vn2_counts_costs_from_the_first_arrival(order, cost):
    """The opening stock lasts three weeks, so the fourth has only the first order to live on."""

    def policy(job, sales, stock, today):
        assert sales["date"].max() == today
        return stock.select("sku", order=order * (today == AS_OF))

    assert vn2.cost(policy, JOB, steady(4), AS_OF, rounds=2) == pytest.approx(cost)


def test_vn2s_rule_orders_up_to_four_weeks_of_sales():
    stock = pl.DataFrame({"sku": "a", "on_hand": 12, "due_1": 3, "due_2": 4})
    assert vn2.benchmark_rule(JOB, steady(0), stock, AS_OF)["order"].item() == 21
