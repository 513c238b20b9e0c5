"""Which models a job gets, by its size."""

import numpy as np
import polars as pl

import engine
from engine.forecasting.windows import refit_schedule
from engine.panel.calendar import DAILY
from engine.panel.timeline import Timeline
from engine.pipeline.effort import Size, affordable
from tests.panels import MONDAY, job_of, long_table

LEVELS = {"total": 1, "store": 50}


def chosen(series, history=200, **settings):
    job = job_of(pl.DataFrame(), default_models=True, **{f"forecast__{name}": v for name, v in settings.items()})
    return affordable(job.forecast, Size(series, history, LEVELS))


def test_smaller_jobs_get_more_models():
    assert chosen(5000).models == ["lightgbm", "smoothed", "lag_lightgbm", "recursive_lightgbm"]
    assert chosen(5000, 201).models == ["lightgbm", "smoothed", "lag_lightgbm"]
    assert chosen(5001).models == ["lightgbm", "smoothed"]
    assert [chosen(9).models_of(level) for level in LEVELS] == [["smoothed", "arma"], ["smoothed"]]
    assert chosen(9).model_fields_set == {"horizon"}


def test_a_small_job_hindcasts_the_same_season_of_last_year():
    assert refit_schedule(Timeline("daily", MONDAY, 1200, 28), DAILY.bands(28)[0], 9, chosen(9))[0][-1] == 1200 - 364


def test_what_a_job_sets_stays():
    assert chosen(9, models=["ets"]).models == ["ets"]
    assert chosen(9, aggregate_models=["theta"]).models_of("total") == ["theta"]
    assert chosen(9, level_models={"total": ["ets"]}).models_of("total") == ["ets"]
    assert not chosen(9, seasonal_hindcasts=False).seasonal_hindcasts
    assert chosen(9, parameters={"lightgbm": {"rows": 5000}}).parameters["lightgbm"]["rows"] == 5000


def test_a_small_jobs_models_together_forecast_a_known_week(tmp_path):
    week = np.array([20, 20, 20, 20, 30, 50, 0])
    units = np.random.default_rng(0).poisson(np.tile(week, 16), (12, 112))
    run = engine.run(job_of(long_table(units), 7, default_models=True), tmp_path)
    assert len(run.levels["sku"]["models"]) == 4
    total = run.forecast.collect().filter(level="total").sort("date")["mean"]
    np.testing.assert_allclose(total, 12 * week, rtol=0.12, atol=0.5)
