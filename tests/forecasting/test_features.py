import datetime as dt

import numpy as np
import polars as pl
import pytest

from engine.forecasting.seasonality.anchors import place_anchors
from engine.forecasting.seasonality.design import calendar_design
from engine.forecasting.seasonality.events import event_dates
from engine.job.forecast import Holidays
from engine.models.boosted import Boosted, Lagged
from engine.models.features.history import RATES, latest_states, sales_and_exposure, states, window_means
from engine.models.features.table import FeatureLayout, feature_table
from engine.panel import Driver
from engine.panel.calendar import CALENDARS
from tests.panels import panel_of


def test_smoothed_rates_are_weighted_sales_over_weighted_exposure():
    random = np.random.default_rng(0)
    sales = random.poisson(3, (4, 90)).astype(float)
    sales[random.random(sales.shape) < 0.2] = np.nan
    effects = random.uniform(0.5, 2, (4, 97)).astype(np.float32)
    found = latest_states(panel_of(sales, 7, effects=effects))
    for row, seen in enumerate(np.isfinite(sales)):
        for name, half_life in zip(RATES, CALENDARS["daily"].half_lives, strict=True):
            weight = 0.5 ** (np.arange(seen.sum())[::-1] / half_life)
            assert found[name][row] == pytest.approx(
                weight @ sales[row, seen] / (weight @ effects[row, :90][seen]), 1e-4
            )


def test_a_state_at_an_earlier_origin_is_that_of_the_history_cut_there():
    panel = panel_of(np.random.default_rng(1).poisson(0.6, (3, 60)))
    together = states(
        *sales_and_exposure(panel), panel.timeline.calendar, np.repeat([0, 1, 2], 2), np.tile([25, 60], 3)
    )
    np.testing.assert_allclose(together[::2], latest_states(panel.until(25, 28)), rtol=1e-6)
    np.testing.assert_allclose(together[1::2], latest_states(panel), rtol=1e-6)


def test_windows_are_cut_at_the_ends_of_the_array():
    means = window_means(np.arange(6, dtype=np.float32)[None], np.zeros(4, int), np.array([-5, -1, 2, 5]), 3)
    np.testing.assert_array_equal(means, [np.nan, 0.5, 3, 5])


@pytest.mark.parametrize("block", [1, 7])
def test_training_features_do_not_change_with_sales_after_their_origin(block):
    random = np.random.default_rng(2)
    sales = random.poisson(5, (3, 800))
    promotion = {"promo": Driver("flag", (random.random((3, 828)) < 0.3).astype(np.float32))}
    later = np.where(np.arange(800) >= 400, 99, sales)
    steps = np.tile(np.arange(392 // block), (3, 1))
    layout = FeatureLayout(block, True, ("promo",), ("promo",))
    tables = [
        feature_table(panel_of(y, drivers=promotion), layout, np.arange(3), np.full(3, 400), steps)
        for y in (sales, later)
    ]
    assert tables[0].select("^x_.*$").equals(tables[1].select("^x_.*$"))
    assert not tables[0]["sales"].equals(tables[1]["sales"])


def test_of_many_flags_the_trees_read_closely_those_that_move_sales():
    random = np.random.default_rng(3)
    flags = (random.random((8, 40, 228)) < 0.1).astype(np.float32)
    sales = random.poisson(5 * (1 + flags[6]) * (1 + 0.5 * flags[2]) * (1 - 0.4 * flags[4]))[:, :200]
    panel = panel_of(sales, drivers={f"flag{n}": Driver("flag", values) for n, values in enumerate(flags)})
    assert set(Boosted().fit(panel).layout.promotions) == {"flag2", "flag4", "flag6"}


def test_holidays_come_from_the_country_and_each_region():
    events = event_dates(panel_of(np.ones((1, 365))), Holidays(country="US", regions=["TX", "CA"]))
    assert dt.date(2021, 11, 25) in events["Thanksgiving Day"]
    assert events["Texas Independence Day"][:2] == [dt.date(2021, 3, 2), dt.date(2022, 3, 2)]


def test_an_event_marks_the_week_that_holds_it():
    timeline = panel_of(np.ones((1, 10)), 2, "weekly").timeline
    design = calendar_design(
        timeline, timeline, {"fair": [dt.date(2021, 1, 24)]}, ["fair"], place_anchors([], timeline)
    )
    marked = design.values[:, design.families == "event"][:, 0]
    assert timeline.dates.filter(pl.Series(marked == 1)).to_list() == [dt.date(2021, 1, 18)]


def test_a_steady_value_has_the_same_mean_over_any_window():
    """Trees would split on the last bit, which in a float32 sum differs between processors."""
    prices = np.random.default_rng(0).uniform(1, 9, (200, 1)).astype(np.float32)
    means = window_means(np.repeat(prices, 90, axis=1), np.arange(200), np.arange(200) % 80, 56)
    np.testing.assert_array_equal(means, prices[:, 0])


def test_the_lag_model_learns_weekdays_that_the_effects_have_wrong_and_keeps_to_the_sharp_ones():
    truth = np.tile([1, 1, 1, 1, 1, 2, 3], (60, 32)) * 5.0
    sharp = np.ones(truth.shape, np.float32)
    sharp[:, 199] = 0
    sales = np.random.default_rng(4).poisson(truth[:, :196])
    panel = panel_of(sales, effects=(sharp * truth[:, ::-1] / 7).astype(np.float32), sharp_effects=sharp)
    np.testing.assert_allclose(Lagged().fit(panel).predict(panel).mean.mean(axis=0), (truth * sharp)[0, 196:], rtol=0.2)
