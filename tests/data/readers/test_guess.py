import datetime as dt
import itertools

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
