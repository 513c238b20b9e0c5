import pickle

import polars as pl
import pytest

from engine import InputError
from engine.data.readers import open_sales
from tests.data.readers.reading import KINDS, day, job_data, read, write


def sales(path, dates=("2024-01-01",), units=("1",), separator=";"):
    rows = [("sku", "date", "units"), *(("a", date, unit) for date in dates for unit in units)]
    return write(path, "".join(separator.join(row) + "\n" for row in rows))


def dates_of(source, **settings):
    return [str(row[1]) for row in read(source, **settings)]


def units_of(source, **settings):
    return [row[2] for row in read(source, **settings)]


def test_dates_that_read_both_ways_are_refused_until_the_job_says(tmp_path):
    path = sales(tmp_path / "s.csv", ["01/02/2024", "01/03/2024"])
    with pytest.raises(InputError, match=r"01/02/2024.*data\.day_first"):
        read(path)
    assert dates_of(path, day_first=True) == ["2024-02-01", "2024-03-01"]
    assert dates_of(path, day_first=False) == ["2024-01-02", "2024-01-03"]


def test_one_date_at_the_end_of_a_long_file_decides_for_all(tmp_path):
    path = sales(tmp_path / "s.csv", ["01/02/2024"] * 30_000 + ["01/13/2024"])
    assert set(dates_of(path)) == {"2024-01-02", "2024-01-13"}


def test_a_file_a_day_is_decided_by_its_neighbours_even_on_another_machine(tmp_path):
    for number in range(1, 15):
        sales(tmp_path / f"{number:02}.csv", [f"{number:02}/03/2024"])
    first = pickle.loads(pickle.dumps(open_sales(job_data(tmp_path)).parts[0]))
    assert next(first.batches(KINDS))["date"][0] == day("2024-03-01")


def test_files_that_disagree_on_the_order_are_refused(tmp_path):
    sales(tmp_path / "a.csv", ["13/01/2024", "14/01/2024"])
    sales(tmp_path / "b.csv", ["01/15/2024"])
    with pytest.raises(InputError, match=r'b\.csv, row 2: "date" is "01/15/2024", not a date with the day first'):
        read(tmp_path)


def test_dates_with_a_short_year_first_are_not_read_as_decades(tmp_path):
    path = sales(tmp_path / "s.csv", [f"24-01-{number:02}" for number in range(1, 32)])
    with pytest.raises(InputError, match=r"data\.date_format"):
        read(path)
    assert dates_of(path, date_format="%y-%m-%d")[-1] == "2024-01-31"


def test_days_without_a_year_are_not_read_as_months(tmp_path):
    with pytest.raises(InputError, match='"Jan-01", not a date with a year'):
        read(sales(tmp_path / "s.csv", [f"Jan-{number:02}" for number in range(1, 15)]))


def test_a_mark_that_may_be_for_thousands_is_refused_until_the_job_says(tmp_path):
    path = sales(tmp_path / "s.csv", units=["12", "1.234"])
    with pytest.raises(InputError, match=r'"1\.234".*data\.decimal_mark'):
        read(path)
    assert units_of(path, decimal_mark=",") == [12, 1234]
    assert units_of(path, decimal_mark=".") == [12, 1.234]


def test_another_file_shows_the_decimal_mark(tmp_path):
    sales(tmp_path / "a.csv", units=["1.234"])
    sales(tmp_path / "b.csv", units=["2,5"])
    assert units_of(tmp_path) == [1234, 2.5]


def test_another_column_shows_the_decimal_mark(tmp_path):
    path = write(tmp_path / "s.csv", 'sku,date,units,price\na,2024-01-01,1.234,"2,50"\n')
    assert units_of(path) == [1234]


def test_a_comma_separated_file_has_decimal_points_unless_it_shows_otherwise(tmp_path):
    assert units_of(sales(tmp_path / "a.csv", units=['"1,234"'], separator=",")) == [1234]
    assert units_of(sales(tmp_path / "b.csv", units=["1.234"], separator=",")) == [1.234]


def test_mixed_decimal_marks_are_refused(tmp_path):
    with pytest.raises(InputError, match=r'row 4: "units" is "3\.5", not a number with "," as'):
        read(sales(tmp_path / "s.csv", units=["1,5", "2,5", "3.5"]))


def test_the_decimal_mark_leaves_a_workbooks_own_numbers_alone(tmp_path):
    pl.DataFrame({"sku": "a", "date": day("2024-01-01"), "units": [1.234]}).write_excel(tmp_path / "s.xlsx")
    assert units_of(tmp_path / "s.xlsx", decimal_mark=",") == [1.234]


def test_a_driver_is_text_in_every_file_if_it_is_in_one(tmp_path):
    write(tmp_path / "a.csv", "sku,holiday\na,0\n")
    write(tmp_path / "b.csv", "sku,holiday\na,Easter\n")
    assert read(tmp_path, {"holiday": "any"}) == [("0",), ("Easter",)]


@pytest.mark.parametrize("pattern", ["%G%V", "%Y%V", "%Y%W"])
def test_numbered_weeks_are_not_taken_for_months(tmp_path, pattern):
    path = write(tmp_path / "s.csv", "sku,Week,units\na,202401,1\na,202402,2\n")
    with pytest.raises(InputError, match='date_format = "%G%V"'):
        read(path, {"Week": "date"}, date="Week")
    assert read(path, {"Week": "date"}, date="Week", date_format=pattern) == [
        (day("2024-01-01"),),
        (day("2024-01-08"),),
    ]
