import numpy as np
import polars as pl
import pytest

from engine import InputError
from engine.supply.horizon import periods_needed
from tests.supply.network import Shops, steady, top_up_costs

STOCK = {"unit_cost": 2, "unit_price": 3, "holding_rate": 1}
ON_HAND = [0, 20, 40, 400]


def bought(terms, on_hand=ON_HAND, columns=None, **stock):
    """Four products that each sell exactly 10 a day."""
    return Shops(steady([10] * 4), STOCK | stock, None, [{"vendor": "v0"} | terms], columns or {}, 0).night(on_hand)


def test_a_minimum_is_met_about_as_cheaply_as_a_mip_solver_can():
    ours, best = top_up_costs(0, orders=4)
    assert (ours >= best * 0.999).all() and ours.sum() < 1.05 * best.sum()


@pytest.mark.parametrize("terms", [{"min_value": 180}, {"min_units": 90}])
def test_the_lines_that_are_needed_soonest_are_brought_forward(terms):
    night = bought(terms)
    assert night.orders["order", "brought_forward"].rows() == [(50, 40), (30, 30), (10, 10), (0, 0)]
    assert night.purchase_orders["reason"].to_list() == ["added_for_minimum"] * 3


def test_a_delivery_is_skipped_if_its_minimum_costs_more_than_waiting():
    orders = bought({"min_value": 4000}, [9, 20, 40, 400]).orders
    assert orders["order"].sum() == 0 and orders["held_back", "reason"].row(0) == (1, "below_minimum")
    assert bought({"min_value": 4000}, [0] * 4).orders["order"].sum() == 2000


@pytest.mark.parametrize(
    ("terms", "stock"), [({"max_volume": 50}, {}), ({}, {"shelf_life": 2}), ({}, {"limits": [{"budget": 100}]})]
)
def test_a_minimum_that_cannot_be_met_is_a_reason_on_the_line(terms, stock):
    orders = bought({"min_units": 90} | terms, **stock).orders
    assert orders["order"].sum() == 0 and orders["reason"][0] == "minimum_out_of_reach"


def test_a_full_truck_keeps_the_lines_that_earn_most_and_a_minimum_then_takes_the_densest():
    orders = bought({"max_volume": 25}, [0] * 4, {"unit_price": [3, 9, 5, 2.5]}).orders
    assert orders["order", "reason"].rows() == [(5, "truck_full"), (10, None), (10, None), (0, "truck_full")]
    order = bought({"min_units": 90, "max_volume": 40}, columns={"unit_volume": [1, 1, 0.1, 1]}).orders["order"]
    assert order.sum() >= 90 and order.to_numpy() @ [1, 1, 0.1, 1] <= 40


def test_a_fixed_cost_buys_the_economic_order_quantity_and_then_waits():
    economic = np.sqrt(2 * 5 * 40 / (2 / 365.25))
    assert bought({"order_cost": 5}, [0] * 4).orders["order"].sum() == pytest.approx(economic, rel=0.03)
    assert bought({"order_cost": 50}, [9, 20, 40, 400]).orders["reason"][0] == "order_cost"


def test_one_purchase_order_per_supplier_place_and_date():
    columns = {"lead_time": [1, 1, 1, 1, 1, 1, 3, 3, 1, 1, 1, 1], "pack_size": [5] * 12}
    sources = [{"store": "s0", "source": "dc"}]
    lines = Shops(steady([10] * 4, 2), STOCK, sources, None, columns, 0, suppliers=2).night(0).purchase_orders
    assert set(lines["store"]) == {"s1", "dc"} and lines.height == 8
    assert lines["po"].n_unique() == lines.n_unique(["vendor", "store", "arrival_date"]) == 5
    assert lines.n_unique(["po", "vendor", "store", "arrival_date"]) == 5
    assert (lines["cases"] * 5 == lines["order"]).all() and (lines["cost"] == 2 * lines["order"]).all()


def test_a_warehouses_minimum_and_its_own_budget_hold():
    terms, limits = [{"vendor": None, "min_value": 500}], [{"where": {"store": "dc"}, "budget": 30}]
    met, bounded = (
        Shops(steady([10] * 2, 2), STOCK | stock, [{"store": None, "source": "dc"}], own, dispersion=0).night(
            [0] * 4 + [20, 20]
        )
        for own, stock in ((terms, {}), (None, {"limits": limits}))
    )
    assert met.purchase_orders["cost"].sum() == 500 and bounded.purchase_orders["cost"].sum() == 30
    assert "over_limit" in bounded.warehouse_orders["reason"] and bounded.orders["order"].sum() == 40


@pytest.mark.parametrize(
    ("rows", "stock", "message"),
    [
        ([{"min_value": -1}], STOCK, 'vendor "v0" has -1 in "min_value"'),
        ([{"min_value": 1}, {"min_value": 2}], STOCK, "two rows that differ"),
        ([{"minimum": 1}], STOCK, "any of min_value"),
        ([{"min_value": 1}], {}, "min_value in purchasing.terms needs unit_cost"),
    ],
)
def test_terms_that_cannot_work_are_refused(rows, stock, message):
    with pytest.raises(InputError, match=message):
        periods_needed(
            Shops(steady([1]), stock, None, pl.DataFrame(rows).with_columns(vendor=pl.lit("v0")).to_dicts()).job()
        )
