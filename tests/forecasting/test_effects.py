import numpy as np
import polars as pl
import pytest

from engine.forecasting.ensemble import fit_weights
from engine.forecasting.leaf_model import fit_leaves
from engine.forecasting.seasonality.ridge import fit_ridge
from engine.forecasting.windows import hindcast_origins
from engine.panel import Driver
from engine.panel.calendar import DAILY
from tests.panels import MONDAY, job_of, panel_of


def future_effects(panel):
    total = fit_leaves(panel, job_of(pl.DataFrame()), []).preprocess(panel).panel.effects
    return total[:, panel.timeline.history :]


def shape(values):
    return values / values.mean(axis=-1, keepdims=True)


def test_slow_movers_get_the_weekdays_of_their_own_department():
    random = np.random.default_rng(0)
    weeks = np.array([[1, 1, 1, 1, 1, 2, 2], [2, 1, 1, 1, 1, 1, 0.5]])
    department = np.arange(600) % 2
    truth = np.tile(weeks[department], 44)
    ids = pl.DataFrame({"sku": np.arange(600), "department": department}).cast(pl.String)
    found = future_effects(panel_of(random.poisson(0.2 * truth[:, :280]), ids=ids))
    np.testing.assert_allclose(shape(found), shape(truth[:, 280:]), rtol=0.15)


def test_a_yearly_season_is_pooled_across_series_from_little_more_than_a_year():
    season = np.exp(0.5 * np.sin(2 * np.pi * np.arange(86) / 52.18))
    found = future_effects(panel_of(np.random.default_rng(1).poisson(2 * season[:60], (200, 60)), 26, "weekly"))
    np.testing.assert_allclose(shape(found.mean(axis=0)), shape(season[60:]), rtol=0.15)


def test_a_break_in_level_is_not_taken_for_season():
    level = np.where(np.arange(800) < 440, 10, 16)
    found = future_effects(panel_of(np.random.default_rng(2).poisson(level, (30, 800))))
    assert np.ptp(shape(found.mean(axis=0))) < 0.12


def test_an_event_and_its_eve_are_learned_from_their_past_dates():
    event = (np.arange(428) % 59 == 55).astype(np.float32)
    truth = (1 + event) * (1 + 0.4 * np.roll(event, -1))
    drivers = {"fair": Driver("flag", event[None], is_event=True)}
    found = future_effects(panel_of(np.random.default_rng(3).poisson(9 * truth[:400], (50, 400)), drivers=drivers))
    np.testing.assert_allclose(shape(found.mean(axis=0)), shape(truth[400:]), rtol=0.08)


def test_pay_that_is_due_on_a_weekend_is_spent_on_the_friday():
    days = np.datetime64(MONDAY) + np.arange(570)
    due = np.arange(days[0], days[-1] + 31, dtype="datetime64[M]").astype("datetime64[D]") + 24
    truth = 1 + 0.5 * np.isin(days, np.busday_offset(due, 0, roll="backward"))
    found = future_effects(panel_of(np.random.default_rng(7).poisson(8 * truth[:420], (100, 420)), 150))
    assert not np.is_busday(due[due > days[420]]).all()
    np.testing.assert_allclose(shape(found.mean(axis=0)), shape(truth[420:]), rtol=0.07)


def test_a_holiday_never_seen_acts_like_the_others_on_its_weekday():
    days = np.arange(36, 350, 22) // 7 * 7 + np.arange(15) % 2 * 6
    codes, truth = np.zeros((1, 358), np.float32), np.ones(358)
    codes[0, days], truth[days] = np.arange(1, 16), np.where(days % 7, 0.7, 1.4)
    drivers = {"holiday": Driver("category", codes, tuple("abcdefghijklmno"), is_event=True)}
    sales = np.random.default_rng(8).poisson(8 * truth[:320], (100, 320))
    found = future_effects(panel_of(sales, 38, drivers=drivers)).mean(axis=0)
    sunday, monday = (found[day - 320] / found[day - 313] for day in days[-2:])
    assert sunday < 0.87 < 1.15 < monday


def test_a_storm_is_not_learned_as_a_day_of_the_month():
    level = np.where(np.isin(np.arange(200), (100, 101)), 12, 40)
    found = future_effects(panel_of(np.random.default_rng(9).poisson(level, (200, 200)), 35))
    assert np.ptp(shape(found.mean(axis=0))) < 0.04


def test_ridge_recovers_a_strong_family_and_silences_an_idle_one():
    random = np.random.default_rng(4)
    design, truth = random.normal(size=(200, 20)), np.pad(random.normal(size=(30, 10)), ((0, 0), (0, 10)))
    targets = truth @ design.T + random.normal(size=(30, 200))
    found = fit_ridge(design, np.arange(20) // 10, np.full(2, 0.1), np.ones(200), targets, np.ones(30))
    least_squares = np.linalg.lstsq(design, targets.T)[0].T
    np.testing.assert_allclose(found[:, :10], truth[:, :10], atol=0.3)
    assert np.abs(found[:, 10:]).mean() < 0.5 * np.abs(least_squares[:, 10:]).mean()


def test_weights_follow_the_inverse_of_independent_errors():
    members = np.random.default_rng(5).normal(0, np.array([1, 2])[:, None, None, None], (2, 300, 2, 50))
    for method in ("inverse_error", "stacked"):
        np.testing.assert_allclose(fit_weights(method, members, np.zeros((300, 2, 50))), [0.8, 0.2], atol=0.02)


def test_a_sharper_prior_drops_a_member_that_is_clearly_worse():
    random = np.random.default_rng(7)
    actual, members = random.normal(size=(300, 2, 50)), np.zeros((2, 300, 2, 50))
    members[1] = random.normal(0, 0.7, actual.shape)
    assert fit_weights("stacked", members, actual)[1] > 0.25
    assert fit_weights("stacked", members, actual, sharpness=8)[1] < 0.05


def test_stacking_does_not_count_a_copy_twice():
    one, other = np.random.default_rng(6).normal(size=(2, 300, 2, 50))
    members, actual = np.array([one, one, other]), np.zeros((300, 2, 50))
    assert fit_weights("inverse_error", members, actual)[2] == pytest.approx(1 / 3, abs=0.02)
    assert fit_weights("stacked", members, actual)[2] > 0.36


@pytest.mark.parametrize("history", [1, 2, 3, 10, 60, 730])
@pytest.mark.parametrize("horizon", [1, 28, 365])
def test_hindcasts_keep_two_thirds_of_the_history_to_learn_from(history, horizon):
    origins = [hindcast_origins(history, band, 100) for band in DAILY.bands(horizon)]
    assert bool(origins[0]) == (history >= 3)
    assert all(2 * history / 3 <= origin < history for of_band in origins for origin in of_band)
