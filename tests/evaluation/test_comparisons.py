"""Beside the current system and other settings, and whether a difference is more than noise."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from engine import InputError
from engine.api import backtest
from engine.evaluation.differences import interval
from engine.evaluation.monitoring import monitor
from engine.job.monitor import Monitor
from tests.evaluation.monitoring import runs
from tests.evaluation.test_backtest import HORIZON, SERIES, UNITS, day, shop


def table_of(means, origins, steps=HORIZON, name="p{:04}"):
    """`means(series, origin, day)`, which is None where there is no forecast."""
    rows = [
        (name.format(row), day(origin), day(origin + step), means(row, origin, origin + step))
        for origin in origins
        for row in range(SERIES)
        for step in range(1, steps + 1)
    ]
    return pl.DataFrame(rows, ["sku", "origin", "date", "value"], orient="row", infer_schema_length=None)


def test_the_current_system_and_other_settings_are_scored_on_the_same_periods(tmp_path):
    path = tmp_path / "theirs.csv"
    table_of(lambda row, _, at: UNITS[row, at] + 2 if row else None, [60, 70, 76, 83, 90, 94], steps=5).write_csv(path)
    compare = {"worse": {"forecast.models": ["naive"]}, "idle": {"run.shard_size": 10}}
    found = backtest(shop(), folds=3, current=path, compare=compare)
    assert found.origins == [day(76), day(83), day(90)]
    leaves = found.by_level.filter(level="sku")
    assert leaves["model"].to_list()[:4] == ["forecast", "worse", "idle", "current"]
    assert leaves["count"].unique().to_list() == [29 * 5 * 3]
    assert leaves.filter(model="current").select("mae", "rmse").row(0) == pytest.approx((2, 2))
    # The series that it lacks sells 0.3 a day, which our forecast makes up.
    total = found.by_level.filter(level="total", model="current")
    assert total.select("count", "mae").row(0) == pytest.approx((15, 58), abs=0.3)
    verdicts = dict(found.differences.filter(level="sku", metric="rmse")[["model", "verdict"]].rows())
    assert (verdicts["current"], verdicts["idle"]) == ("better", "the same")
    assert found.differences.filter(level="sku", model="worse")["change"].min() > 0.1
    assert "for 69.0% of the series' periods" in found.notes[-1]
    assert "current: better" in found._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"compare": {"longer": {"forecast.horizon": 9}}}, "changes forecast.horizon"),
        ({"compare": {"naive": {"forecast.refits": 2}}}, "another name"),
        ({"compare": {"forecast.refits": 2}}, "gives settings a name"),
        ({"current": table_of(lambda *_: 1, [85, 85])}, "several rows for one series and day"),
        ({"current": table_of(lambda *_: 1, [85], name="{}")}, "no row matches a series"),
        ({"current": table_of(lambda *_: 1, [85]).with_columns(origin=day(86))}, "origin is the last day"),
        ({"current": table_of(lambda *_: 1, [95])}, "leaves room for 0"),
        ({"current": table_of(lambda *_: 1, [85]).drop("value")}, 'no column "value"'),
    ],
)
def test_a_comparison_that_would_mislead_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        backtest(shop(), **options)


def test_folds_that_do_not_overlap_get_the_paired_t_interval():
    gaps = np.random.default_rng(0).normal(0.1, 1, 5)
    assert interval(gaps, range(0, 35, 7), 7) == pytest.approx(stats.ttest_1samp(gaps, 0).confidence_interval())
    assert interval(gaps[:1], [0], 7) == interval(gaps[:2], [0, 1], 7) == (None, None)


@pytest.mark.parametrize(("folds", "step"), [(4, 14), (12, 7), (40, 2)])
def test_noise_is_seldom_called_a_difference_however_the_folds_overlap(folds, step):
    firsts, random, alarms = np.arange(folds) * step, np.random.default_rng(0), 0
    for _ in range(1000):
        days = random.normal(size=firsts[-1] + 14)
        low, high = interval(days[firsts[:, None] + np.arange(14)].mean(axis=1), firsts, 14)
        alarms += not low < 0 < high
    assert 10 < alarms < 80


def test_monitoring_scores_a_table_that_holds_only_each_nights_forecast(tmp_path, monkeypatch):
    out, sales, path = runs.Folder(tmp_path), runs.poisson(), tmp_path / "tonight.parquet"
    monkeypatch.setattr(runs, "monitor", lambda run, earlier, _: monitor(run, earlier, Monitor(current=path)))
    for night in range(50, 55):
        table_of(lambda row, origin, _: origin / 2 + row, [night], 3, "p{}").write_parquet(path)
        if night == 53:
            path.unlink()
        out.night(night, sales)
        assert bool(out.file["notes"]) == (night == 53)
    pairs = [(origin, at) for origin in (50, 51, 52) for at in range(origin + 1, min(origin + 4, 55))]
    scores = pl.read_parquet(out.runs[0] / "comparison.parquet")
    assert scores.select("origin", "date", "count").rows() == [(day(o), day(at), SERIES) for o, at in pairs]
    theirs = [np.abs(o / 2 + np.arange(SERIES) - sales[:SERIES, at]).sum() for o, at in pairs]
    assert scores["current_absolute_error"].to_list() == pytest.approx(theirs)
    assert scores["absolute_error"].to_list() == [np.abs(runs.RATE - sales[:SERIES, at]).sum() for _, at in pairs]
