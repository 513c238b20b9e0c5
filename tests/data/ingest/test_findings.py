"""What a run and `check` say of their input, and what they keep quiet about."""

import numpy as np
import polars as pl
import pytest

import engine
from engine import InputError
from tests.data.ingest.jobs import day, ingested, job_for, long, table

SALES = long(np.ones((8, 10)), stores=2)


def test_check_mentions_a_row_of_totals(tmp_path):
    (path := tmp_path / "sales.csv").write_text("sku,store,date,units\na,1,2024-01-01,2\na,1,2024-01-02,3\nTotal,,,5\n")
    lines = engine.check(job_for(str(path))).lines()
    assert any(line.startswith("Totals and notes at the end of a file, skipped: 1.") for line in lines)


def test_check_gives_the_jobs_horizon_when_orders_look_further():
    lines = engine.check(job_for(SALES, horizon=7, stock={"service_level": 0.9, "lead_time": 20})).lines()
    assert any(line.endswith(f"a forecast to {day(16)}.") for line in lines)


def test_nothing_is_missing_while_a_series_is_delisted():
    sales = SALES.with_columns(price=2.0, there=1, rain=0.5).filter(
        (pl.col("sku") != "p0000") | (pl.col("date") < day(4))
    )
    settings = {"as_of": 7, "price": "price", "in_stock": "there", "drivers": ["rain"]}
    past, future = (
        ["prices_carried_forward", "missing_in_stock_values", "driver_values_inferred"],
        ["future_prices_carried_forward", "missing_future_driver_values"],
    )
    for delisted, missing in ((6, [4, 4, 4, 0, 0]), (9, [8, 8, 8, 2, 2])):
        counts = ingested(sales, lifecycle=table("sku delisted", ("p0000", delisted)), **settings).dataset.counts
        assert [counts[name] for name in past + future] == missing


def test_prices_carried_into_the_future_are_noted_only_beside_a_plan():
    sales, plan = SALES.with_columns(price=2.0), table("sku date price", ("p0000", 10, 3.0))
    unplanned = ingested(sales, price="price").dataset
    assert (unplanned.counts["future_prices_carried_forward"], unplanned.notes) == (16, [])
    (note,) = ingested(sales, price="price", tables=[plan], run={"shard_size": 2}).dataset.notes
    assert note.startswith("Future periods with no price, given the last known one: 14.")


@pytest.mark.parametrize("returned", [-1, 1])
def test_sales_with_a_ledgers_sign_are_refused(returned):
    units = -np.ones((3, 10))
    units[0, 4] = returned
    with pytest.raises(InputError, match=r'data.sales: "units" is negative in .* Export sales as positive'):
        ingested(long(units))


def test_one_huge_return_stops_nothing():
    units = np.ones((3, 10))
    units[0, 4] = -9999
    assert ingested(long(units)).panel.sales.sum() == 29


def test_a_limit_that_applies_to_no_series_is_refused():
    limits = [{"where": {"sku": "p0003"}, "capacity": 1}, {"where": {"store": "S1"}, "capacity": 1}]
    with pytest.raises(InputError, match=r"stock.limits\[1\] applies to no series: none has store in \['S1'\]"):
        ingested(SALES, stock={"limits": limits}, run={"shard_size": 2})


def test_a_rule_that_applies_to_no_series_is_noted():
    rules = [{"where": {"sku": sku, "store": "s1"}, "lead_time": 1} for sku in ("p0000", "p3", "p0003")]
    (note,) = ingested(SALES, stock={"rules": rules}, run={"shard_size": 2}).dataset.notes
    assert note.startswith("stock.rules[1] applies to no series")


@pytest.mark.parametrize(("stocked", "noted"), [(["X7", "8"], True), (["007", "8", "9"], False), (["8"], False)])
def test_an_inventory_that_spells_ids_otherwise_is_noted(stocked, noted):
    sales = table("sku date units", *[(sku, date, 1) for sku in ("007", "8") for date in range(3)])
    inventory = pl.DataFrame({"sku": stocked, "on_hand": 1})
    notes = ingested(sales, stock={"inventory": inventory}, run={"shard_size": 1}).dataset.notes
    assert ['sku "X7". The inventory also lacks 1 ' in note for note in notes] == [True] * noted


def test_a_key_named_like_a_column_of_the_orders_needs_only_another_case():
    sales, stock = SALES.rename({"sku": "reason"}), {"service_level": 0.9}
    with pytest.raises(InputError, match='Write "Reason" in the job'):
        engine.check(job_for(sales, keys=["reason", "store"], stock=stock))
    assert engine.check(job_for(sales, keys=["Reason", "store"], stock=stock)).series == 8
