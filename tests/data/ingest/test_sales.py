from collections import defaultdict

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from engine import InputError
from tests.data.ingest.jobs import NAN, assert_same, day, ingested, long, table


def till_lines(seed, rows=1500):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "sku": random.integers(0, 25, rows).astype(str),
            "store": random.choice(["NA", "007", "7"], rows),
            "date": [day(number) for number in random.integers(0, 42, rows)],
            "units": random.choice([-2, 0, 1, 1, 2, 0.5, 300 * (seed % 2)], rows),
            "price": random.choice([0, 1.5, 2, 2.5], rows),
            "promo": random.choice([0, 0, 1], rows),
        }
    )


@pytest.mark.parametrize(("seed", "frequency"), [(0, "daily"), (1, "weekly"), (2, "weekly"), (3, "daily")])
def test_till_lines_give_the_panel_that_a_plain_loop_gives(seed, frequency):
    lines, step = till_lines(seed), 7 if frequency == "weekly" else 1
    settings = {"frequency": frequency, "price": "price", "drivers": ["promo"], "run": {"shard_size": 20}}
    panel = ingested(lines, as_of=27, **settings).panel
    cells = defaultdict(list)
    for sku, store, date, *values in lines.rows():
        cells[sku, store, (date - day(0)).days // step].append(values)

    history = 28 // step
    assert set(panel.ids.rows()) == {cell[:2] for cell in cells if cell[2] < history + 2}
    for series, ids in enumerate(panel.ids.rows()):
        start = min(cell[2] for cell in cells if cell[:2] == ids)
        assert panel.start[series] == start
        for period in range(history + 2):
            rows = cells.get((*ids, period), [])
            if period < history:
                units = max(0, sum(row[0] for row in rows)) if period >= start else NAN
                assert_array_equal(panel.sales[series, period], units)
            if priced := [row for row in rows if row[1] > 0]:
                weights = [max(row[0], 0) * (period < history) for row in priced]
                price = np.average([row[1] for row in priced], weights=weights if sum(weights) else None)
                assert_allclose(panel.price[series, period], price, rtol=1e-6)
            assert not rows or panel.drivers["promo"].values[series, period] == any(row[2] for row in rows)


def test_sales_after_the_as_of_date_change_nothing():
    lines, settings = till_lines(4), {"as_of": 24, "frequency": "weekly", "price": "price", "drivers": ["promo"]}
    altered = lines.with_columns(units=pl.when(pl.col("date") <= day(24)).then("units").otherwise(pl.col("price") * 99))
    blanked = lines.with_columns(units=pl.when(pl.col("date") <= day(24)).then("units"))
    for other in (altered, blanked):
        assert_same(ingested(lines, **settings).panel, ingested(other, **settings).panel)


def test_rows_only_for_days_with_a_sale_mean_zero_between():
    sales = table("sku date units", *(("a", 7 * week, 7) for week in range(8)), ("b", 55, 1))
    result = ingested(sales)
    assert result.panel.sales[0].mean() == 1
    assert result.dataset.counts["missing_rows_taken_as_zero"] == 48
    assert np.nanmean(ingested(sales, missing_rows="unknown").panel.sales[0]) == 7


def test_a_stopped_series_has_zeros_and_a_late_one_has_no_past():
    panel = ingested(table("sku date units", ("early", 0, 2), ("early", 1, 2), ("late", 3, 5), ("late", 4, 6))).panel
    assert_array_equal(panel.sales, [[2, 2, 0, 0, 0], [NAN, NAN, NAN, 5, 6]])
    assert panel.start.tolist() == [0, 3]


def test_returns_net_within_a_period_and_are_accounted_for():
    result = ingested(table("sku date units", ("a", 0, 5), ("a", 0, -2), ("a", 1, -4), ("a", 2, 1)))
    assert_array_equal(result.panel.sales, [[3, 0, 1]])
    assert result.dataset.counts["return_rows"] == 2
    assert result.dataset.counts["duplicate_rows_summed"] == 1
    assert result.dataset.accounting["units"]["returns_beyond_sales"] == -4
    assert result.dataset.accounting["units_returned"] == 6


def test_an_empty_target_is_unobserved_and_neither_starts_nor_extends_the_history():
    rows = [("a", 0, 1), ("a", 1, None), ("a", 2, 3), ("a", 3, None), ("b", 0, None), ("b", 1, None), ("b", 2, 4)]
    result = ingested(table("sku date units", *rows))
    assert_array_equal(result.panel.sales, [[1, NAN, 3], [NAN, NAN, 4]])
    assert result.panel.start.tolist() == [0, 2]
    assert result.dataset.counts["empty_targets"] == 3


def test_an_empty_day_does_not_lower_its_week():
    sales = table("sku date units", *(("a", t, None if t == 9 else 10) for t in range(21)))
    result = ingested(sales, frequency="weekly")
    assert_array_equal(result.panel.sales, [[70, 70, 70]])
    assert result.dataset.accounting["units"]["estimated_for_empty_days"] == -10


def test_sales_with_no_id_are_kept_under_unknown():
    result = ingested(table("sku date units", ("a", 0, 1), (None, 1, 9)))
    assert result.panel.ids["sku"].to_list() == ["a", "unknown"]
    assert result.dataset.counts["sales_rows_without_id"] == 1


def test_a_job_may_have_no_key():
    assert_array_equal(ingested(table("date units", (0, 1), (1, 2))).panel.sales, [[1, 2]])


def test_column_names_are_the_users_own():
    sales = long(np.ones((2, 3)), stores=2).rename({"sku": "a*", "store": "words row"}).with_columns(day=pl.lit("x"))
    stock = {"inventory": sales[["a*", "words row"]].head(1).with_columns(on_hand=pl.lit(1))}
    result = ingested(sales, keys=["a*", "words row"], attributes=["day"], stock=stock)
    assert result.panel.ids.rows(named=True)[1] == {"a*": "p0000", "words row": "s1", "day": "x"}


@pytest.mark.parametrize(
    ("sales", "as_of", "message"),
    [
        (table("sku date units", ("a", 0, 1), ("a", None, 1)), None, 'row 2: "date" is empty'),
        (table("sku date units", ("a", 0, None)), None, 'no row with a value in "units"'),
        (table("sku date units", ("a", 0, 1)).clear(), None, "no row"),
        (table("sku date units", ("a", 5, 1)), 2, "begin on 2024-01-06"),
        (table("sku date units", ("a", 0, 1), ("a", 1, 1)), 70_000, "the limit is 20,000"),
    ],
)
def test_sales_that_cannot_be_used_are_refused(sales, as_of, message):
    with pytest.raises(InputError, match=message):
        ingested(sales, as_of)
