"""What a fitted model may depend on, and what it must not."""

import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import engine
from engine.forecasting.leaf_model import fit_leaves
from engine.forecasting.tuning import SAMPLING
from engine.job import load_job
from engine.panel.calendar import DAILY
from tests.panels import MONDAY, job_of, long_table, panel_of
from tests.pipeline.test_run import in_order


def test_sales_after_a_hindcasts_origin_change_nothing_in_it():
    random, band, origins = np.random.default_rng(0), DAILY.bands(28)[0], [150, 170]
    sales = random.poisson(6, (30, 200)).astype(float)
    sales[0, 140] = 900

    def hindcasts(sales):
        panel = panel_of(sales)
        model = fit_leaves(panel.at(origins[0]), job_of(pl.DataFrame(), default_models=True), [band])
        return [model.predict(each, band, np.full(2, 0.5))[0] for each in model.windows(panel, origins, band)]

    known = hindcasts(sales)
    for window, origin in enumerate(origins):
        # Later bulk sales would make the one on day 140 look ordinary.
        other = hindcasts(np.where(np.arange(200) >= origin, random.poisson(900, sales.shape), sales))[window]
        np.testing.assert_equal(vars(other), vars(known[window]))


def test_a_step_is_the_same_whatever_the_horizon_and_the_lead_times(retailer, finished, tmp_path):
    rules = [rule.model_dump(exclude_unset=True) for rule in load_job(retailer).stock.rules]
    slow = finished.orders.collect()["sku"][0]
    settings = {"forecast.horizon": 9, "stock.rules": [*rules, {"where": {"sku": [slow]}, "lead_time": 60}]}
    other, last = engine.run(retailer, tmp_path, settings=settings), finished.timeline.future[8]
    assert_frame_equal(in_order(other), in_order(finished).filter(pl.col("date") <= last), rel_tol=1e-5)
    orders = [
        run.orders.filter(pl.col("sku") != slow).select(*run.keys, "order").collect() for run in (other, finished)
    ]
    assert_frame_equal(*orders, check_row_order=False)


def test_more_refits_change_the_hindcasts_and_hardly_the_forecast(tmp_path):
    sales = long_table(np.random.default_rng(3).poisson(8, (12, 300)))
    one, three = (engine.run(job_of(sales, forecast__refits=n), tmp_path / str(n)) for n in (1, 3))
    assert three.manifest["stages"]["fit"]["tasks"] == one.manifest["stages"]["fit"]["tasks"] + 2
    np.testing.assert_allclose(in_order(three)["mean"], in_order(one)["mean"], rtol=0.1)


def test_reused_models_see_new_predecessors(tmp_path):
    units = np.random.default_rng(4).poisson(np.array([[100], [40], *[[5]] * 10]), (12, 120))
    sales, links = long_table(units), tmp_path / "links.csv"
    old = sales["sku"].unique(maintain_order=True)
    listing = pl.DataFrame({"sku": ["new"], "listed": [MONDAY + dt.timedelta(121)]})
    job = job_of(sales, data__lifecycle=listing, launches__predecessors=links, run__reuse_models_days=7)
    links.write_text(f"sku,predecessor\nother,{old[3]}\n")
    first = engine.run(job, tmp_path / "out", as_of=MONDAY + dt.timedelta(118))
    links.write_text(f"sku,predecessor\nnew,{old[0]}\nnew,{old[1]}\n")
    second = engine.run(job, tmp_path / "out")
    assert second.manifest["models_fitted_at"] == first.manifest["models_fitted_at"]
    assert in_order(second).filter(sku="new")["mean"][-1] == pytest.approx(140, rel=0.2)


def test_models_are_reused_for_the_days_allowed_and_no_longer(tmp_path):
    job = job_of(long_table(np.random.default_rng(1).poisson(4, (20, 100))), run__reuse_models_days=3, run__gate=False)
    days = [MONDAY + dt.timedelta(day) for day in (90, 93, 94, 80)]
    fitted = [engine.run(job, tmp_path, as_of=day).manifest["models_fitted_at"] for day in days]
    assert fitted == [str(days[place]) for place in (0, 0, 2, 3)]


@pytest.mark.parametrize(("method", "levels"), [("auto", [[]]), ("mint_shrink", [[]]), ("auto", [])])
def test_a_night_that_reuses_models_makes_no_hindcasts_and_takes_in_a_new_series(tmp_path, method, levels):
    units = np.random.default_rng(2).poisson(4, (21, 100)).astype(float)
    units[0, :99] = np.nan
    settings = {"run__reuse_models_days": 3, "hierarchy__method": method, "hierarchy__levels": levels}
    first = engine.run(job_of(long_table(units[:, :99]), **settings), tmp_path / "nightly")
    second, afresh = (engine.run(job_of(long_table(units), **settings), tmp_path / out) for out in ("nightly", "new"))
    assert second.manifest["series"] == first.manifest["series"] + 1
    assert second.manifest["hindcast_origins"] == first.manifest["hindcast_origins"]
    assert "calibrate" not in second.manifest["stages"]
    for column in ("mean", "sd"):
        assert in_order(second)[column].sum() == pytest.approx(in_order(afresh)[column].sum(), rel=0.05)


def test_a_large_job_hindcasts_a_sample_and_forecasts_much_the_same(retailer, finished, tmp_path, monkeypatch):
    smaller = replace(SAMPLING, series=80, hindcast_series=80, leaves_per_node=20)
    monkeypatch.setattr("engine.pipeline.hindcast.SAMPLING", smaller)
    sampled = engine.run(retailer, tmp_path)
    scored = set(sampled.table("accuracy").collect()["level"])
    assert {"total", "sku/store"} <= scored < set(finished.levels)
    for column, share in (("mean", 0.02), ("sd", 0.15)):
        assert in_order(sampled)[column].sum() == pytest.approx(in_order(finished)[column].sum(), rel=share)


def test_mint_in_a_large_job_learns_from_residuals_and_forecasts_much_the_same(tmp_path, monkeypatch):
    units = np.random.default_rng(6).poisson(np.geomspace(0.5, 50, 30)[:, None], (30, 210)).astype(float)
    units[0, :205] = np.nan
    settings = {"hierarchy__method": "mint_var", "forecast__aggregate_models": ["naive"]}
    hindcast = engine.run(job_of(long_table(units), **settings), tmp_path / "all")
    monkeypatch.setattr("engine.pipeline.hindcast.SAMPLING", replace(SAMPLING, series=20, hindcast_series=20))
    settings["hierarchy__method"] = "mint_shrink"
    sampled = engine.run(job_of(long_table(units), **settings), tmp_path / "sample")
    found, reference = (in_order(run)["mean"].to_numpy() for run in (sampled, hindcast))
    # The young series has no errors to learn from, and so takes up the most of the total's gap.
    np.testing.assert_allclose(found[14:], reference[14:], rtol=0.06)
    assert np.isfinite(found[:14]).all()


def test_a_level_that_forecasts_worse_than_its_leaves_is_trusted_less(tmp_path):
    units = np.random.default_rng(5).poisson(np.tile([4, 4, 4, 4, 4, 12, 12], 30), (20, 210))
    run = engine.run(job_of(long_table(units), forecast__aggregate_models=["naive"]), tmp_path)
    assert run.levels["total"]["trust"] < 0.1
    np.testing.assert_allclose(in_order(run).filter(level="total")["mean"][:7], [80] * 5 + [240] * 2, rtol=0.12)
