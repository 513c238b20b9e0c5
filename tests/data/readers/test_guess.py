import datetime as dt
import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest

from engine import InputError
from engine.data.readers.guess import guess_job, job_text
from engine.job import load_job
from tests.data.readers.reading import write

DAYS = [dt.date(2024, 1, 1) + dt.timedelta(weeks=n) for n in range(4)]


def panel(date="date", target="units", **ids):
    rows = [(*series, day, n % 5) for n, (*series, day) in enumerate(itertools.product(*ids.values(), DAYS))]
    return pl.DataFrame(rows, schema=[*ids, date, target], orient="row")


def guessed(source, **settings):
    guess = guess_job(source, {f"data.{key}": value for key, value in settings.items()})
    return load_job(guess.sections, {"forecast.horizon": 1}).data


def test_nixtlas_frames_need_no_settings():
    data = guessed(pd.DataFrame({"unique_id": [1, 1, 2, 2], "ds": pd.to_datetime(DAYS[:2] * 2), "y": [1.0, 2, 3, 4]}))
    assert (data.keys, data.date, data.target) == (["unique_id"], "ds", "y")


def test_names_and_contents_together_give_the_roles():
    frame = panel("Week Ending", "Units Sold", StoreNo=[1, 2], SKU=[10, 11, 12]).with_row_index("id")
    frame = frame.with_columns(
        Category=pl.col("SKU") // 2, Name=pl.format("n{}", "SKU"), Revenue=1.5, UnitPrice=2.5, InStock=True
    )
    data = guessed(frame)
    assert (data.keys, data.date, data.target) == (["StoreNo", "SKU"], "Week Ending", "Units Sold")
    assert (data.attributes, data.price, data.in_stock) == (["Category"], "UnitPrice", "InStock")
    assert 'not used: "id", "Name", "Revenue"' in guess_job(frame).explanation[-1]


def test_unfamiliar_names_are_keys_if_they_tell_the_series_apart():
    data = guessed(panel("wann", "nächte", gebiet=["a", "b"], zweck=["x", "y", "z"]))
    assert (data.keys, data.date, data.target) == (["gebiet", "zweck"], "wann", "nächte")


def test_a_key_that_is_constant_in_each_file_is_found(tmp_path):
    for house in "ab":
        panel(whs=[house], sku=["x", "y"]).write_csv(tmp_path / f"{house}.csv")
    assert guessed(tmp_path).keys == ["whs", "sku"]


def test_a_receipt_is_never_a_key():
    lines = pl.concat([panel(item=["a", "b"])] * 2).with_row_index("InvoiceNo").with_columns(payment=pl.lit("card"))
    assert guessed(lines).keys == ["item"]


def test_a_key_that_begins_with_an_underscore_is_respelled():
    assert guessed(panel(_item=["a", "b"])).keys == ["_ITEM"]


def test_a_table_with_no_ids_is_one_series():
    assert guessed(panel()).keys == ["series"]


def test_a_wide_table_is_keyed_by_what_tells_its_rows_apart(tmp_path):
    data = guessed(write(tmp_path / "s.csv", "Ref,Description,JAN96,FEB96,MAR96\n1,Bolt,0,1,2\n2,Bolt,3,0,0\n"))
    assert (data.keys, data.date, data.target) == (["Ref"], "date", "units")


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        ("ordered,shipped,sku,qty\n2024-01-01,2024-01-02,a,1\n", "data.date"),
        ("quarter,sku,qty\n2024-Q1,a,1\n", "days, weeks or months"),
        ("date,sku,north,south\n2024-01-01,a,1,2\n", "data.target"),
        ("date,item\n2024-01-01,a\n", "data.count_rows"),
        ("2024-01-01,a,1\n2024-01-02,a,1\n", "data.columns"),
        ("date,nr,qty\n2024-01-01,1,1\n2024-01-01,1,1\n2024-01-01,2,1\n", "data.keys"),
        ("date,sku,qty\n", "no rows"),
    ],
)
def test_where_it_cannot_tell_it_names_the_setting(tmp_path, text, setting):
    with pytest.raises(InputError, match=setting):
        guessed(write(tmp_path / "s.csv", text))


def daily(series=3, days=60):
    random = np.random.default_rng(0)
    rows = [
        (f"p{n}", DAYS[0] + dt.timedelta(day), int(random.poisson(9))) for n in range(series) for day in range(days)
    ]
    return pl.DataFrame(rows, schema=["sku", "date", "units"], orient="row")


def test_names_joined_up_in_capitals_are_read_as_words():
    frame = daily().with_row_index("ORDERNUMBER").with_columns(SALES=pl.col("units") * 9.5, CUSTOMERNAME=pl.col("sku"))
    data = guessed(frame.rename({"sku": "PRODUCTCODE", "date": "ORDERDATE", "units": "QUANTITYORDERED"}))
    assert (data.keys, data.date, data.target) == (["PRODUCTCODE"], "ORDERDATE", "QUANTITYORDERED")


@pytest.mark.parametrize("part", [pl.col("date").dt.weekday(), pl.col("date").dt.month(), pl.int_range(pl.len())])
def test_a_number_that_follows_the_calendar_is_never_the_target(part):
    assert guessed(daily(1).select("date", pl.col("units").alias("bread"), part.alias("Value"))).target == "bread"


@pytest.mark.parametrize(
    "other",
    [
        pl.format("#{}", "n").alias("Name"),
        pl.format("{} Mill Road", pl.col("n") % 7).alias("Billing Street"),
        pl.format("{} Mill Road", pl.col("n") % 7).alias("where"),
        pl.format("x{}@example.com", pl.col("n") % 7).alias("who"),
        pl.format("Person {}", pl.col("n") % 199).alias("by"),
    ],
)
def test_order_numbers_and_people_are_neither_keys_nor_attributes(other):
    lines = pl.concat([daily()] * 2).with_row_index("n").with_columns(other).drop("n")
    data = guessed(lines.with_columns(pl.col("sku").str.replace("p2", "p1").alias("Customer Phone")))
    assert (data.keys, data.attributes) == (["sku"], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,Jan-24,Feb-24,Mar-24\na,1,2,3\nNorth Total,1,2,3\nb,1,2,3\nSouth Total,1,2,3\n", "look like totals"),
        ("date,store,qty\n2024-01-01,a,1\n2024-01-01,b,2\n2024-01-01,Total,3\n", "look like totals"),
        ("UNITS\n,Jan-24,Feb-24,Mar-24\na,1,2,3\n,Jan-24,Feb-24,Mar-24\na,30,60,90\n", "several blocks"),
        ("item,what,Jan-24,Feb-24,Mar-24\na,Units,1,2,3\na,Net $,30,60,90\n", "different measures"),
        ("date,sku,sales,n\n2024-01-01,a,1.5,1\n2024-01-02,a,3,2\n2024-01-03,a,4.5,3\n", "data.target"),
    ],
)
def test_totals_and_money_are_never_summed_into_units(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        guessed(write(tmp_path / "s.csv", text))


def test_the_empty_corner_of_a_wide_table_gets_a_name(tmp_path):
    assert guessed(write(tmp_path / "s.csv", ",Jan-24,Feb-24,Mar-24\na,1,2,3\nb,1,2,3\n")).keys == ["column 1"]


def test_settings_take_precedence():
    frame = panel(store=[1, 2], sku=["a", "b"]).with_columns(revenue=2.0)
    data = guessed(frame, keys="SKU", target="revenue")
    assert (data.keys, data.target) == (["SKU"], "revenue")
    assert guessed(frame, keys=[]).keys == ["series"]


def test_the_starter_job_loads_from_its_folder_with_odd_names_intact(tmp_path):
    key = 'item "no"\n[x]\\'
    panel(**{key: ["a", "b"]}).write_parquet(tmp_path / "sales.parquet")
    text = job_text(tmp_path / "sales.parquet", {"stock.service_level": 0.9}, tmp_path)
    job = load_job(write(tmp_path / "job.toml", text))
    assert 'sales = "sales.parquet"' in text
    assert (job.data.keys, job.forecast.horizon, job.stock.service_level) == ([key], 13, 0.9)
