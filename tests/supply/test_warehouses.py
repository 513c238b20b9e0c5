import numpy as np
import polars as pl
import pytest
from scipy import stats

from engine import InputError
from engine.supply.horizon import periods_needed
from tests.supply.network import HISTORY, Shops, assert_balanced, grid, steady, two_level_costs

ALL = [{"store": None, "source": "dc"}]
COSTS = {"underage_cost": 9, "overage_cost": 1}


def test_two_levels_cost_within_three_percent_of_clark_and_scarfs_optimum():
    cases = [
        (rate, lead, (own, 1), penalty)
        for rate, penalty in ((2, 39), (8, 9))
        for lead in ((1, 0), (5, 2))
        for own in (0.25, 0.6, 1)
    ]
    costs = two_level_costs(cases).reshape(-1, 3)
    assert costs[:, :2].max() < 1.03 and costs[:, 2].mean() < 1.03


def test_a_warehouse_with_plenty_and_the_stores_holding_cost_changes_no_store_order():
    mean, on_hand = steady([0.3, 4, 50], 3), np.arange(9)
    alone = Shops(mean, COSTS | {"pack_size": 6}).night(on_hand).orders
    night = Shops(mean, COSTS | {"pack_size": 6}, ALL).night(np.append(on_hand, [1e6] * 3))
    assert night.orders.drop("source").equals(alone) and night.warehouse_orders["order"].sum() == 0


def test_its_demand_is_its_stores_orders_and_not_their_sales():
    """The stores order once a week, and one of them has stock for a month."""
    rules = [{"where": {"store": ["s0", "s1", "s2"]}, "order_days": "wed"}]
    night = Shops(steady([10], 3), {"rules": rules}, ALL, dispersion=0).night([30, 30, 300, 0], plan_horizon=12)
    assert night.warehouse_plan["demand"].to_list() == pytest.approx(
        [0, 0, 0, 0, 140, 0, 0, 0, 0, 0, 0, 140, 0], rel=0.02
    )
    assert night.warehouse_plan["order"].to_list() == pytest.approx(
        [0, 0, 140, 0, 0, 0, 0, 0, 0, 140, 0, 0, 0], rel=0.02
    )
    assert night.plan["lost"].sum() == 0


def test_large_packs_and_shared_errors_each_need_more_safety_stock():
    random = np.random.default_rng(0)
    apart, together = (
        random.poisson(5, (2, 8, HISTORY)),
        random.poisson(5 * random.gamma(4, 0.25, HISTORY), (8, HISTORY)),
    )
    stock = {"service_level": 0.95, "rules": [{"where": {"store": "dc"}, "lead_time": 3, "pack_size": 1}]}
    columns = {"pack_size": [1] * 8 + [36] * 8 + [1] * 8 + [1] * 3}
    shops = Shops(steady([5] * 3, 8), stock, ALL, None, columns, sales=np.vstack([*apart, together]))
    plain, lumpy, shared = shops.night([*[9] * 8, *range(9, 45, 5), *[9] * 8, 500, 500, 500]).warehouse_orders[
        "safety_stock"
    ]
    assert plain == pytest.approx(1.645 * np.sqrt(160), rel=0.35) and min(lumpy, shared) > 1.4 * plain


def test_what_is_short_goes_where_the_next_unit_is_worth_most():
    random = np.random.default_rng(2)
    rate, margin = np.exp(random.normal(2, 0.7, 12)), random.uniform(2, 20, 12)
    stock = {"overage_cost": 1, "leftover": "discarded"}
    orders = (
        Shops(rate.reshape(1, 12, 1) * np.ones(30), stock, ALL, None, {"underage_cost": [*margin, 9]})
        .night([0] * 12 + [70])
        .orders
    )
    order = orders.sort(pl.col("store").str.slice(1).cast(int))["order"].to_numpy()
    units = np.arange(100)[:, None]
    gain = (margin + 1) * stats.poisson(rate).sf(units) - 1
    assert order.sum() == 70 and gain[units < order].sum() >= 0.99 * np.sort(gain.ravel())[-70:].sum()
    assert set(orders.filter(pl.col("held_back") > 0)["reason"]) == {"warehouse_short"}


@pytest.mark.parametrize("limits", [[], [{"by": ["store"], "capacity": 150}]])
def test_no_more_is_sent_than_there_is_and_only_in_whole_packs(limits):
    random = np.random.default_rng(3)
    packs, there = random.choice([1, 2.5, 6, 12], 30), random.integers(0, 60, 30)
    shops = Shops(
        np.exp(random.normal(1, 1, (30, 5, 1))) * np.ones(40),
        COSTS | {"limits": limits},
        ALL,
        None,
        {"pack_size": np.append(packs.repeat(5), packs)},
    )
    night = shops.night(np.append(np.zeros(150), there), plan_horizon=10)
    order = night.orders["order"].to_numpy().reshape(30, 5)
    assert (
        (order.sum(axis=1) <= there).all()
        and (order % packs[:, None] == 0).all()
        and order.sum(axis=0).max() <= (150 if limits else 999)
    )
    assert set(night.orders.filter(pl.col("held_back") > 0)["reason"]) <= {"warehouse_short", "over_limit"}
    sent = grid(night.plan, "order").reshape(30, 5, 11).sum(axis=1)
    np.testing.assert_allclose(grid(night.warehouse_plan, "demand")[:, 1:], sent[:, :-1], atol=1e-3)
    assert (sent <= grid(night.warehouse_plan, "stock") + 1e-2).all()


def test_an_empty_warehouse_starves_the_plan_and_does_not_buy_what_will_have_been_lost():
    night = Shops(steady([10], 2), {"rules": [{"where": {"store": "dc"}, "lead_time": 9}]}, ALL, dispersion=0).night(
        0, plan_horizon=20
    )
    assert grid(night.plan, "lost").sum(axis=0).tolist() == [0] + [20] * 10 + [0] * 10
    assert 20 <= night.warehouse_orders["order"][0] <= 24


def test_tonights_cut_is_not_bought_again_where_its_sales_are_lost():
    night = Shops(steady([10], 2), {}, ALL, dispersion=0).night(0, plan_horizon=5)
    assert night.warehouse_plan["order"].to_list() == pytest.approx([20] * 6, abs=2)


def test_sources_differ_by_product_and_warehouses_supply_warehouses():
    rows = [
        (None, None, None, "east"),
        ("s1", None, None, "west"),
        (None, "p0001", None, None),
        ("s1", "p0001", None, "hub"),
        ("east", None, "v0", "hub"),
    ]
    sources = [dict(zip(("store", "item", "vendor", "source"), row, strict=True)) for row in rows]
    night = Shops(steady([10, 7], 2), {"lead_time": 1}, sources, dispersion=0).night(
        [10] * 4 + [20] * 6, plan_horizon=20
    )
    assert night.orders["source"].to_list() == ["east", "west", None, "hub"]
    lines = [("p0000", "east", "hub"), ("p0000", "hub", None), ("p0000", "west", None), ("p0001", "hub", None)]
    assert night.warehouse_orders["item", "store", "source"].rows() == lines
    assert_balanced(night.warehouse_plan)
    assert grid(night.warehouse_plan, "order")[:, -1].tolist() == [10, 10, 10, 7]
    assert "east" not in night.purchase_orders["store"]


def test_a_warehouse_with_no_record_of_its_stock_is_held_and_cuts_nobody():
    night = Shops(steady([10], 2), {}, ALL, dispersion=0).night([0, 0, np.nan], plan_horizon=3)
    assert night.orders["order"].to_list() == [10, 10]
    assert night.warehouse_orders["order", "reason", "on_hand"].row(0) == (0, "missing_from_inventory", None)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("s0", "a"), ("a", "b"), ("b", "a")], "loop: 'a' is supplied by 'b' is supplied by 'a'"),
        ([("s0", "s0")], "loop"),
        ([("s0", "a"), ("s0", "b")], 'store "s0" is supplied by both "a" and "b"'),
        ([("s0", "typo")], 'the source "typo", which neither'),
    ],
)
def test_sources_that_cannot_work_are_refused(rows, message):
    shops = Shops(steady([1]), {}, [{"store": store, "source": source} for store, source in rows])
    shops.keys = shops.keys.filter(pl.col("store") != "typo")
    with pytest.raises(InputError, match=message):
        periods_needed(shops.job())
