"""Terms, calendars, holds and faulty stock records."""

import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

from engine import InputError
from engine.job import load_job
from engine.supply.horizon import periods_needed
from tests.supply.shop import HISTORY, SUNDAY, demand_of, job_with, orders_for, panel_for, plan_orders, tables

TEN = demand_of([10] * 4)
STEADY = demand_of([10] * 4, 0)


def test_the_inventory_table_beats_rules_and_rules_beat_the_job():
    rules = [{"where": {"aisle": "odd"}, "service_level": 0.99}, {"where": {"item": ["0000003"]}, "underage_cost": 1}]
    columns = {"service_level": [None, None, 0.6, None]}
    orders = orders_for(TEN, columns=columns, underage_cost=4, overage_cost=1, rules=rules)
    assert orders["order"].to_list() == stats.poisson(10).ppf([0.8, 0.99, 0.6, 0.5]).tolist()


def test_costs_follow_from_the_unit_cost_the_price_and_the_holding_rate():
    panel = panel_for(TEN, price=np.full((4, HISTORY + 40), 5.0, np.float32))
    derived = orders_for(TEN, panel=panel, unit_cost=4, holding_rate=0.36525)
    assert_frame_equal(derived, orders_for(TEN, underage_cost=1, overage_cost=0.004, unit_cost=4))
    discarded = orders_for(TEN, unit_cost=1, unit_price=4, leftover="discarded")
    assert discarded["order"][0] == stats.poisson(10).ppf(0.75)


@pytest.mark.parametrize("stock", [{}, {"unit_cost": 5, "unit_price": 4}])
def test_without_a_target_or_a_margin_the_service_level_is_95_percent(stock):
    orders = plan_orders(job_with(**stock), panel_for(TEN), TEN, None, None)
    assert orders.frame["order"].to_list() == [stats.poisson(10).ppf(0.95)] * 4
    assert orders.frame["expected_cost"].is_null().all()
    assert orders.counts == {"default_service_level": 4, "series_taken_as_empty_with_no_inventory": 4}


def test_demand_lost_before_the_arrival_is_not_bought_again():
    due = np.zeros((4, 9))
    due[1, 0], due[2, 2], due[3, 8] = 25, 25, 25
    orders = orders_for(STEADY, due=due, lead_time=3, review_period=2)
    assert orders["order"].to_list() == [20, 20, 5, 20]
    assert orders["on_order"].to_list() == [0, 25, 25, 25]


def test_an_open_order_late_in_the_cover_does_not_serve_the_days_before_it():
    due = np.zeros((4, 7))
    due[:, 5] = [0, 10, 20, 500]
    assert orders_for(STEADY, due=due, review_period=7)["order"].to_list() == [70, 60, 50, 50]


def test_order_and_delivery_days_set_the_arrival_and_the_cover():
    columns = {"order_days": ["Sun", "sun, wed", "Monday", None], "delivery_days": [None, None, None, "thu;sat"]}
    orders = orders_for(STEADY, columns=columns, lead_time=1)
    assert [day.strftime("%a") for day in orders["arrival_date"]] == ["Tue", "Tue", "Tue", "Thu"]
    assert orders["order"].to_list() == [70, 30, 0, 20]
    assert orders["reason"].to_list() == [None, None, "not_an_order_day", None]


def test_the_horizon_asked_for_is_enough_on_any_weekday():
    random = np.random.default_rng(0)
    names = np.array(["mon", "tue", "wed", "thu", "fri", "sat", "sun"])
    days = {
        name: [" ".join(random.choice(names, 2)[: 1 + i % 2]) for i in range(300)]
        for name in ("order_days", "delivery_days")
    }
    inventory, _ = tables(
        np.zeros(300), lead_time=random.integers(0, 4, 300), review_period=random.integers(1, 4, 300), **days
    )
    job = job_with(inventory=inventory, leftover="discarded")
    demand = demand_of(np.ones(300), periods=periods_needed(job))
    for shift in range(7):
        orders = plan_orders(job, panel_for(demand, SUNDAY + dt.timedelta(shift)), demand, inventory, None).frame
        arrivals = orders["arrival_date"].dt.strftime("%a").str.to_lowercase()
        assert all(day in allowed for day, allowed in zip(arrivals, days["delivery_days"], strict=True))


def test_weekdays_need_daily_data():
    panel = panel_for(TEN)
    with pytest.raises(InputError, match="order_days needs daily data"):
        orders_for(TEN, panel=replace(panel, timeline=replace(panel.timeline, frequency="weekly")), order_days="mon")


def test_a_display_stays_on_the_shelf_after_expected_demand():
    demand = demand_of([10, 10, 0.001, 0.001], 0)
    assert orders_for(demand, [0, 30, 0, 6], min_display=6)["order"].to_list() == [16, 0, 6, 0]


def test_a_shelf_life_caps_the_cover():
    lumpy = demand_of([10] * 4, 20)
    orders = orders_for(lumpy, columns={"shelf_life": [None, 3, 3, 0], "pack_size": [1, 1, 12, 1]}, service_level=0.99)
    free = stats.nbinom(10 / 19, 1 / 20).ppf(0.99)
    assert orders["order"].to_list() == [free, 30, 24, free]
    assert orders_for(STEADY, review_period=7, shelf_life=4)["order"][0] == 40


def test_stock_that_expires_before_the_arrival_does_not_count():
    orders = orders_for(STEADY, [500] * 4, columns={"shelf_life": [2, 3, 4, None]}, lead_time=3)
    assert orders["order"].to_list() == [10, 10, 0, 0]


def test_a_service_level_is_not_left_with_an_empty_shelf_by_a_large_pack():
    demand = demand_of([0.1, 0.1, 0.001])
    assert orders_for(demand, [0, 1, 0], service_level=0.95, pack_size=48)["order"].to_list() == [48, 0, 0]


def test_nothing_is_ordered_for_a_cover_that_is_closed():
    closed = np.zeros((4, HISTORY + 40), bool)
    closed[1, HISTORY + 2 :], closed[2, HISTORY + 3 :], closed[3, : HISTORY + 2] = True, True, True
    orders = orders_for(STEADY, panel=panel_for(STEADY, closed=closed), lead_time=2, review_period=3, min_display=1)
    assert orders["order"].to_list() == [31, 0, 11, 31]
    assert orders["reason"].to_list() == [None, "closed", None, None]


def test_an_absurd_order_is_cut_to_the_ordinary_one_but_a_new_product_or_one_pack_is_not():
    demand = demand_of([500, 500, 1, 1], 0)
    sales = np.ones((4, HISTORY), np.float32)
    sales[1] = np.nan
    orders = orders_for(demand, panel=panel_for(demand, sales=sales), columns={"pack_size": [1, 1, 24, 10_000]})
    assert orders["order"].to_list() == [1, 500, 24, 0]
    assert orders["held_back"].to_list() == [499, 0, 0, 10_000]
    assert orders["reason"][0] == "far_beyond_past_sales"


def test_a_series_that_stopped_selling_is_held_but_a_spare_part_or_a_seasonal_one_is_not():
    demand = demand_of([0.02, 0.02, 5], 3)
    sales = np.zeros((3, HISTORY), np.float32)
    sales[[0, 2], :10], sales[1, 10] = 20, 1
    panel = panel_for(demand, sales=sales)
    orders = orders_for(
        demand, panel=replace(panel, timeline=replace(panel.timeline, frequency="weekly")), fill_rate=0.9
    )
    assert orders["reason"].to_list() == ["stopped_selling", None, None]
    assert (orders["order"] > 0).to_list() == [False, True, True]


@pytest.mark.parametrize(("handling", "order"), [("hold", 0), ("empty", 10)])
def test_a_series_missing_from_the_inventory_is_counted_and_by_default_held(handling, order):
    inventory = tables([4, -7, 0, 0])[0].head(3).with_columns(pl.col("on_hand").replace(0, None))
    orders = plan_orders(job_with(missing_inventory=handling), panel_for(STEADY), STEADY, inventory, None)
    assert orders.frame["order"].to_list() == [6, 10, order, order]
    assert orders.frame["held_back"].to_list() == [0, 0, 10 - order, 10 - order]
    assert orders.counts["series_missing_from_inventory"] == 2
    assert orders.counts["orders_held_missing_from_inventory"] == (0 if order else 2)
    assert orders.counts["negative_stock_taken_as_zero"] == 1


@pytest.mark.parametrize(("overdue", "order"), [("expected", 6), ("cancelled", 10)])
def test_an_overdue_order_arrives_at_once_or_never(overdue, order):
    late = pl.DataFrame({"item": ["0000000", "0000001", "stranger"], "period": [-3, 0, 0], "quantity": [4, -4, 4]})
    orders = plan_orders(job_with(overdue=overdue), panel_for(STEADY), STEADY, None, late)
    assert orders.frame["order"].to_list() == [order, 10, 10, 10]
    assert orders.counts[f"overdue_orders_{overdue}"] == orders.counts["open_orders_without_a_quantity"] == 1


def test_an_order_long_overdue_is_dropped_and_its_line_says_so():
    late = pl.DataFrame({"item": ["0000000", "0000001", "0000002"], "period": [-180, -20, -50], "quantity": 2000})
    inventory, _ = tables([0] * 4, lead_time=[0, 0, 30, 0])
    orders = plan_orders(job_with(inventory=inventory), panel_for(STEADY), STEADY, inventory, late)
    assert orders.frame["order", "on_order", "reason"].rows()[:3] == [
        (10, 0, "stale_open_order"),
        (0, 2000, None),
        (0, 2000, None),
    ]
    assert orders.counts["stale_open_orders_dropped"] == 1


def test_a_mistyped_stock_gets_the_ordinary_order_but_real_overstock_gets_none():
    demand = demand_of([50, 50, 1, 2000], 0)
    orders = orders_for(demand, [155_000, 4000, 900, 155_000], review_period=7)
    assert orders["order"].to_list() == [350, 0, 0, 0]
    assert orders["reason"].to_list() == ["implausible_stock", None, None, None]
    assert orders_for(demand, [155_000] * 4, hold_above=1000)["order"].sum() == 0


@pytest.mark.parametrize("pack", [11.34, 2.5, 0.454, 7 / 3])
def test_a_fractional_pack_is_bought_in_whole_packs_close_to_the_need(pack):
    units, packs = (orders_for(TEN, review_period=4, pack_size=size)["order"][0] for size in (1, pack))
    assert abs(packs - units) < max(pack, 1) and packs / pack == pytest.approx(round(packs / pack))


def test_an_order_that_misses_its_target_says_why():
    columns = {"pack_size": [1, 12, 1, 1], "shelf_life": [None, None, 1, None]}
    orders = orders_for(TEN, columns=columns, service_level=0.85, remaining=np.array([np.inf, np.inf, np.inf, 1]))
    assert orders["reason"].to_list() == [None, "pack_size", "shelf_life", "delisting"]
    assert (orders["stockout_chance"] > 0.15).to_list() == [False, True, True, True]


def test_the_last_order_before_a_delisting_is_the_newsvendors_and_no_pack_is_bought_to_be_left_over():
    demand, last = demand_of([100, 3, 100, 100]), np.array([1, 1, 1, 300])
    columns = {"pack_size": [1, 128, 128, 1], "min_display": [9, 0, 0, 0]}
    orders = orders_for(demand, columns=columns, remaining=last, service_level=0.99, unit_cost=3, unit_price=4)["order"]
    assert abs(orders[0] - stats.poisson(100).ppf(0.25)) <= 1
    assert orders[1:].to_list() == [0, 128, stats.poisson(100).ppf(0.99)]


def test_the_shortage_before_the_next_delivery_follows_the_forecast_and_the_dated_receipts():
    demand = demand_of(np.tile([1, 1, 1, 9, 9] * 8, (4, 1)), 0)
    due = np.zeros((4, 30))
    due[1, 2], due[2, 25] = 50, 500
    orders = orders_for(demand, [7, 1, 0, 30], due, lead_time=5)
    assert orders["expected_shortage"].to_list() == pytest.approx([14, 1, 21, 0], abs=1e-3)
    assert [day and (day - SUNDAY).days for day in orders["stockout_date"]] == [4, 2, 1, None]


@pytest.mark.parametrize(
    ("column", "value"),
    [("service_level", 95), ("lead_time", -1), ("lead_time", 1.5), ("lead_time", 1e9), ("order_days", "someday")],
)
def test_a_column_of_wrong_terms_is_refused_before_the_run_but_a_stray_cell_is_not(column, value):
    inventory, _ = tables([1, 1], **{column: [None, value]})
    with pytest.raises(InputError, match=f'"{column}" has the value'):
        periods_needed(job_with(inventory=inventory))
    sound = {"service_level": 0.9, "lead_time": 1.0, "order_days": "mon"}[column]
    assert periods_needed(job_with(inventory=tables([1] * 3, **{column: [sound, sound, value]})[0])) < 30


@pytest.mark.parametrize(
    ("stock", "message"),
    [
        ({"underage_cost": 1}, "both underage_cost and overage_cost"),
        ({"service_level": 0.9, "fill_rate": 0.9}, "not both"),
        ({"rules": [{"where": {"brand": "x"}, "lead_time": 1}]}, 'names "brand"'),
        ({"limits": [{"budget": 10}]}, "needs unit_cost"),
        ({"limits": [{"by": ["aisle"]}]}, "either a budget or a capacity"),
    ],
)
def test_settings_that_cannot_work_are_refused(stock, message):
    with pytest.raises(InputError, match=message):
        periods_needed(job_with(**stock))


def test_a_key_may_be_named_like_a_setting():
    for key in ("index", "lead_time"):
        job, panel = load_job(job_with(), {"data.keys": [key]}), panel_for(STEADY)
        panel = replace(panel, keys=(key,), ids=panel.ids.rename({"item": key}))
        inventory = tables([1, 2, 3, 4])[0].rename({"item": key})
        orders = plan_orders(job, panel, STEADY, inventory, None).frame
        assert orders.columns[0] == key and orders["order"].to_list() == [9, 8, 7, 6]


@pytest.mark.parametrize("stock", [{}, {"shortage": "backordered"}, {"leftover": "discarded"}])
@pytest.mark.filterwarnings("error")
def test_any_mix_of_series_gets_sound_orders_whatever_the_sharding_and_row_order(stock):
    random, series = np.random.default_rng(5), 1500
    mean = np.exp(random.normal(0, 3, (series, 1)) + random.normal(0, 0.5, (series, 60))) * (
        random.random((series, 60)) > 0.1
    )
    mean[::50] = 0
    demand = demand_of(mean, random.choice([0, 0.5, 1, 3, 300], series))
    demand = replace(demand, correlation=random.choice([0, 0.1, 1], series), whole=random.random(series) < 0.7)
    choices = {
        "lead_time": [0, 1, 9],
        "review_period": [1, 7],
        "lead_time_sd": [0, 2],
        "pack_size": [np.nan, 2.5, 6],
        "min_order": [0, 20],
        "shelf_life": [np.nan, 2, 400],
        "min_display": [0, 0, 3],
        "fill_rate": [np.nan, np.nan, 0.98],
        "service_level": [np.nan, np.nan, 0.9],
        "underage_cost": [0, 1, 1e4],
    }
    due = mean[:, :20] * random.choice([0, 0, 3], (series, 20))
    terms = {name: random.choice(values, series) for name, values in choices.items()}
    inventory, open_orders = tables(mean[:, 0] * random.normal(3, 3, series), due, **terms)
    job, panel = job_with(inventory=inventory, overage_cost=0.1, **stock), panel_for(demand)
    orders = plan_orders(job, panel, demand, inventory, open_orders).frame

    order = orders["order"].to_numpy()
    assert (
        np.isfinite(
            orders.select(pl.selectors.numeric() - pl.selectors.by_name("unit_cost", "pack_size")).to_numpy()
        ).all()
        and (order >= 0).all()
    )
    assert (order[demand.whole & (terms["pack_size"] != 2.5)] % 1 == 0).all()
    assert (order[terms["pack_size"] == 2.5] % 2.5 == 0).all() and (order[terms["pack_size"] == 6] % 6 == 0).all()
    assert ((order == 0) | (order >= terms["min_order"])).all()
    assert (order[::50] == 0)[(terms["min_display"] == 0)[::50]].all()
    shards = np.array_split(random.permutation(series), [1, 600])
    parts = [
        plan_orders(job, panel.take(rows), demand.take(rows), inventory.reverse(), open_orders.reverse())
        for rows in shards
    ]
    assert_frame_equal(pl.concat(part.frame for part in parts).sort("item"), orders, abs_tol=1e-6)
