import datetime as dt
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from engine import InputError
from tests.data.readers.reading import day, read, write


def column(values, kind, **settings):
    return [value for (value,) in read(pl.DataFrame({"x": values}), {"x": kind}, **settings)]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31", "2024/1/31", "2024.01.31", "20240131", "31/01/2024", "31.1.24", "1/31/2024", "31-Jan-24"),
        *("31JAN2024", "31 January 2024", "Jan 31, 2024", "Wednesday, January 31st, 2024", "31. Januar 2024"),
        *("31 de enero de 2024", "31 janv. 2024", "2024年1月31日", "2024-W05-3", "45322", "45322.99", "1706700000"),
        *("2024-01-31T23:59:59.123-08:00", "2024-01-31 00:00:01Z", "1/31/2024 11:59 PM", "2024-01-31 09:00:00 UTC"),
    ],
)
def test_a_day_is_read_in_any_spelling(text):
    assert column([text], "date") == [day("2024-01-31")]


@pytest.mark.parametrize("text", ["Mar-24", "MAR24", "March 2024", "2024-03", "03/2024", "202403", "2024M03", "Mär 24"])
def test_a_month_is_its_first_day(text):
    assert column([text], "date") == [day("2024-03-01")]


@pytest.mark.parametrize("text", ["2024-02-30", "soon", "13/13/2024", "2024", "Jui 24", "2024-01-31x"])
def test_what_is_no_date_is_named_with_its_row(text):
    with pytest.raises(InputError, match=f'row 2: "x" is "{text}", not a date'):
        column(["2024-01-01", text], "date")


def test_a_timestamp_belongs_to_its_local_day():
    stamps = pl.Series([dt.datetime(2024, 1, 31, 23, 30)]).dt.replace_time_zone("America/Los_Angeles")
    assert column(stamps, "date") == [day("2024-01-31")]


def test_a_date_format_reads_what_nothing_else_does():
    assert column(["2024#031"], "date", date_format="%Y#%j") == [day("2024-01-31")]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *(("1,299.5", 1299.5), ("1.299,5", 1299.5), ("1 299,5", 1299.5), ("1\u202f299,5", 1299.5), ("1,5", 1.5)),
        *(("1'299.5", 1299.5), ("12,34,567", 1234567), ("1.234.567", 1234567), ("0,125", 0.125), (" 7 ", 7)),
        *(("$1,299.50", 1299.5), ("R$ 3,5", 3.5), ("3,50 €", 3.5), ("-£2", -2), ("(12)", -12), ("12-", -12)),
        *(("−3", -3), ("+3", 3), ("25%", 0.25), ("1,5E-2", 0.015), (".5", 0.5), ("１２", 12)),
        *(("", None), ("NA", None), ("NaN", None), ("NULL", None), ("#DIV/0!", None)),
    ],
)
def test_a_number_is_read_in_any_spelling(text, number):
    assert column([text], "number") == [number]


@pytest.mark.parametrize("text", ["n/a ", "12 pcs", "1,2,3", "1.5.2024", "inf", "1e30", "true", "1 2"])
def test_what_is_no_number_is_named_with_its_row(text):
    with pytest.raises(InputError, match=f'row 3: "x" is "{text}", not a number'):
        column(["1", None, text], "number")


def test_the_job_may_list_words_for_an_empty_cell():
    assert column(["1", "n/a", "-", "-999"], "number", empty_values=["n/a", "-", "-999"]) == [1, None, None, None]


def test_typed_numbers_are_kept_and_nan_is_empty():
    assert column([1.5, float("nan")], "number") == [1.5, None]
    assert column([Decimal("1.234")], "number") == [1.234]


def test_a_flag_is_a_word_or_a_share():
    assert column(["Yes", "FALSE", "0,5", "25%", ""], "flag") == [1, 0, 0.5, 0.25, None]
    assert column([True, False], "flag") == [1, 0]
    with pytest.raises(InputError, match='row 2: "x" is "40", not true or false'):
        column([1, 40], "flag")


IDS = ["000123", "123", "Beer/Wine", "1", "NA", "null", "=1+1", "<script>", "1.0", "1e5", "^a.*$"]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_ids_come_back_as_typed(tmp_path, suffix):
    frame, path = pl.DataFrame({"sku": IDS, "n": 1}), tmp_path / f"sales.{suffix}"
    {"csv": frame.write_csv, "parquet": frame.write_parquet, "xlsx": frame.write_excel}[suffix](path)
    assert read(path, {"sku": "id"}) == [(each,) for each in IDS]


def test_numeric_ids_have_no_decimal_tail():
    assert column([12.0, 4006381333931.0, 1.5, float("nan")], "id") == ["12", "4006381333931", "1.5", None]
    assert column([Decimal("120.00")], "id") == ["120"]
    assert column([7, None], "id") == ["7", None]


def test_ids_that_differ_only_in_invisible_spaces_are_one():
    assert column(["a b", " a b ", "a\xa0b", " "], "id") == ["a b", "a b", "a b", None]


def test_columns_named_like_patterns_are_plain_names(tmp_path):
    frame = pl.DataFrame({"*": ["a"], "^s.*$": [2], "sku": ["b"]})
    frame.write_parquet(tmp_path / "s.parquet")
    frame.write_csv(tmp_path / "s.csv")
    for source in (frame, tmp_path / "s.parquet", tmp_path / "s.csv"):
        assert read(source, {"*": "id", "^s.*$": "number"}) == [("a", 2)]


def test_a_pandas_frame_with_categories_and_timestamps_is_read():
    frame = pd.DataFrame({"sku": pd.Categorical(["b", "a"]), "date": pd.to_datetime(["2024-01-01"] * 2), "units": 2})
    assert read(frame) == [("b", day("2024-01-01"), 2), ("a", day("2024-01-01"), 2)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "2,5"], [1, 2.5]),
        (["true", "false"], [1, 0]),
        (["Y", "N"], [1, 0]),
        (["0", "a"], ["0", "a"]),
        (["01", "02"], ["01", "02"]),
        (["Easter", ""], ["Easter", None]),
    ],
)
def test_a_driver_in_a_text_file_is_numeric_only_if_its_cells_are(tmp_path, cells, expected):
    path = write(tmp_path / "s.csv", "sku;x\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert read(path, {"x": "any"}) == [(value,) for value in expected]


def test_one_typo_does_not_turn_a_numeric_driver_into_categories(tmp_path):
    path = write(tmp_path / "s.csv", "sku,x\n" + "".join(f"a,{n}.5\n" for n in range(50)) + "a,1x\n")
    with pytest.raises(InputError, match='row 52: "x" is "1x"'):
        read(path, {"x": "any"})
