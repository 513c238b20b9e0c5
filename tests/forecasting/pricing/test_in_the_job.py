"""Plans, till lines and drivers that mislead, through the whole job."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

from engine.job import load_job
from engine.pipeline.nightly import run
from engine.results.what_if import what_if

STEPS = {"1d": (364, 7), "1w": (156, 1), "1mo": (96, 1)}
"""Periods of history, and those that a price holds for."""
HORIZON = 3


def dates_of(step):
    history = STEPS[step][0]
    return pl.date_range(dt.date(2015, 6, 1), dt.date(2030, 1, 1), step, eager=True)[: history + HORIZON]


def rows_of(step, **columns):
    series, periods = columns["units"].shape
    ids = {"sku": np.repeat([f"p{i:03}" for i in range(series)], periods)}
    dates = np.tile(dates_of(step)[:periods].to_numpy(), series)
    return pl.DataFrame({**ids, "date": dates, **{name: values.ravel() for name, values in columns.items()}})


def spells(random, step, series, values):
    history, length = STEPS[step]
    return random.choice(values, (series, history // length)).repeat(length, axis=1)


def forecast(folder, sales, **data):
    data = {"sales": sales, "keys": ["sku"], "date": "date", "target": "units", **data}
    job = {"data": data, "forecast": {"horizon": HORIZON, "models": ["base_rate"]}, "hierarchy": {"levels": []}}
    result = run(load_job(job), folder, report=False)
    return result, result.forecast.sort("sku", "date").collect()["mean"].to_numpy().reshape(-1, HORIZON)


@pytest.mark.parametrize(("step", "series"), [("1d", 3), ("1w", 200), ("1mo", 30)])
def test_one_plan_serves_a_run_and_a_what_if_and_ends_on_its_last_day(tmp_path, step, series):
    random = np.random.default_rng(0)
    price = spells(random, step, series, [4.0, 4, 4, 3])
    price[:, -STEPS[step][1] * 4 :] = 4
    sales, middle = rows_of(step, units=random.poisson(50 * (price / 4) ** -2), price=price), dates_of(step)[-2]
    plan = pl.DataFrame({"sku": ["p000"], "from": middle, "to": middle, "discount": "25%"})
    planned, mean = forecast(tmp_path / "planned", sales, price="price", tables=[plan])
    assert mean[0] / mean[1] / (mean[0, 0] / mean[1, 0]) == pytest.approx([1, 0.75**-2, 1], rel=0.1)
    assert what_if(planned, plan).series.is_empty()
    tried = what_if(forecast(tmp_path / "plain", sales, price="price")[0], plan)
    assert tried.series["units:what_if"][0] / tried.series["units:planned"][0] == pytest.approx(1.26, rel=0.05)


def test_where_prices_never_moved_what_if_says_so_and_a_planner_can_state_the_uplift(tmp_path):
    units = np.random.default_rng(1).poisson(50, (8, 156))
    sales, middle = rows_of("1w", units=units, price=np.full(units.shape, 4.0)), dates_of("1w")[-2]
    plan = pl.DataFrame({"sku": ["p000"], "from": middle, "to": middle + dt.timedelta(6), "discount": 0.38})
    result, plain = forecast(tmp_path / "plain", sales, price="price")
    answer = what_if(result, plan)
    assert answer.series["caveat"].to_list() == ["no_known_price_effect"] and "unknown" in answer.notes[0]
    stated = plan.drop("discount").with_columns(uplift=pl.lit("80%"))
    bare, mean = forecast(tmp_path / "stated", sales.drop("price"), tables=[stated])
    assert mean[0] / plain[0] == pytest.approx([1, 1.8, 1], rel=0.02)
    other = what_if(bare, stated.with_columns(sku=pl.lit("p001")))
    assert other.by_date["units:change"].to_numpy() == pytest.approx([0, 0.8 * mean[1, 1], 0], abs=1e-3)


@pytest.mark.parametrize(("step", "series", "lift"), [("1d", 40, 1), ("1w", 100, 1), ("1mo", 150, 1), ("1d", 40, 3)])
def test_a_flag_on_till_lines_gets_its_own_lift_and_none_for_marking_the_days_that_sold(tmp_path, step, series, lift):
    random = np.random.default_rng(2)
    promo = spells(random, step, series, [0, 0, 0, 0, 1])
    units = random.poisson(0.3 * lift**promo * (1 if step == "1d" else 6))
    sales = rows_of(step, units=units, promo=promo).filter(pl.col("units") > 0)
    plan = pl.DataFrame({"sku": ["p000"], "from": dates_of(step)[-1], "promo": 1})
    result, _ = forecast(tmp_path, sales, drivers=["promo"], tables=[plan])
    found = result.table("pricing_tables/elasticities").collect()["lift:promo"][-1]
    assert found == pytest.approx(lift, rel=0.3 if lift > 1 else 0.15)


@pytest.mark.parametrize(("step", "series"), [("1d", 40), ("1w", 300), ("1mo", 100)])
def test_a_price_that_follows_the_size_of_the_order_is_not_used(tmp_path, step, series):
    random = np.random.default_rng(3)
    bulk = random.random((series, STEPS[step][0])) < 0.25
    units = random.poisson(np.where(bulk, 30, 10))
    result, mean = forecast(tmp_path, rows_of(step, units=units, price=np.where(bulk, 1.5, 2.0)), price="price")
    assert mean.mean() == pytest.approx(15, rel=0.1)
    assert any("Past prices are not used" in note for note in result.manifest["notes"])
