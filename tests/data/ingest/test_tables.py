import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import engine
from engine import InputError
from engine.panel.calendar import DAILY
from engine.pipeline.nightly import run
from tests.data.ingest.jobs import NAN, assert_same, ingested, job_for, table

SALES = table("sku store date units", *((sku, "x", t, 1) for sku in "ab" for t in range(3)))


def test_tables_chain_in_any_order_and_unrelated_columns_join_nothing():
    tables = [
        table("state date snap", ("CA", 1, 1), ("TX", 2, 1), ("CA", 4, 1)),
        table("STATE region", ("CA", "west")),
        table("store state name", ("x", "CA", "High Street")),
        table("sku category name", ("a", "tea", "Assam"), ("b", "jam", "Plum")),
    ]
    panel = ingested(SALES, tables=tables, attributes=["region", "category"], drivers=["snap"]).panel
    assert panel.ids.rows() == [("a", "x", "west", "tea"), ("b", "x", "west", "jam")]
    assert_array_equal(panel.drivers["snap"].values, [[0, 1, 0, 0, 1]] * 2)


def test_prices_by_week_number_are_joined_through_the_calendar():
    calendar = table("date week", *((t, 100 + t // 2) for t in range(5)))
    prices = table("sku store week price", ("a", "x", 100, 1.0), ("a", "x", 101, 2.0), ("c", "x", 102, 3.0))
    sales = SALES.join(calendar, on="date")
    panel = ingested(sales, tables=[prices, calendar.with_columns(fair=1)], price="price", drivers=["fair"]).panel
    assert_array_equal(panel.drivers["fair"].values, [[1] * 5])
    assert_array_equal(panel.price, [[1, 1, 2, 2, 2], [NAN] * 5, [NAN, NAN, NAN, NAN, 3]])
    assert panel.start.tolist() == [0, 0, 4]


def test_identical_rows_collapse_and_sales_are_never_doubled():
    products = table("sku category", ("a", "tea"), ("a", "tea"), ("b", "jam"))
    prices = table("sku date price", ("a", 0, 2.0), ("a", 0, 2.0))
    result = ingested(SALES, tables=[products, prices], attributes=["category"], price="price")
    assert_array_equal(result.panel.sales, np.ones((2, 3)))
    assert_array_equal(result.panel.price[0], [2] * 5)
    assert result.dataset.counts["duplicate_table_values"] == 2


@pytest.mark.parametrize(
    ("side", "settings", "message"),
    [
        (table("sku kind", ("a", "tea"), ("a", "jam")), {"attributes": ["kind"]}, 'sku "a" has both "jam" and "tea"'),
        (table("sku date p", ("a", 1, 2.0), ("a", 1, 3.0)), {"price": "p"}, "date 2024-01-02 has both 2 and 3"),
        (table("date event", (1, "Eid"), (1, "Derby")), {"drivers": ["event"]}, 'both "Derby" and "Eid" in "event"'),
        (table("sku date promo", ("a", 2, 1)), {"drivers": ["promo"]}, r"data.tables\[0\] ends on 2024-01-03"),
        (table("date rain", (2, 0.4)), {"drivers": ["rain"]}, 'the driver "rain" is not known after the origin'),
        (table("item kind", ("a", "tea")), {"attributes": ["kind"]}, "shares no column"),
        (table("sku kind", ("a", "tea")), {"attributes": ["knid"]}, 'data.attributes names "knid", which no table has'),
    ],
)
def test_a_table_that_is_wrong_is_named(side, settings, message):
    with pytest.raises(InputError, match=message):
        ingested(SALES, tables=[side], **settings)


def test_a_product_missing_from_its_table_is_kept_under_unknown():
    result = ingested(SALES, tables=[table("sku category", ("a", "tea"))], attributes=["category"])
    assert result.panel.ids["category"].to_list() == ["tea", "unknown"]
    assert result.dataset.counts["unmatched_ids"] == result.dataset.counts["unknown_attributes"] == 1


def test_a_change_of_category_after_the_as_of_date_is_not_seen():
    sales = table("sku date units kind", ("a", 0, 1, "tea"), ("a", 1, 1, "jam"), ("b", 1, 1, "jam"))
    assert ingested(sales, as_of=0, attributes=["kind"]).panel.ids["kind"].to_list() == ["tea", "jam"]


def test_missing_and_zero_prices_carry_forward_and_are_counted():
    rows = [("a", -9, 9.0), ("a", -5, 1.0), ("a", 1, 0.0), ("a", 3, 2.0), ("b", 1, 5.0), ("b", 3, 6.0), ("b", 4, 7.0)]
    result = ingested(SALES, tables=[table("sku date price", *rows)], price="price")
    assert_array_equal(result.panel.price, [[1, 1, 1, 2, 2], [NAN, 5, 5, 6, 7]])
    counts = result.dataset.counts
    assert (counts["prices_carried_forward"], counts["future_prices_carried_forward"]) == (4, 1)
    assert counts["prices_not_positive"] == 1


def test_a_future_price_makes_a_new_product_only_inside_the_horizon():
    prices = table("sku store date price", ("new", "x", 4, 2.0), ("later", "x", 5, 2.0))
    panel = ingested(SALES, tables=[prices], price="price").panel
    assert dict(zip(panel.ids["sku"], panel.start, strict=True)) == {"a": 0, "b": 0, "new": 4}
    assert np.isnan(panel.sales[2]).all()


def test_a_driver_in_the_sales_needs_a_future_which_a_plan_may_give():
    sales = SALES.with_columns(promo=1, price=2.5)
    with pytest.raises(InputError, match=r"data\.sales ends on 2024-01-03"):
        ingested(sales, drivers=["promo"])
    result = ingested(sales, tables=[table("sku date promo", ("b", 4, 1))], drivers=["promo"], price="price")
    assert_array_equal(result.panel.drivers["promo"].values, [[1, 1, 1, 0, 0], [1, 1, 1, 0, 1]])
    assert result.dataset.counts["future_prices_carried_forward"] == 4
    assert result.dataset.counts["missing_future_driver_values"] == 3


def test_each_kind_of_driver_has_its_own_missing_value_and_an_event_list_may_end():
    tables = [table("date event", (0, "Eid"), (2, "Derby")), table("date rain", (1, 0.5), (4, 2.0))]
    drivers = ingested(SALES, tables=tables, drivers=["event", "rain"], run={"shard_size": 1}).panel.drivers
    assert (drivers["event"].kind, drivers["event"].categories) == ("category", ("Derby", "Eid"))
    assert_array_equal(drivers["event"].values, [[2, 0, 1, 0, 0]])
    assert_array_equal(drivers["rain"].values, [[NAN, 0.5, NAN, NAN, 2]])


def test_a_list_price_holds_wherever_no_dated_price_does():
    tables = [table("sku price", ("a", 3.0), ("b", 4.0)), table("sku date price", ("a", 1, 2.0))]
    assert_array_equal(ingested(SALES, tables=tables, price="price").panel.price, [[3, 2, 3, 3, 3], [4] * 5])


def test_a_list_of_stock_outs_leaves_the_rest_in_stock():
    panel = ingested(SALES, tables=[table("sku store date there", ("b", "x", 1, False))], in_stock="there").panel
    assert_array_equal(panel.in_stock, [[1, 1, 1], [1, 0, 1]])


def test_a_table_that_matches_nothing_is_pointed_out():
    notes = ingested(SALES, tables=[table("sku date promo", ("Z", 4, 1))], drivers=["promo"]).dataset.notes
    assert notes == ["No row of data.tables[0] matches a series. It is joined on sku."]


def test_the_inventory_adds_series_at_the_origin_and_open_orders_count_from_it():
    rows = [("b", "x", 4, 0.2), ("b", "x", 4, 0.2), ("c", "x", 0, None)]
    orders = table("sku store date quantity", ("b", "x", 3, 6), ("b", "x", 3, 6), ("b", "x", 1, 2), ("b", "x", 40, 1))
    stock = {"inventory": table("sku store on_hand overage_cost", *rows), "open_orders": orders}
    result = ingested(SALES, stock=stock, run={"shard_size": 1})
    assert result.panel.start.tolist() == [0, 0, 3]
    assert result.inventory.rows() == rows[1:]
    assert sorted(result.open_orders["period", "quantity"].rows()) == [(-2, 2), (0, 6), (0, 6), (37, 1)]
    assert ingested(SALES, stock={"open_orders": orders.clear()}).open_orders.height == 0


def test_two_stock_levels_for_a_series_cost_only_that_row():
    inventory = table(
        "sku store on_hand lead_time pack_size", ("a", "x", 1, 2, 6), ("a", "x", 2, 3, 6), ("b", "x", 5, 1, 1)
    )
    result = ingested(SALES, stock={"inventory": inventory})
    assert result.inventory.rows() == [("a", "x", 2, None, 6, "conflicting_inventory"), ("b", "x", 5, 1, 1, None)]
    assert any("disagree" in note and 'sku "a", store "x"' in note for note in result.dataset.notes)


def test_a_term_that_is_out_of_range_costs_only_its_row():
    rows = [("a", "x", 1, 1.5, 0, "mon"), ("b", "x", 1, 2, -6, "someday"), ("c", "x", 1, 0, 0, "")]
    result = ingested(SALES, stock={"inventory": table("sku store on_hand lead_time pack_size order_days", *rows)})
    assert result.inventory["lead_time", "pack_size", "_fault"].rows() == [
        (None, 0, "invalid_term"),
        (2, None, "invalid_term"),
        (0, 0, None),
    ]
    assert result.dataset.counts["invalid_inventory_terms"] == 3


def test_the_lifecycle_closes_products_and_stores():
    sales = pl.concat([SALES, SALES.with_columns(store=pl.lit("y"))])
    rows = [("a", None, 1, 4, None, None), (None, "y", None, None, 2, 3), ("c", "x", 4, None, None, None)]
    lifecycle = table("sku store listed delisted closed_from closed_to", *rows)
    result = ingested(sales, lifecycle=lifecycle, run={"shard_size": 1})
    assert result.panel.start.tolist() == [1, 1, 0, 0, 4]
    closed = [[1, 0, 0, 0, 1], [1, 0, 1, 1, 1], [0, 0, 0, 0, 0], [0, 0, 1, 1, 0], [1, 1, 1, 1, 0]]
    assert_array_equal(result.panel.closed, closed)
    assert_array_equal(np.isnan(result.panel.sales), result.panel.closed[:, :3])
    assert result.dataset.accounting["units"]["outside_lifecycle"] == 4


def test_a_product_may_be_listed_again_and_the_whole_chain_may_close():
    relisted = table("sku listed delisted", ("a", None, 1), ("a", 3, None))
    assert_array_equal(ingested(SALES, lifecycle=relisted).panel.closed, [[0, 1, 1, 0, 0], [0] * 5])
    assert_array_equal(ingested(SALES, lifecycle=table("closed_from", (4,))).panel.closed, [[0, 0, 0, 0, 1]] * 2)
    with pytest.raises(InputError, match='sku "a" has "delisted" on 2024-01-02, before "listed"'):
        ingested(SALES, lifecycle=table("sku listed delisted", ("a", 3, 1)))


def test_an_extended_panel_is_the_same_for_every_horizon_and_its_far_plans_are_not_judged():
    plan = table("sku store date price promo", ("a", "x", 3, 2.0, 0), ("a", "x", 20, 1.0, 1), ("c", "x", 22, 5.0, 0))
    settings = {
        "price": "price",
        "drivers": ["promo"],
        "lifecycle": table("sku store listed delisted", ("b", "x", None, 25), ("d", "x", 60, None)),
        "stock": {"inventory": table("sku store on_hand", ("c", "x", 1))},
    }
    short, long = (ingested(SALES, tables=[plan], horizon=h, extended=True, **settings) for h in (2, 28))
    assert (short.dataset.timeline.horizon, short.panel.timeline.horizon) == (2, DAILY.reach(2))
    assert_same(short.panel, long.panel)
    assert_array_equal(short.panel.price[0, 18:22], [2, 2, 1, 1])
    assert short.panel.on_sale()[:, :33].sum(axis=1).tolist() == [33, 25, 11, 0]

    faulty = pl.concat([plan, table("sku store date price promo", ("a", "x", 20, 3.0, 1), ("a", "x", 21, 0.0, 0))])
    assert ingested(SALES, tables=[faulty], **settings).dataset.counts == short.dataset.counts


@pytest.mark.parametrize(
    ("sales", "plan", "is_event"),
    [
        (table("date units promo", (0, 1, 1), (1, 1, 0)), table("date promo", (2, 1)), False),
        (table("sku date units", ("a", 0, 1), ("a", 1, 1)), table("sku date promo", ("a", 2, 1)), False),
        (table("sku date units", ("a", 0, 1), ("a", 1, 1)), table("date promo", (2, 1)), True),
        (table("date units", (0, 1), (1, 1)), table("date promo", (2, 1)), False),
        (table("date units", (0, 1), (1, 1)), table("date holiday", (2, 1)), True),
        (table("date units", (0, 1), (1, 1)), table("date promo", (2, 0.3)), False),
    ],
)
def test_only_a_table_of_dates_alone_is_a_list_of_events_even_with_one_series(sales, plan, is_event):
    name = plan.columns[-1]
    assert ingested(sales, tables=[plan], drivers=[name]).panel.drivers[name].is_event == is_event


def test_what_if_can_add_a_promotion_to_a_job_of_one_series(tmp_path):
    random = np.random.default_rng(0)
    promoted = random.random(200) < 0.2
    sales = table("date units", *enumerate(random.poisson(50 * (1 + promoted)).tolist()))
    plan = table("date promo", *enumerate([*promoted.tolist(), False, False]))
    result = run(job_for(sales, tables=[plan], drivers=["promo"]), tmp_path, report=False)
    units = engine.what_if(result, table("date promo", (200, True))).by_date["units:change"]
    assert units.to_list() == pytest.approx([50, 0], abs=12)
