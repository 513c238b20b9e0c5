import datetime as dt
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean
from mlforecast.target_transforms import Differences
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsforecast import StatsForecast
from statsforecast.models import SeasonalWindowAverage, SklearnModel, WindowAverage

from engine import InputError
from engine.job import load_job
from engine.models import registry
from engine.models.baselines import MovingAverage
from engine.models.checks import check_model
from engine.runtime.fingerprint import job_code_fingerprint
from tests.panels import panel_of


def job_with(*models):
    data = {"sales": "sales.csv", "date": "date", "target": "units"}
    return load_job({"data": data, "forecast": {"horizon": 7, "models": list(models)}})


@pytest.mark.filterwarnings("ignore:The following series")
@pytest.mark.parametrize(
    "given",
    [
        SeasonalWindowAverage(7, 2),
        SklearnModel(Ridge(10)),
        make_pipeline(StandardScaler(), Ridge()),
        MLForecast([Ridge()], "D", [1, 7], {1: [RollingMean(7)]}, date_features=["dayofweek"]),
    ],
    ids=lambda given: type(given).__name__,
)
def test_an_object_keeps_the_contract_and_is_not_changed(given):
    before = pickle.dumps(given)
    if isinstance(given, SklearnModel):  # With no drivers it has nothing to go on.
        assert registry.build(given).inner.uses_drivers
    else:
        check_model(registry.build(given), ["daily"])
    assert pickle.dumps(given) == before


@pytest.mark.parametrize(("frequency", "offset"), [("daily", "D"), ("weekly", "W-MON"), ("monthly", "MS")])
def test_nixtlas_objects_forecast_as_they_do_in_their_own_libraries(frequency, offset):
    panel = panel_of(np.random.default_rng(0).poisson(50, (4, 30)), horizon=5, frequency=frequency)
    panel = replace(panel, timeline=replace(panel.timeline, first=dt.date(2024, 1, 1)))
    ids, dates = np.repeat(range(4), 30), pl.concat([panel.timeline.dates[:30]] * 4)
    rows = pl.DataFrame({"unique_id": ids, "ds": dates, "y": panel.sales.ravel()}).to_pandas()

    def learner():
        return MLForecast(
            LinearRegression(), offset, [1, 2], date_features=["month"], target_transforms=[Differences([1])]
        )

    theirs = learner().fit(rows).predict(5), StatsForecast([WindowAverage(4)], offset).forecast(5, rows)
    for given, expected in zip((learner(), WindowAverage(4)), theirs, strict=True):
        ours = registry.build(given).fit(panel).predict(panel).mean
        assert ours.ravel() == pytest.approx(expected.iloc[:, -1], rel=1e-3)


def test_a_job_tells_objects_apart_and_its_record_can_be_read_again():
    job = job_with(WindowAverage(4), WindowAverage(8), "naive", MovingAverage)
    assert job.forecast.models == ["WindowAverage", "WindowAverage_2", "naive", "MovingAverage"]
    assert load_job(job, {"forecast.horizon": 3}).forecast.models[1].given.window_size == 8
    assert load_job(job.model_dump(mode="json")).forecast.models[1] == "object:WindowAverage_2"
    assert job_code_fingerprint(job_with(WindowAverage(4))) != job_code_fingerprint(job_with(WindowAverage(8)))


def test_a_class_that_no_other_process_can_import_travels_with_its_code():
    class Constant:
        def fit(self, panel):
            return self

        def predict(self, panel):
            return 42

    job = job_with(Constant())
    sent = pickle.dumps((job, registry.build(job.forecast.models[0]).fit(None)))
    code = (
        "import pickle, sys; job, fitted = pickle.load(sys.stdin.buffer); print(job.forecast.models, fitted.predict(0))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], input=sent).strip() == b"['Constant'] 42"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (3, "object with a `fit`"),
        (WindowAverage, "window_size"),
        (StatsForecast([WindowAverage(2)], "D"), "its.models"),
    ],
)
def test_what_is_no_model_is_refused_before_any_data_is_read(given, message):
    with pytest.raises(InputError, match=message):
        job_with(given).forecast.check_models()
