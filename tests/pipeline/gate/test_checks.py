"""Each kind of fault in a feed is found, and named for what it is. Clean nights that look odd are not."""

import datetime as dt
import json
import os

import polars as pl
import pytest
from polars import col

import engine
from tests.pipeline.gate.chain import PERIODS, Chain, times

CLEAN = Chain()
LAST, ONE_STORE, DAY = CLEAN.origin, col("store") == "t1", dt.timedelta(1)
TONIGHT, PLANNED = col("date") == LAST, col("date") > LAST


def spoiled(table, change, **options):
    chain = Chain(**options)
    setattr(chain, table, change(getattr(chain, table)))
    return chain


def held_by_the_input(chain, as_of=None):
    return [note for note in engine.check(chain.job(), as_of=as_of).notes if note.startswith("This night would be")]


def renamed(table, where):
    return table.with_columns(sku=pl.when(where).then("new " + col("sku")).otherwise("sku"))


@pytest.mark.parametrize(
    ("table", "change", "words"),
    [
        ("sales", lambda t: times(t, "units", 453.6, TONIGHT), "whole chain, the sales of 2021-03-04"),
        ("sales", lambda t: times(t, "units", 11, TONIGHT, ONE_STORE), 'store "t1", the sales'),
        ("sales", lambda t: times(t, "units", 0.001, col("date") >= LAST - DAY), "far less"),
        ("sales", lambda t: times(t, "units", 1.99, TONIGHT), "fractions"),
        ("sales", lambda t: pl.concat([t, t.filter(TONIGHT)]), "multiples of 2"),
        ("prices", lambda t: times(t, "price", 0.01, PLANNED), "90 of 90 series have a new or planned price far below"),
        ("prices", lambda t: times(t, "price", 3.5, PLANNED, ONE_STORE), 'store "t1", 30 of 30'),
        ("inventory", lambda t: t.clear(), "only 0 of the 90"),
        ("inventory", lambda t: renamed(t, col("store") != "t0"), "only 30 of the 90"),
        ("inventory", lambda t: t.with_columns(stock_date=LAST - 30 * DAY), "is dated 2021-02-02"),
        ("open_orders", lambda t: pl.concat([t, t]), "180 of 180 open orders have a twin"),
    ],
)
def test_the_data_s_own_history_shows_a_faulty_feed(table, change, words):
    assert words in held_by_the_input(spoiled(table, change))[0]


def test_each_store_is_watched_in_a_chain_with_too_many_for_ingestion_to_follow(monkeypatch):
    monkeypatch.setattr("engine.data.ingest.outlets.MOST_OUTLETS", 2)
    chain = spoiled("sales", lambda t: times(t, "units", 11, TONIGHT, ONE_STORE))
    assert 'store "t1", the sales' in held_by_the_input(chain)[0]


def test_weekly_sales_in_another_unit_are_found_too():
    chain = Chain(step=7)
    chain.sales = times(chain.sales, "units", 12, col("date") == chain.origin, ONE_STORE)
    assert 'store "t1"' in held_by_the_input(chain)[0]


@pytest.mark.parametrize(
    ("table", "change"),
    [
        ("sales", lambda t: t.with_columns(units=pl.when(TONIGHT).then(col("units") * 3 + 1).otherwise("units"))),
        ("sales", lambda t: times(t, "units", 1e9, col("date") >= LAST - DAY, col("sku") == "p0")),
        ("prices", lambda t: times(t, "price", 0.55, PLANNED)),
        ("prices", lambda t: times(t, "price", 100)),
    ],
    ids=["a peak day", "barcodes in one product", "a chain-wide sale", "every price in cents"],
)
def test_an_odd_night_with_sound_feeds_is_not_held(table, change):
    assert held_by_the_input(spoiled(table, change)) == []


@pytest.mark.parametrize(
    ("second", "held"),
    [
        (lambda t: t.filter(TONIGHT).reverse(), "repeats 90 rows"),
        (lambda t: t.filter(TONIGHT).with_columns(col("units") + 1), "If one corrects the other"),
        (lambda t: t.with_columns(col("units").shuffle(0)), None),
    ],
    ids=["sent again", "corrected", "a web shop"],
)
def test_rows_in_two_files_are_held_unless_they_always_are(tmp_path, second, held):
    CLEAN.sales.write_parquet(tmp_path / "a.parquet")
    second(CLEAN.sales).write_csv(tmp_path / "b.csv")
    found = held_by_the_input(spoiled("sales", lambda _: tmp_path))
    assert held in found[0] if held else not found


@pytest.mark.parametrize("ahead", [1, 20])
def test_a_row_dated_ahead_does_not_move_the_origin(ahead):
    chain = spoiled("sales", lambda t: pl.concat([t, t.tail(1).with_columns(date=LAST + ahead * DAY)]))
    checked = engine.check(chain.job())
    assert checked.timeline.origin == LAST
    assert any(f"up to {LAST + ahead * DAY}, and were left out" in note for note in checked.notes)


@pytest.mark.parametrize(
    ("table", "change", "check"),
    [
        ("sales", lambda t: times(t, "units", 1000), "history_restated"),
        ("sales", lambda t: t.filter(col("date") > LAST - 10 * DAY), "history_lost"),
        ("sales", lambda t: renamed(t, TONIGHT & ONE_STORE), "ids_changed"),
        ("sales", lambda t: renamed(t, True), "other_series"),
        (
            "sales",
            lambda t: t.with_columns(date=pl.when(TONIGHT).then(LAST + 9 * DAY).otherwise("date")),
            "missing_sales",
        ),
        ("inventory", lambda t: t.filter(~ONE_STORE), "inventory_incomplete"),
        ("inventory", lambda t: times(t, "on_hand", 1 / 12), "inventory_unit"),
        ("inventory", lambda t: pl.concat([t, t.with_columns(col("on_hand") + 9)]), "suspect_lines"),
        ("open_orders", lambda t: t.clear(), "open_orders_missing"),
        ("open_orders", lambda t: times(t, "quantity", 24), "open_orders_unit"),
        ("settings", lambda _: {"data.frequency": "weekly"}, "another_job"),
    ],
)
def test_the_published_night_shows_a_faulty_feed(out, table, change, check):
    assert check in spoiled(table, change).checks_failed(out)


def test_a_large_delivery_is_no_change_of_unit(tmp_path):
    before, tonight = Chain(back=1), Chain()
    before.inventory = times(before.inventory, "on_hand", 0.1)
    before.run(tmp_path)
    assert tonight.checks_failed(tmp_path) == {}
    tonight.inventory = times(tonight.inventory, "on_hand", 12, ONE_STORE)
    tonight.sales = pl.concat([tonight.sales, tonight.sales.filter(TONIGHT).with_columns(date=LAST + DAY)])
    assert 'store "t1"' in tonight.checks_failed(tmp_path)["inventory_unit"]


def test_a_forecast_that_collapses_overnight_is_held(out):
    closing = pl.DataFrame({"closed_from": [LAST + DAY], "closed_to": [LAST + 99 * DAY]})
    assert "forecast_jumped" in Chain(settings={"data.lifecycle": closing}).checks_failed(out)


def test_an_inventory_that_was_used_weeks_ago_is_held(tmp_path):
    old = Chain(back=30)
    old.run(tmp_path)
    found = spoiled("inventory", lambda _: old.inventory).checks_failed(tmp_path)
    assert f"the very stock that it had on {old.origin}" in found["old_inventory"]


def test_an_inventory_file_far_older_than_the_sales_is_held(out, tmp_path):
    chain = Chain()
    for name in ("sales", "inventory"):
        getattr(chain, name).write_parquet(tmp_path / f"{name}.parquet")
        setattr(chain, name, tmp_path / f"{name}.parquet")
    os.utime(chain.inventory, (0, chain.sales.stat().st_mtime - 30 * 86400))
    assert list(chain.checks_failed(out)) == ["old_inventory"]


def ending(days_ago, step=1):
    return Chain(step, first=dt.date.today() - dt.timedelta(days_ago + (PERIODS - 1) * step))


def test_yesterday_s_sales_are_expected_unless_the_shop_was_shut():
    assert held_by_the_input(ending(1), "yesterday") == []
    assert "no sales between" in held_by_the_input(ending(2), "yesterday")[0]
    shut = ending(2)
    shut.sales = shut.sales.filter(col("date").dt.weekday() != (shut.origin + DAY).isoweekday())
    assert held_by_the_input(shut, "yesterday") == []
    assert held_by_the_input(ending(300)) == []


def test_the_week_under_way_is_not_expected_yet():
    chain = ending(10, step=7)
    assert engine.check(chain.job(), as_of="yesterday").timeline.origin == chain.origin
    assert held_by_the_input(chain, "yesterday") == []
    assert held_by_the_input(ending(17, step=7), "yesterday")


def test_a_folder_that_kept_up_with_the_calendar_notices_when_the_sales_stop(out):
    chain, path = Chain(back=1), out / "latest/manifest.json"
    assert chain.checks_failed(out) == {}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"finished": f"{LAST}T02:30:00+00:00"}))
    assert "still end on" in chain.checks_failed(out)["missing_sales"]
