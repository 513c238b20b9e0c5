import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from engine import InputError
from engine.api import backtest
from engine.data.ingest import passes, pieces, split
from engine.pipeline import nightly as pipeline
from tests.panels import MONDAY, job_of, long_table

SERIES, DAYS, HORIZON = 30, 100, 7
CATEGORY = np.array([[f"c{row % 3}"] for row in range(SERIES)])
UNITS = np.random.default_rng(0).poisson(np.geomspace(0.3, 30, SERIES)[:, None], (SERIES, DAYS)).astype(float)


def shop(units=UNITS, columns=None, **settings):
    usual = {
        "data__attributes": ["category"],
        "hierarchy__levels": [[], ["category"]],
        "forecast__models": ["base_rate"],
    }
    return job_of(long_table(units, category=CATEGORY, **(columns or {})), HORIZON, **usual | settings)


def day(number):
    return MONDAY + dt.timedelta(number)


@pytest.fixture(scope="module")
def tested():
    return backtest(shop(), folds=3, models=["ets", "naive"])


def test_the_last_fold_ends_with_the_sales(tested):
    assert tested.origins == [day(78), day(85), day(92)]
    assert tested.summary["model"].to_list() == ["forecast", "ets", "naive", "seasonal_naive", "moving_average"]
    counts = tested.by_level.filter(model="ets").select("level", "count").rows()
    assert counts == [("total", 21), ("category", 63), ("sku", 630)]
    assert tested.by_horizon.filter(level="sku", model="ets")["step"].to_list() == list(range(1, 8))


def test_a_fold_scores_what_a_run_on_that_night_publishes(tested, tmp_path):
    forecast = pipeline.run(shop(), tmp_path, day(85), report=False).forecast.collect()
    for level, actual in (("sku", UNITS[:, 86:93]), ("total", UNITS[:, 86:93].sum(axis=0))):
        rows = forecast.filter(level=level).sort("sku", "date")
        found = tested.by_fold.filter(level=level, origin=day(85), model="forecast")
        assert found["mae"].item() == pytest.approx(np.abs(rows["mean"].to_numpy() - actual.ravel()).mean())
        gaps = {q: actual.ravel() - rows[f"q{q}"].to_numpy() for q in (0.025, 0.1, 0.5, 0.9, 0.975)}
        pinball = np.mean([np.maximum(q * gap, (q - 1) * gap) for q, gap in gaps.items()])
        assert found["pinball"].item() == pytest.approx(pinball, rel=1e-4)


def test_baselines_see_only_what_came_before(tested):
    found = tested.by_fold.filter(level="sku", origin=day(85), model="seasonal_naive")
    assert found["mae"].item() == pytest.approx(np.abs(UNITS[:, 86:93] - UNITS[:, 79:86]).mean())


def test_intervals_cover_known_demand(tested):
    found = tested.by_level.filter(level="sku", model="forecast")
    assert found.select("coverage_80", "coverage_95").row(0) == pytest.approx((0.8, 0.95), abs=0.05)
    assert found["gain_naive"].item() > 0.2


def test_nothing_after_an_origin_reaches_its_forecast():
    """With the default models, other sales after the origin leave the sum of each step's forecasts as it was."""
    changed = UNITS.copy()
    changed[:, 93:] = 5 * changed[::-1, 93:] + 0.5
    models = ["lightgbm", "smoothed", "base_rate"]
    one, other = (backtest(shop(units, forecast__models=models), folds=1).sums for units in (UNITS, changed))
    kept = ["level", "model", "demand_class", "step", "weight", pl.col("error") + pl.col("actual")]
    assert_frame_equal(one.select(kept), other.select(kept), rel_tol=1e-9)
    assert other["actual"].sum() > 4 * one["actual"].sum()


def test_a_sliding_window_forgets_older_sales():
    changed = UNITS.copy()
    changed[:, :73] *= 10
    one, other = (backtest(shop(units), folds=1, window=20).by_level for units in (UNITS, changed))
    assert_frame_equal(one["model", "rmse", "wql"], other["model", "rmse", "wql"])


def test_scores_do_not_depend_on_shards(tested):
    sharded = backtest(shop(run__shard_size=8), as_of=day(92), folds=1)
    assert_frame_equal(sharded.by_fold, tested.by_fold.filter(pl.col("model") != "ets", origin=day(85)), abs_tol=1e-4)


def test_folds_with_other_shards_than_the_truth_are_scored_alike(monkeypatch):
    whole, divisions = backtest(shop(), folds=3), iter([5, 2, 7, 64])
    monkeypatch.setattr(passes, "divide", lambda _: pieces.divide(next(divisions)))
    assert_frame_equal(backtest(shop(), folds=3).by_fold, whole.by_fold, abs_tol=1e-4)


def test_the_input_is_read_once_though_its_drivers_end_with_the_sales(monkeypatch):
    reads, spill = [], split.spill_parts
    monkeypatch.setattr(split, "spill_parts", lambda *args: reads.append(1) or spill(*args))
    backtest(shop(columns={"promo": np.arange(DAYS) % 9 == 0}, data__drivers=["promo"]), folds=2, step=1, window=50)
    assert len(reads) == 1


def test_stock_outs_are_not_held_against_the_forecast():
    in_stock = np.ones(UNITS.shape)
    in_stock[-3:, 93:] = 0
    found = backtest(shop(UNITS * in_stock, {"stocked": in_stock}, data__in_stock="stocked"), folds=1).by_level
    assert found.filter(level="sku", model="forecast")["count"].item() == 27 * HORIZON
    assert abs(found.filter(level="total", model="forecast")["bias"].item()) < 0.08


def test_an_aggregate_is_scaled_up_only_for_the_demand_that_part_days_lose():
    """These shelves empty after the last customer, so nothing is lost, although a fifth of the hours are."""
    random = np.random.default_rng(2)
    units, in_stock = random.poisson(20, UNITS.shape), np.where(random.random(UNITS.shape) < 0.5, 0.6, 1)
    found = backtest(shop(units, {"stocked": in_stock}, data__in_stock="stocked"), folds=1).by_level
    assert abs(found.filter(level="total", model="forecast")["bias"].item()) < 0.07


def test_a_product_launched_after_the_origin_is_scored_as_new():
    units = UNITS.copy()
    units[-1, :95] = np.nan
    found = backtest(shop(units), folds=2).by_class.filter(level="sku", demand_class="new", model="forecast")
    assert found["count"].item() == 5


def test_months_keep_their_anchor():
    dates = pl.date_range(dt.date(2019, 1, 1), dt.date(2021, 12, 1), "1mo", eager=True).dt.month_end()
    sales = pl.DataFrame({"sku": "a", "date": dates, "units": UNITS[-1, :36]})
    found = backtest(job_of(sales, 6, forecast__models=["base_rate"]), step=10, window=12)
    assert found.origins == [dt.date(2020, 8, 31), dt.date(2021, 6, 30)]
    assert found.by_level["count"].unique().to_list() == [12]


def test_the_tables_can_be_saved(tested, tmp_path):
    tested.save(tmp_path / "scores")
    assert_frame_equal(pl.read_parquet(tmp_path / "scores" / "by_class.parquet"), tested.by_class)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"folds": 20}, "room for 14 of the 20"),
        ({"folds": 0}, "from 1 to 366"),
        ({"step": 0}, "step is 1 period or more"),
        ({"models": ["magic"]}, 'no model "magic"'),
    ],
)
def test_an_impossible_backtest_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        backtest(shop(), **arguments)


def test_limited_history_accounts_for_the_rows_that_it_leaves_out(tmp_path):
    run = pipeline.run(shop(data__history=30), tmp_path, day(89), report=False)
    assert (run.timeline.first, run.timeline.history) == (day(60), 30)
    units = run.manifest["accounting"]["units"]
    expected = [part.sum() for part in np.split(UNITS, [60, 90], axis=1)]
    assert [units[name] for name in ("before_history", "used", "after_as_of")] == expected
