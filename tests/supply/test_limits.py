import numpy as np
import polars as pl
from scipy import stats

from engine.supply.night import draft_lines, open_part, steps
from engine.supply.tables import part_tables
from tests.supply.shop import chain_for, demand_of, job_with, panel_for, tables

SERIES = 60
RANDOM = np.random.default_rng(6)
MEAN, COST, MARGIN = (
    np.exp(RANDOM.normal(1.5, 1.3, SERIES)),
    RANDOM.uniform(1, 5, SERIES),
    RANDOM.uniform(2, 20, SERIES),
)


def limited(limits, shards=1, mean=MEAN, **columns):
    demand = demand_of(mean)
    inventory, _ = tables(np.zeros(SERIES), **{"unit_cost": COST, "underage_cost": MARGIN} | columns)
    job, panel = job_with(inventory=inventory, leftover="discarded", limits=limits), panel_for(demand)
    parts = np.array_split(np.random.default_rng(shards).permutation(SERIES), shards)
    chain = chain_for(job, panel)
    parts = [
        open_part([draft_lines(chain, panel.take(rows), demand.take(rows), inventory, None)[0]], chain)
        for rows in parts
    ]
    (meeting,) = steps(chain)
    answer = meeting.settle([meeting.ask(part, chain) for part in parts])
    return pl.concat(dict(part_tables(meeting.obey(part, answer), chain))["orders"] for part in parts).sort("item")


def test_a_budget_earns_as_much_as_buying_the_best_unit_one_at_a_time():
    units = np.arange(400)[:, None]
    gain = (MARGIN + COST) * stats.poisson(MEAN).sf(units) - COST
    ranking = np.argsort(-(gain / COST).ravel())
    affordable = ranking[np.cumsum(np.broadcast_to(COST, gain.shape).ravel()[ranking]) <= 700]
    orders = limited([{"budget": 700}])
    order = orders["order"].to_numpy()
    assert 695 < order @ COST <= 700
    assert gain[units < order].sum() >= 0.995 * gain.ravel()[affordable].sum()
    assert orders.filter(pl.col("held_back") > 0)["reason"].unique().to_list() == ["over_limit"]


def test_a_limit_that_does_not_bind_changes_nothing():
    orders = limited([{"budget": 1e9}])
    assert orders["held_back"].sum() == 0 and orders["order"].sum() > MEAN.sum()


def test_crossed_limits_all_hold_in_whole_packs_and_any_sharding():
    limits = [{"by": ["aisle"], "capacity": 150}, {"where": {"aisle": "odd"}, "budget": 200}]
    columns = {"pack_size": np.full(SERIES, 3), "min_order": np.full(SERIES, 5)}
    order = limited(limits, **columns)["order"].to_numpy()
    assert order[::2].sum() > 144 and order[::2].sum() <= 150 and 185 < order[1::2] @ COST[1::2] <= 200
    assert (order % 3 == 0).all() and (order != 3).all()
    np.testing.assert_array_equal(limited(limits, 7, **columns)["order"], order)


def test_equal_series_share_a_limit_about_equally():
    ones = np.ones(SERIES)
    order = limited([{"capacity": 250}], mean=5 * ones, unit_cost=ones, underage_cost=9 * ones)["order"]
    assert order.sum() == 250 and order.max() - order.min() == 1


def test_a_series_with_no_unit_cost_cannot_slip_past_a_budget():
    orders = limited([{"budget": 1e9}], unit_cost=np.where(np.arange(SERIES) == 5, np.nan, COST))
    assert orders.filter(pl.col("reason") == "no_unit_cost").select("item", "order").rows() == [("0000005", 0)]


def test_a_budget_of_nothing_orders_nothing():
    assert limited([{"budget": 0}])["order"].sum() == 0
