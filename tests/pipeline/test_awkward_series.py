"""Series that have broken forecasting tools, each among ordinary ones."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import engine
from tests.panels import MONDAY, job_of, long_table

DAYS = np.arange(210)
NO_ROW = np.nan
AWKWARD = {
    "weekly batch": np.where(DAYS % 7 == 2, 7, NO_ROW),
    "never sold": 0 * DAYS,
    "constant": 0 * DAYS + 5,
    "five days old": np.where(DAYS >= 205, 4, NO_ROW),
    "one row": np.where(DAYS == 209, 3, NO_ROW),
    "stopped": np.where(DAYS < 60, 6, NO_ROW),
    "late": np.where(DAYS >= 140, 8, NO_ROW),
    "spike": np.concatenate([np.full(178, NO_ROW), np.zeros(30), [1, 158]]),
}


def means(result):
    leaves = result.forecast.filter(level="sku").sort("sku", "date").collect()
    return leaves["mean"].to_numpy().reshape(-1, result.horizon)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    units = np.vstack([*AWKWARD.values(), np.random.default_rng(0).poisson(3, (40, 210))])
    job = job_of(long_table(units), default_models=True, stock__underage_cost=3, stock__overage_cost=1)
    return engine.run(job, tmp_path_factory.mktemp("awkward"))


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("weekly batch", 0.8, 1.25),
        ("never sold", 0, 0.01),
        ("constant", 4.6, 5.4),
        ("five days old", 2.5, 5),
        ("one row", 0.1, 5),
        ("stopped", 0, 0.1),
        ("late", 7, 9),
        ("spike", 0, 10),
    ],
)
def test_each_awkward_series_gets_a_sensible_daily_rate(result, name, low, high):
    assert low <= means(result)[list(AWKWARD).index(name)].mean() <= high


def test_the_ordinary_series_are_unharmed(result):
    assert means(result)[len(AWKWARD) :].mean() == pytest.approx(3, rel=0.05)


def test_a_stopped_series_orders_nothing_and_a_spike_is_an_exception(result):
    assert result.orders.sort("sku").collect()["order"][list(AWKWARD).index("stopped")] == 0
    assert result.leaves({}).sort("sku").collect()["_exception"][list(AWKWARD).index("spike")] == "spike"


def test_slow_poisson_demand_has_poisson_quantiles(tmp_path):
    result = engine.run(
        job_of(long_table(np.random.default_rng(1).poisson(0.3, (60, 300))), default_models=True), tmp_path
    )
    typical = result.forecast.filter(level="sku").select(pl.col("^q.*$").median()).collect()
    assert typical.row(0) == (0, 0, 0, 1, 2)


def test_sundays_closed_are_forecast_as_zero_and_a_single_closure_is_not_learned(tmp_path):
    units = np.random.default_rng(2).poisson(6, (20, 210)) * (DAYS % 7 != 6) * (DAYS != 207)
    found = means(engine.run(job_of(long_table(units)), tmp_path))
    assert found[:, 6::7].max() == 0
    assert found[:, :6].mean() == pytest.approx(6, rel=0.05)


def test_a_first_promotion_borrows_its_lift_from_the_other_products(tmp_path):
    random = np.random.default_rng(3)
    promo = np.repeat(random.random((30, 32)) < 0.2, 7, axis=1)
    promo[0] = np.arange(224) >= 217
    sales = long_table(random.poisson(5 * (1 + promo)), promo=promo)
    found = means(engine.run(job_of(sales, data__drivers=["promo"]), tmp_path, as_of=MONDAY + dt.timedelta(209)))[0]
    assert found[7:].mean() / found[:7].mean() == pytest.approx(2, rel=0.15)


def test_an_override_on_a_parent_whose_children_never_sold_is_split(tmp_path):
    job = job_of(long_table(np.zeros((4, 40))), hierarchy__overrides=pl.DataFrame({"value": [10]}))
    np.testing.assert_allclose(means(engine.run(job, tmp_path)), 2.5)


@pytest.mark.parametrize("days", [1, 2, 3, 8])
@pytest.mark.parametrize("levels", [[], [[]]])
def test_one_short_series_is_forecast(tmp_path, days, levels):
    job = job_of(long_table(np.full((1, days), 4)), hierarchy__levels=levels, data__frequency="daily")
    np.testing.assert_allclose(means(engine.run(job, tmp_path)), 4, rtol=0.1)


def test_the_unit_of_measure_does_not_matter(tmp_path):
    kilos = np.random.default_rng(4).gamma(3, 0.4, (20, 150))
    small, large = (
        engine.run(job_of(long_table(kilos * k), default_models=True), tmp_path / str(k)).forecast.collect()
        for k in (1, 1000)
    )
    for column in ("mean", "q0.9"):
        assert large[column].sum() == pytest.approx(1000 * small[column].sum(), rel=0.02)


def test_the_manifest_counts_a_new_series_once_and_says_that_there_is_no_inventory(tmp_path):
    plan = pl.DataFrame({"sku": "new", "date": MONDAY + dt.timedelta(30), "price": 2.0})
    job = job_of(long_table(np.ones((3, 30))), data__tables=[plan], data__price="price", stock__service_level=0.9)
    counts = engine.run(job, tmp_path).manifest["counts"]
    assert (counts["new_series"], counts["series_taken_as_empty_with_no_inventory"]) == (1, 4)
