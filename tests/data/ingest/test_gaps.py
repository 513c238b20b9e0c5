import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.data.ingest.jobs import NAN, day, ingested, long

STORES = 4


def chain(products=12, periods=140, rate=5.0, seed=0):
    """`(products, stores, periods)`, with a weekly pattern."""
    week = np.resize([0.8, 0.8, 0.9, 1, 1.2, 1.5, 0.8], periods)
    return np.random.default_rng(seed).poisson(rate * week, (products, STORES, periods)).astype(float)


def repaired(units, step=1, **settings):
    result = ingested(long(units.reshape(-1, units.shape[2]), STORES, step), run={"shard_size": 20}, **settings)
    return result.panel.sales.reshape(*units.shape[:2], -1), result.dataset


@pytest.mark.parametrize("written_as", [0, NAN])
def test_a_one_off_closure_is_unobserved_and_a_weekly_one_is_zero(written_as):
    units = chain()
    units[:, :, 6::7] = units[:, :, [50, 57]] = written_as
    expected = np.nan_to_num(units)
    expected[:, :, [50, 57]] = NAN
    for missing_rows in ("zero", "unknown"):
        sales, dataset = repaired(units, missing_rows=missing_rows, as_of=139)
        assert_array_equal(sales, expected)
        assert dataset.counts["chain_closures"] == 2
        assert any(str(day(50)) in note for note in dataset.notes)


def test_a_date_that_was_closed_every_year_is_closed_again():
    units = chain(products=4, periods=1085)
    units[:, :, [359, 724, 360]] = 0  # Two Christmas Days, and one Boxing Day.
    result = ingested(long(units.reshape(-1, 1085), STORES), horizon=7)
    assert result.panel.closed.all(axis=0).sum() == result.panel.closed.any(axis=0).sum() == 1
    assert result.panel.timeline.dates.filter(result.panel.closed[0]).item().isoformat() == "2026-12-25"


def test_one_store_may_close_on_sundays():
    units = chain()
    units[:, 1, 6::7] = NAN
    assert_array_equal(repaired(units, missing_rows="unknown")[0], np.nan_to_num(units))


def test_a_missing_feed_is_unobserved_in_that_store_only():
    units = chain()
    units[:, 2, -3:] = units[:, 0, 60:80] = NAN
    sales, dataset = repaired(units)
    assert_array_equal(sales, units)
    assert dataset.counts["missing_feeds"] == 23
    assert f'store "s2" on {day(137)} to {day(139)}' in dataset.notes[0]


def test_a_store_that_stopped_long_ago_and_a_product_that_stopped_have_zeros():
    units = chain()
    units[:, 2, -40:] = units[3, :, -5:] = NAN
    assert_array_equal(repaired(units)[0], np.nan_to_num(units))


@pytest.mark.parametrize("step", [1, 7])
@pytest.mark.parametrize("half", ["rows", "units", "one store's rows"])
def test_a_half_loaded_last_period_is_unobserved(step, half):
    units = chain(products=30) if step == 1 else np.random.default_rng(0).poisson(30, (30, STORES, 40)).astype(float)
    stores = slice(1, 2) if "store" in half else slice(None)
    expected = units.copy()
    expected[:, stores, -1] = NAN
    if half == "units":
        units[:, :, -1] //= 2
    else:
        units[::2, stores, -1] = NAN
    sales, dataset = repaired(units, step)
    assert_array_equal(sales, expected)
    assert "half loaded" in dataset.notes[0]


def test_an_as_of_date_past_the_rows_is_not_a_collapse():
    sales, dataset = repaired(chain(), as_of=169)
    assert np.isnan(sales[:, :, 140:]).all()
    assert "30 days before the as-of date" in dataset.notes[0]


def test_a_fall_that_lasts_or_comes_every_year_is_real():
    lasting = chain()
    lasting[:, :, -5:] //= 2
    assert_array_equal(repaired(lasting)[0], lasting)
    yearly = np.random.default_rng(0).poisson(30, (12, STORES, 130)).astype(float)
    yearly[:, :, 25::52] //= 3
    yearly[:, :, 10::52] = 0
    assert_array_equal(repaired(yearly, step=7)[0], yearly)


@pytest.mark.parametrize(("products", "rate"), [(1, 0.05), (1, 0.5), (1, 3), (3, 1), (12, 0.1), (12, 5)])
def test_ordinary_noise_is_left_alone(products, rate):
    for seed in range(3):
        units = chain(products, rate=rate, seed=seed)
        assert_array_equal(repaired(units)[0], units)


def test_lumpy_demand_keeps_its_zeros():
    units = chain(rate=40) * (np.random.default_rng(1).random((STORES, 140)) < 0.7)
    units[:, 0] = chain(rate=40)[:, 0]
    units[:, 1, -1] = 0
    assert_array_equal(repaired(units)[0], units)


def test_what_follows_the_as_of_date_does_not_decide_a_repair():
    units = chain()
    units[:, :, 104] = 0
    sundays_from_then_on = units.copy()
    sundays_from_then_on[:, :, 104::7] = 0
    assert_array_equal(repaired(units, as_of=105)[0], repaired(sundays_from_then_on, as_of=105)[0])


def test_a_store_named_in_another_language_is_watched_for_missing_feeds():
    units = chain(products=3, rate=40)
    units[:, 1, 70] = NAN
    sales = long(units.reshape(-1, units.shape[2]), STORES).rename({"store": "Filiale"})
    assert ingested(sales, keys=["sku", "Filiale"]).dataset.counts["missing_feeds"] == 1
