"""Plans, corrections, credits and prices, from rows to the panel."""

import numpy as np
import polars as pl
import pytest

from engine import InputError
from tests.data.ingest.jobs import NAN, day, ingested, long, table

FREQUENCIES = pytest.mark.parametrize("step", ["1d", "1w", "1mo"])


def periods(step, units, **columns):
    """One series, and its dates with three more."""
    dates = pl.date_range(day(0), day(4000), step, eager=True)[: len(units) + 3]
    return pl.DataFrame({"sku": "a", "date": dates[:-3], "units": units, **columns}), dates


def shop(price=4.0):
    """Two products in two stores for ten days."""
    return long(np.full((4, 10), 5.0), stores=2).with_columns(price=price, aisle=pl.col("sku").str.tail(1))


def planned(*plans, sales=None, **settings):
    found = ingested(shop() if sales is None else sales, horizon=4, price="price", tables=list(plans), **settings)
    return found.panel.price[:, 10:].tolist()


def test_a_row_holds_from_its_first_day_to_its_last_for_the_series_that_it_names():
    rows = [("p0000", None, 11, 12, None, 0.25), ("p0000", "s1", 11, 12, 2.0, 0.25), (None, "s0", 13, None, 5.0, None)]
    plan = table("sku store from to price discount", *rows)
    assert planned(plan) == [[4, 3, 3, 5], [4, 2, 2, 4], [4, 4, 4, 5], [4, 4, 4, 4]]


def test_a_later_plan_lies_over_an_earlier_one_and_a_stray_row_costs_only_itself():
    first = table("aisle from to price", ("1", 10, 12, 3.0))
    second = table("sku from to discount", ("p0001", 11, 11, 0.5), ("p0001", 12, 12, 0.0), ("gone", 10, 12, 0.5))
    assert planned(first, second, attributes="aisle")[2] == [3, 2, 4, 4]
    found = ingested(shop(), price="price", tables=[second]).dataset
    assert found.findings.examples["unmatched_planner_rows"] == ['sku "gone" in data.tables[0]']


def test_a_promotion_that_is_running_is_not_discounted_twice_and_then_ends():
    sales = shop(pl.when(pl.col("date") >= day(2)).then(3.0).otherwise(4.0))
    assert planned(table("from to discount", (2, 11, 0.25)), sales=sales) == [[3, 3, 4, 4]] * 4


def test_a_discount_comes_off_a_list_of_price_changes():
    prices = table("sku date price", ("p0000", 0, 4.0), ("p0000", 11, 8.0))
    assert planned(prices, table("from to discount", (10, 11, 0.5)), sales=shop().drop("price"))[0] == [2, 4, 8, 8]


def test_drivers_can_come_from_spans_alone_and_the_sales_say_what_happened():
    plan = table("sku from to promo fair", ("p0000", 8, 10, 1, "spring"))
    panel = ingested(shop().with_columns(promo=0), tables=[plan], drivers=["promo", "fair"]).panel
    assert panel.drivers["promo"].values[0, 7:].tolist() == [0, 0, 0, 1, 0]
    assert panel.drivers["fair"].values[:, 7:].tolist() == [[0, 1, 1, 1, 0]] * 2 + [[0] * 5] * 2
    assert panel.event_lists == ()


@pytest.mark.parametrize(("first", "last", "weeks"), [(70, 77, [0, 1]), (70, 76, [0]), (75, 81, [1]), (78, 79, [1])])
def test_a_span_has_the_weeks_that_it_mostly_covers(first, last, weeks):
    sales = long(np.full((1, 10), 5.0), step=7).with_columns(price=4.0)
    assert (
        np.flatnonzero(np.array(planned(table("from to price", (first, last, 3.0)), sales=sales)[0]) < 4).tolist()
        == weeks
    )


@pytest.mark.parametrize(
    ("columns", "row", "message"),
    [
        ("sku branch from to price", ("p0000", "s0", 10, 11, 3.0), '"branch" is not a key'),
        ("sku from to discount", ("p0000", 10, 11, 20), 'row 1: "discount" must be a share'),
        ("sku from to uplift", ("p0000", 10, 11, 50), '"uplift" must be a share'),
        ("sku from to price", ("p0000", 11, 10, 3.0), '"from" is after "to"'),
    ],
)
def test_a_plan_that_could_be_misread_is_refused(columns, row, message):
    with pytest.raises(InputError, match=message):
        planned(table(columns, row))


@FREQUENCIES
def test_corrections_give_periods_a_value_or_leave_them_out(step):
    sales, dates = periods(step, [5.0] * 12, stocked=0.5)
    first = table("sku from to value", (None, dates[2], dates[4], None), ("a", dates[11], None, 9.0))
    found = ingested(sales, corrections=[first, table("date value", (dates[3], 0.0))], in_stock="stocked")
    np.testing.assert_array_equal(found.panel.sales[0], [5, 5, NAN, 0, NAN, 5, 5, 5, 5, 5, 5, 9])
    assert (
        np.flatnonzero(found.panel.confirmed).tolist() == np.flatnonzero(found.panel.in_stock == 1).tolist() == [3, 11]
    )
    assert found.panel.until(6, 2).confirmed.shape == (1, 6)
    assert found.dataset.counts["periods_corrected"] == 4


def test_corrections_without_values_or_with_negative_ones_are_refused():
    with pytest.raises(InputError, match='needs "value"'):
        ingested(shop(), corrections=table("date units", (3, 1.0)))
    with pytest.raises(InputError, match='row 1: "value" is below 0'):
        ingested(shop(), corrections=table("date value", (3, -1.0)))


@FREQUENCIES
@pytest.mark.parametrize("netted", [False, True])
def test_a_large_credit_reverses_the_sale_that_was_booked_in_error(step, netted):
    sales, dates = periods(step, [100.0] * 12)
    rows = pl.concat([sales, table("sku date units", ("a", dates[8], 900.0), ("a", dates[10], -900.0))])
    found = ingested(rows.group_by("sku", "date").sum() if netted else rows)
    assert found.panel.sales[0].tolist() == [100] * 12
    assert found.dataset.counts["credits_netted"] == 1


def test_an_everyday_return_or_one_with_no_such_sale_stays_in_its_own_period():
    assert ingested(long(np.array([[1.0, 0, 1, -1, 1, -50, 1]]))).panel.sales[0].tolist() == [1, 0, 1, 0, 1, 0, 1]


@FREQUENCIES
@pytest.mark.parametrize(("last", "expected"), [([1.3], 4), ([3.0], 4), ([4.4], 4.4), ([3.0] * 15, 3), ([40.0], 4)])
def test_the_future_has_the_regular_price_and_not_the_last_at_the_till(step, last, expected):
    sales, _ = periods(step, [6.0] * 40, price=[4.0] * (40 - len(last)) + last)
    panel = ingested(sales, price="price").panel
    assert panel.price[0, 40:] == pytest.approx([expected] * 2) and not panel.prices_planned


@pytest.mark.parametrize(("units", "expected"), [(6.0, 4), (60.0, 0.4)])
def test_a_past_price_far_from_the_regular_one_counts_only_if_sales_moved(units, expected):
    sales, _ = periods("1d", [6.0] * 30 + [units] * 3 + [6.0] * 9, price=[4.0] * 30 + [0.4] * 3 + [4.0] * 9)
    assert ingested(sales, price="price").panel.price[0, 31] == pytest.approx(expected)


@pytest.mark.parametrize("typed", [0.4, 400.0])
@pytest.mark.parametrize("dated", ["date", "from"])
def test_a_mistyped_planned_price_becomes_the_regular_one_and_is_named(typed, dated):
    plan = table(f"sku store {dated} price", ("p0001", "s0", 11, typed), ("p0000", "s0", 11, 2.0))
    found = ingested(shop(), price="price", tables=[plan])
    assert found.panel.price[:, 11].tolist() == [2, 4, 4, 4]
    assert found.dataset.findings.examples["mistyped_planned_prices"] == ['sku "p0001", store "s0"']


def test_a_plan_as_a_spreadsheet_saves_it_and_one_with_only_its_header(tmp_path):
    (tmp_path / "offers.csv").write_text(
        "SKU;Store;From;To;Discount;Campaign\np0000;;12.01.2024;13.01.2024;12,5%;May\n"
    )
    (tmp_path / "none.csv").write_text("sku,from,to,price,uplift\n")
    found = planned(
        tmp_path / "offers.csv", tmp_path / "none.csv", corrections=table("sku date value"), run={"shard_size": 1}
    )
    assert found == [[4, 3.5, 3.5, 4]] * 2 + [[4] * 4] * 2


def test_the_days_that_a_plan_leaves_without_a_promotion_are_not_missing():
    plan = table("sku from to promo", ("p0000", 11, 12, 1))
    found = ingested(shop().with_columns(promo=0), horizon=4, drivers=["promo"], tables=[plan])
    assert found.panel.drivers["promo"].values[:, 10:].sum() == 4
    assert not found.dataset.counts.get("missing_future_driver_values")
