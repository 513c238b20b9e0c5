"""What the orders promise, against simulated demand."""

import numpy as np
import pytest

from engine.evaluation.replay_ledger import Lot, StockLedger
from tests.supply.shop import demand_of, orders_for

SERIES = 600


def play(lead_time, review_period, rounds=14, lead_time_sd=0, **stock):
    """The share of cycles without a stock-out, and the fill rate."""
    random = np.random.default_rng(3)
    mean = np.exp(random.uniform(np.log(4), np.log(60), SERIES))
    dispersion = 1.2 + 0.1 * mean
    demand, zero, keeps = demand_of(mean, dispersion), np.zeros(SERIES, int), np.full(SERIES, np.inf)
    ledger = StockLedger(
        Lot(np.round(mean * (lead_time + 1)), zero, zero, keeps), stock.get("shortage") == "backordered"
    )
    settings = stock | {"lead_time": lead_time, "review_period": review_period, "lead_time_sd": lead_time_sd}
    sales, unmet = [], []
    for period in range(rounds * review_period + lead_time):
        if period % review_period == 0:
            due = ledger.position(lead_time).receipts
            order = orders_for(demand, ledger.on_hand, due, **settings)["order"].to_numpy()
            promised = zero + period + lead_time
            ledger.place(Lot(order, promised, promised + np.round(random.normal(0, lead_time_sd, SERIES)), keeps))
        sales.append(random.negative_binomial(mean / (dispersion - 1), 1 / dispersion))
        unmet.append(ledger.sell(sales[-1]).unmet)
    cycles = np.reshape(unmet[lead_time:], (rounds, review_period, SERIES)).sum(axis=1)
    return (cycles == 0).mean(), 1 - cycles.sum() / np.sum(sales[lead_time:])


@pytest.mark.parametrize(("lead_time", "review_period"), [(0, 1), (2, 1), (7, 1), (3, 7), (10, 7)])
@pytest.mark.parametrize("shortage", ["lost", "backordered"])
def test_a_service_level_of_95_percent_is_delivered(lead_time, review_period, shortage):
    assert 0.93 < play(lead_time, review_period, service_level=0.95, shortage=shortage)[0] < 0.97


def test_it_is_delivered_when_lead_times_vary():
    assert 0.93 < play(7, 7, lead_time_sd=1.5, service_level=0.95)[0] < 0.97


@pytest.mark.parametrize("shortage", ["lost", "backordered"])
def test_a_fill_rate_of_95_percent_is_delivered(shortage):
    assert 0.94 < play(3, 7, fill_rate=0.95, shortage=shortage)[1] < 0.965


@pytest.mark.parametrize("correlation", [0, 0.25])
@pytest.mark.parametrize("mean", [0.4, 3, 40])
def test_the_figures_of_an_order_match_a_simulation_through_its_open_orders(mean, correlation):
    """Poisson demand round a gamma level has exactly these moments."""
    random, paths = np.random.default_rng(4), 200_000
    shape = mean * (1 - correlation) / max(correlation, 1e-9)
    sales = random.poisson(mean * random.gamma(shape, 1 / shape, paths), (8, paths))
    due = np.round(mean * np.array([[0, 0, 2.5, 0, 1.5, 0, 0, 0]]))
    demand = demand_of([mean], 1 + mean / shape, correlation)
    settings = {"lead_time": 5, "review_period": 3, "underage_cost": 30, "overage_cost": 1}
    (row,) = orders_for(demand, [np.ceil(2 * mean)], due, **settings).to_dicts()

    stock = np.ceil(2 * mean)
    for period in range(5):
        stock = np.maximum(stock + due[0, period] - sales[period], 0)
    balance = stock + row["order"] - np.cumsum(sales[5:], axis=0)
    cost = np.maximum(balance, 0).sum(axis=0) + 30 * np.maximum(-balance[-1], 0)
    assert row["expected_demand"] == pytest.approx(3 * mean)
    assert row["projected_stock"] == pytest.approx(stock.mean(), rel=0.03)
    assert row["stockout_chance"] == pytest.approx((balance[-1] < 0).mean(), abs=0.01)
    assert row["expected_cost"] == pytest.approx(cost.mean(), rel=0.05)
    assert row["safety_stock"] == pytest.approx(row["target_level"] - row["expected_demand"], abs=1e-4)
    assert row["order"] == pytest.approx(row["target_level"] - row["projected_stock"], abs=1e-4)


@pytest.mark.parametrize(("target", "slack"), [(0.8, 0.06), (0.95, 0.012), (0.99, 0.008)])
def test_service_stays_near_its_target_through_a_fortnight_of_daily_open_orders(target, slack):
    sales, due = np.random.default_rng(5).negative_binomial(10, 0.2, (15, 50_000)), np.full((1, 14), 40)
    (order,) = orders_for(demand_of([40], 5), [25], due, lead_time=14, review_period=1, service_level=target)["order"]
    stock = 25
    for period in range(14):
        stock = np.maximum(stock + 40 - sales[period], 0)
    assert np.mean(sales[14] <= stock + order) == pytest.approx(target, abs=slack)
