import datetime as dt

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from engine import InputError
from tests.data.ingest.jobs import NAN, day, ingested, long, table


def on(dates):
    return table("sku date units", *(("a", dt.date.fromisoformat(d) if isinstance(d, str) else d, 1) for d in dates))


@pytest.mark.parametrize(
    ("dates", "frequency", "future"),
    [
        ([0, 1, 5], "daily", ["2024-01-07", "2024-01-08"]),
        ([0, 7, 21], "weekly", ["2024-01-29", "2024-02-05"]),
        ([2, 9, 16], "weekly", ["2024-01-24", "2024-01-31"]),
        (["2023-02-01", "2023-03-01"], "monthly", ["2023-04-01", "2023-05-01"]),
        (["2023-11-30", "2023-12-31"], "monthly", ["2024-01-31", "2024-02-29"]),
        (["2023-11-15", "2024-01-15"], "monthly", ["2024-02-15", "2024-03-15"]),
        (["2024-01-26", "2024-02-23", "2024-03-29"], "monthly", ["2024-04-30", "2024-05-31"]),
    ],
)
def test_the_frequency_is_inferred_and_its_anchor_kept(dates, frequency, future):
    for given in (None, frequency):
        timeline = ingested(on(dates), frequency=given).panel.timeline
        assert (timeline.frequency, timeline.future.cast(pl.String).to_list()) == (frequency, future)


def test_days_are_summed_into_weeks_and_partial_ends_are_not_low_demand():
    result = ingested(on(range(3, 31)), frequency="weekly")
    assert result.panel.timeline.first == day(0)
    assert_array_equal(result.panel.sales, [[NAN, 7, 7, 7, NAN]])
    assert "only part of the week" in result.dataset.notes[0]
    assert_array_equal(ingested(on(range(3, 31)), frequency="weekly", week_start="thursday").panel.sales, [[7] * 4])


def test_a_week_is_whole_on_friday_where_weekends_never_trade():
    sales = on([t for t in range(19) if t % 7 < 5])
    assert_array_equal(ingested(sales, frequency="weekly").panel.sales, [[5, 5, 5]])


def test_days_are_summed_into_months():
    panel = ingested(on(range(70)), frequency="monthly").panel
    assert_array_equal(panel.sales, [[31, 29, NAN]])
    assert panel.timeline.future[0] == dt.date(2024, 4, 1)


def test_finer_numbers_and_in_stock_are_averaged_and_flags_count_once():
    sales = on(range(14)).with_columns(
        rain=pl.int_range(14) * 1.0, stocked=pl.int_range(14) > 1, promo=pl.int_range(14) == 9
    )
    panel = ingested(sales, as_of=6, horizon=1, frequency="weekly", drivers=["rain", "promo"], in_stock="stocked").panel
    assert_array_equal(panel.drivers["rain"].values, [[3, 10]])
    assert_array_equal(panel.drivers["promo"].values, [[0, 1]])
    assert panel.in_stock[0, 0] == pytest.approx(5 / 7)


@pytest.mark.parametrize("series", [1, 5])
@pytest.mark.parametrize("year", [1900, 2014, 2025, 2042, 2202])
def test_a_mistyped_year_is_an_error_that_names_the_row(series, year):
    sales = long(np.ones((series, 60)))
    sales[40, "date"] = sales[40, "date"].replace(year=year)
    with pytest.raises(InputError, match=f'row 41: "date" is {year}-02-10'):
        ingested(sales)


def test_a_seasonal_shop_that_reopens_has_no_mistyped_date():
    units = np.full((4, 366), NAN)
    units[:, :100], units[:, -1] = 1, 1
    assert ingested(long(units)).panel.timeline.history == 366


def test_one_date_out_of_step_does_not_make_weekly_sales_daily():
    with pytest.raises(InputError, match="row 21: the date 2024-05-21 is out of step"):
        ingested(on([*range(0, 140, 7), 141]))


def test_four_years_are_not_taken_for_months_with_no_sales():
    with pytest.raises(InputError, match="every 12 months"):
        ingested(on([dt.date(year, 1, 1) for year in range(2020, 2024)]))


def test_quarters_are_not_taken_for_months_with_no_sales():
    with pytest.raises(InputError, match="every 3 months"):
        ingested(on([dt.date(year, month, 1) for year in (2022, 2023) for month in (1, 4, 7, 10)]))


@pytest.mark.parametrize(
    ("column", "settings", "week"), [("date", {}, 1), ("WEEK_END_DATE", {}, 2), ("date", {"week_start": "monday"}, 2)]
)
def test_a_daily_plan_falls_in_the_week_that_a_date_begins_or_ends(column, settings, week):
    sales = table("sku date units", *[("a", 6 + 7 * n, 1) for n in range(4)]).rename({"date": column})
    plan = table("sku date promo", ("a", 16, 1), ("a", 40, 0)).rename({"date": column})
    panel = ingested(sales, as_of=30, date=column, tables=[plan], drivers=["promo"], **settings).panel
    assert panel.timeline.origin == day(27)
    assert panel.drivers["promo"].values[0].nonzero()[0].tolist() == [week]
