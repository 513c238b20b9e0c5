"""Orders against answers that are known: the newsvendor's, and those of brute force."""

import numpy as np
import pytest
from scipy import stats

from engine.forecasting.distribution import quantiles
from tests.supply.optimum import Problem
from tests.supply.shop import demand_of, orders_for
from tests.supply.test_distribution import ZeroOrGamma

MEANS = np.geomspace(0.02, 5000, 60)


def counts(mean, dispersion):
    return stats.poisson(mean) if dispersion == 1 else stats.nbinom(mean / (dispersion - 1), 1 / dispersion)


@pytest.mark.parametrize("dispersion", [1, 1.3, 8])
@pytest.mark.parametrize("leftover", ["discarded", "carried"])
@pytest.mark.parametrize("target", [{"underage_cost": 3, "overage_cost": 1}, {"service_level": 0.75}])
def test_with_no_lead_time_the_order_is_the_newsvendors_quantile_less_the_stock(dispersion, leftover, target):
    on_hand = np.floor(MEANS * np.tile([0, 0.5, 3], 20))
    orders = orders_for(demand_of(MEANS, dispersion), on_hand, leftover=leftover, **target)
    level = counts(MEANS, dispersion).ppf(0.75)
    np.testing.assert_array_equal(orders["order"], np.maximum(level - on_hand, 0))
    np.testing.assert_allclose(orders["target_level"], level, atol=1e-3)


def test_fractional_demand_is_ordered_at_its_quantile():
    orders = orders_for(demand_of(MEANS, 0.4, whole=False), underage_cost=9, overage_cost=1, leftover="discarded")
    np.testing.assert_allclose(orders["order"], ZeroOrGamma(MEANS, 0.4 * MEANS).ppf(0.9), rtol=2e-4)


def test_what_is_discarded_before_the_arrival_does_not_count():
    due = np.tile([5.0, 5, 5, 2], (60, 1))
    orders = orders_for(demand_of(MEANS), MEANS * 9, due, service_level=0.9, leftover="discarded", lead_time=3)
    np.testing.assert_array_equal(orders["order"], np.maximum(stats.poisson(MEANS).ppf(0.9) - 2, 0))


@pytest.mark.parametrize("target", [{"underage_cost": 19, "overage_cost": 1}, {"service_level": 0.95}])
def test_backorders_order_up_to_the_quantile_of_lead_time_demand(target):
    due = np.tile([0, 2.0, 0, 1], (60, 1))
    orders = orders_for(demand_of(MEANS, 2), np.full(60, -4), due, shortage="backordered", lead_time=5, **target)
    np.testing.assert_array_equal(orders["order"], counts(6 * MEANS, 2).ppf(0.95) + 4 - 3)


def test_a_shared_level_error_widens_the_cover_as_it_widens_the_total():
    demand = demand_of(MEANS, 3, correlation=0.3)
    orders = orders_for(demand, service_level=0.95, review_period=7)
    np.testing.assert_array_equal(orders["order"], quantiles(demand.first(7).totals(np.array([0])), [0.95]).ravel())


def test_a_fill_rate_orders_the_least_that_meets_it():
    means = MEANS[:45]
    order = orders_for(demand_of(means, 2), fill_rate=0.97, review_period=3)["order"].to_numpy()
    outcomes = np.arange(4000)[:, None]

    def filled(order):
        return (counts(3 * means, 2).pmf(outcomes) * np.minimum(outcomes, order)).sum(axis=0) / (3 * means)

    assert (filled(order) >= 0.97).all() and (filled(order - 1) < 0.97).all()


def test_a_pack_is_chosen_by_cost_and_not_by_rounding_up():
    means, sizes, outcomes = MEANS[:40], np.array([0, *range(12, 200, 6)]), np.arange(300)[:, None]
    costs = {"underage_cost": 2, "overage_cost": 1, "leftover": "discarded"}
    orders = orders_for(demand_of(means), pack_size=6, min_order=10, **costs)
    expected = np.maximum(2 * (outcomes - sizes), sizes - outcomes).T @ stats.poisson(means).pmf(outcomes)
    np.testing.assert_array_equal(orders["order"], sizes[expected.argmin(axis=0)])
    np.testing.assert_allclose(orders["expected_cost"], expected.min(axis=0), rtol=1e-5)
    assert (orders["order"] < orders["target_level"]).any() and (orders["order"] > orders["target_level"]).any()


def orders_in(problem, means, dispersion):
    states = problem.states()
    return orders_for(
        demand_of(np.tile(means, (len(states), 1)), dispersion),
        states[:, 0],
        np.column_stack([0 * states[:, 0], states[:, 1:]]),
        underage_cost=problem.underage,
        overage_cost=1,
        lead_time=problem.lead_time,
        review_period=problem.review_period,
        pack_size=problem.pack_size,
    )["order"].to_numpy()


@pytest.mark.parametrize(
    ("lead_time", "review_period", "pack_size"),
    [(1, 1, 1), (2, 1, 1), (3, 1, 1), (2, 1, 6), (2, 7, 1), (6, 7, 1), (2, 7, 12)],
)
@pytest.mark.parametrize("underage", [4, 9, 39])
@pytest.mark.parametrize(("mean", "dispersion"), [(5, 1), (1, 2), (0.3, 1.3)])
def test_lost_sales_cost_within_two_percent_of_the_optimum(
    mean, dispersion, underage, lead_time, review_period, pack_size
):
    def enough(periods):
        return int(counts(mean * periods, dispersion).ppf(underage / (underage + 1))) + pack_size + 2

    chances = counts(mean, dispersion).pmf(np.arange(60))
    most_stock, most_order = enough(lead_time + review_period), enough(review_period)
    problem = Problem(chances, underage, lead_time, review_period, most_stock, most_order, pack_size)
    assert problem.cost(orders_in(problem, np.full(30, mean), dispersion)) <= 1.02 * problem.cost()


def test_with_no_lead_time_brute_force_finds_the_newsvendors_cost():
    outcomes, level = np.arange(40), stats.poisson(5).ppf(0.8)
    chances = stats.poisson(5).pmf(outcomes)
    expected = chances @ np.maximum(4 * (outcomes - level), level - outcomes)
    assert Problem(chances, 4, 0, 1, 25, 15).cost() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("lead_time", [0, 2])
@pytest.mark.parametrize("underage", [5, 30])
def test_ahead_of_a_fall_in_demand_the_order_allows_for_overstock(lead_time, underage):
    means = np.array([12.0] * (lead_time + 1) + [2.0] * 30)
    problems = [Problem(counts(mean, 3).pmf(np.arange(90)), underage, lead_time, 1, 60, 30) for mean in means[:16]]
    value = np.zeros((61, 31) if lead_time else 61)
    for problem in problems[:0:-1]:
        value = problem.values_by_order(value).min(axis=-1)
    best = problems[0].values_by_order(value).reshape(-1, 31)[0].argmin()
    assert abs(orders_in(problems[0], means, 3)[0] - best) <= 1
    assert orders_in(problems[0], np.full(30, 12), 3)[0] > best
