"""The plan against its own books, and against the night's code played period by period."""

import numpy as np
import polars as pl
import pytest

from tests.supply.network import Shops, assert_balanced, grid, steady
from tests.supply.shop import plan_orders

WAREHOUSE = [{"store": None, "source": "dc"}]
COSTS = {"underage_cost": 1, "overage_cost": 0.02, "lead_time": 2}


def varied(random, products, stores, periods, median=1.0):
    """Slow and fast movers, with a weekly pattern and weeks of promotion."""
    rate = median * np.exp(random.normal(0, 1, (products, 1, 1)) + random.normal(0, 0.3, (products, stores, 1)))
    promoted = (random.random((products, 1, periods // 7 + 1)) < 0.1).repeat(7, axis=2)[:, :, :periods]
    return rate * (1 + 0.25 * np.sin(np.arange(periods) * 2 * np.pi / 7)) * np.where(promoted, 2.5, 1)


@pytest.mark.parametrize("sources", [None, WAREHOUSE])
@pytest.mark.parametrize("stock", [{}, {"shortage": "backordered"}, {"leftover": "discarded"}])
@pytest.mark.filterwarnings("error")
def test_any_plan_balances_and_starts_with_tonights_order(stock, sources):
    random = np.random.default_rng(0)
    mean = varied(random, 20, 3, 60) * (random.random((20, 3, 60)) > 0.1)
    mean[0], nodes = 0, 60 + 20 * bool(sources)
    choices = {"lead_time": [0, 1, 9], "review_period": [1, 7], "pack_size": [1, 2.5, 6], "min_order": [0, 20]}
    choices |= {"shelf_life": [0, 2, 12], "min_display": [0, 0, 3], "order_days": ["", "mon, thu", "sun"]}
    columns = {name: random.choice(values, nodes) for name, values in choices.items()}
    shops, on_hand = Shops(mean, COSTS | stock, sources, None, columns, 2), random.poisson(6, nodes)
    due = shops.keys.with_columns(period=random.integers(-2, 30, nodes), quantity=random.poisson(4, nodes))
    night = shops.night(on_hand, due, random.choice([np.inf, 10, 200], 60), plan_horizon=21)

    for prefix in ("", "warehouse_")[: 1 + bool(sources)]:
        plan, orders = getattr(night, f"{prefix}plan"), getattr(night, f"{prefix}orders")
        assert_balanced(plan)
        assert plan.height == 22 * orders.height and (plan["stock"].min() >= 0 or "shortage" in stock)
        np.testing.assert_allclose(grid(plan, "order")[:, 0], orders["order"], rtol=1e-6)
        np.testing.assert_allclose(grid(plan, "stock")[:, 0], orders["on_hand"])
    np.testing.assert_allclose(grid(night.plan, "demand")[:, 1:], mean.reshape(60, -1)[:, :21], rtol=1e-6)


@pytest.mark.parametrize(
    ("stock", "sources", "median"),
    [
        (COSTS | {"overage_cost": 0.005}, None, 0.15),
        ({"service_level": 0.95, "lead_time": 3, "order_days": "mon, thu", "min_display": 2}, None, 1),
        ({"service_level": 0.4, "lead_time": 4, "pack_size": 1}, None, 8),
        (COSTS | {"rules": [{"where": {"store": "dc"}, "lead_time": 5, "overage_cost": 0.01}]}, WAREHOUSE, 1),
    ],
)
def test_it_buys_what_the_closed_loop_buys(stock, sources, median):
    random, products = np.random.default_rng(1), 60 if sources else 400
    mean, packs = varied(random, products, 3, 60, median), random.choice([1, 6, 12], products)
    columns = {} if "pack_size" in stock else {"pack_size": np.append(packs.repeat(3), packs if sources else [])}
    shops = Shops(mean, stock, sources, None, columns, 1.6)
    on_hand = random.poisson(np.append(4 * mean[:, :, 0], 10 * mean[:, :, 0].sum(axis=1) if sources else []))
    night, (orders, _, _) = shops.night(on_hand, plan_horizon=28), shops.play(on_hand, 28)
    assert night.plan["order"].sum() == pytest.approx(orders[: shops.leaves].sum(), rel=0.05)
    if sources:
        assert night.warehouse_plan["order"].sum() == pytest.approx(orders[shops.leaves :].sum(), rel=0.05)


def test_steady_demand_is_planned_exactly_in_units_cases_and_money():
    shops = Shops(steady([10]), {"lead_time": 2, "order_days": "sun", "pack_size": 5, "unit_cost": 3}, dispersion=0)
    plan = shops.night(20, plan_horizon=14).plan
    assert plan["order"].to_list() == [70, 0, 0, 0, 0, 0, 0] * 2 + [70]
    assert plan["receipt"].to_list() == [0, 0, 0, 70, 0, 0, 0] * 2 + [0]
    assert plan.select(pl.sum("lost", "cases", "cost")).row(0) == (0, 42, 630)


def test_it_builds_up_for_a_promotion_and_runs_down_for_a_delisting():
    mean = steady([20, 20])
    mean[0, :, 14:17], mean[1, :, 20:] = 100, 0
    plan = (
        Shops(mean, {"service_level": 0.99, "lead_time": 2, "pack_size": 6})
        .night(90, remaining=np.array([np.inf, 20]), plan_horizon=28)
        .plan
    )
    order, stock = grid(plan, "order"), grid(plan, "stock")
    assert order[0, 12:15].min() > 90 and order[0, 3:12].max() < 25 and grid(plan, "lost")[0].sum() < 2
    assert order[1, 18:].sum() == 0 and stock[1, -1] < 6 < 15 < stock[1, 10]


def test_what_outlasts_its_shelf_life_is_waste():
    plan = Shops(steady([10]), {"shelf_life": 3, "lead_time": 9}, dispersion=0).night(100, plan_horizon=5).plan
    assert plan["waste"].to_list() == [0, 0, 0, 70, 0, 0] and plan["lost"].to_list() == [0, 0, 0, 0, 10, 10]


def test_a_predecessors_stock_is_sold_through_before_its_successor_is_bought():
    shops = Shops(steady([0, 10], 2), {}, dispersion=0)
    links = pl.DataFrame({"key": ["item"], "new": ["p0001"], "old": ["p0000"], "share": [1.0]})
    inventory, remaining = shops.inventory([35, 0, 0, 0]), np.array([0, 0, np.inf, np.inf])
    night = plan_orders(shops.job(plan_horizon=5), *shops.forecast(0, 30), inventory, None, remaining, links)
    orders, plan = night.orders.sort("item", "store"), night.plan.sort("item", "store", "date")
    assert orders["order", "reason", "on_hand"].rows()[2:] == [(0, "predecessor_stock", 0), (10, None, 0)]
    assert_balanced(plan)
    assert grid(plan, "stock")[0].tolist() == [35, 25, 15, 5, 0, 0]
    assert grid(plan, "order")[2].tolist() == [0, 0, 0, 5, 10, 10] and plan["demand"].sum() == 100
