"""What recurs is learned as sharply as it is, for a whole shop or for one series that the sample lacks."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pytest
from dateutil.easter import easter

from engine.forecasting.seasonality.events import event_dates, shopping_feasts
from engine.job.forecast import Holidays
from tests.forecasting.shops import FREQUENCIES, Shop, misplaced
from tests.panels import panel_of

D, DAY, YEARS = dt.date, dt.timedelta(1), range(2018, 2024)
SAMPLES = {"in the sample": slice(None), "outside it": slice(3, None)}
EID = [D(2018, 6, 15), D(2019, 6, 4), D(2020, 5, 24), D(2021, 5, 13), D(2022, 5, 2), D(2023, 4, 21)]


@pytest.mark.parametrize("frequency", FREQUENCIES)
@pytest.mark.parametrize("sample", SAMPLES)
def test_an_item_sold_only_before_christmas_sells_then_and_only_then(frequency, sample):
    shop = Shop(frequency, D(2022, 9, 30), series=30)
    shop.daily[:3] *= 2 * shop.during(*((D(year, 11, 1), D(year, 12, 20)) for year in YEARS))
    found, truth, _ = shop.forecast(sample=SAMPLES[sample])
    assert misplaced(found[:3], truth[:3]) < 0.2
    assert misplaced(found[3:], truth[3:]) < 0.06


@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_a_smooth_season_of_one_series_outside_the_sample_is_followed(frequency):
    shop = Shop(frequency, D(2022, 2, 28), series=300)
    shop.daily[:3] *= np.exp(-1.2 * np.cos(2 * np.pi * shop.days.dt.ordinal_day().to_numpy() / 365))
    found, truth, _ = shop.forecast(sample=slice(3, None))
    assert misplaced(found[:3], truth[:3]) < 0.2


@pytest.mark.parametrize("frequency", FREQUENCIES)
@pytest.mark.parametrize("sample", SAMPLES)
def test_eggs_treble_in_the_fortnight_before_easter(frequency, sample):
    shop = Shop(frequency, D(2023, 1, 31))
    shop.daily[:3] *= 1 + 2 * shop.during(*((easter(year) - 14 * DAY, easter(year) - DAY) for year in YEARS))
    found, truth, _ = shop.forecast(sample=SAMPLES[sample])
    peak = truth[0] > 1.2 * truth[0].min()
    assert found[:3, peak].sum() == pytest.approx(truth[:3, peak].sum(), rel=0.15)
    assert misplaced(found[:3], truth[:3]) < 0.12


@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_ramadan_is_followed_round_the_year_in_any_country(frequency):
    shop = Shop(frequency, D(2023, 1, 31), country="GB")
    shop.daily *= 1 + shop.during(*((eid - 30 * DAY, eid - DAY) for eid in EID))
    assert misplaced(*shop.forecast()[:2]) < 0.06


@pytest.mark.parametrize("closed", [0, np.nan])
def test_a_shop_that_shuts_on_every_good_friday_is_forecast_to(closed):
    shop = Shop("daily", D(2021, 3, 20))
    shut = shop.during(*((easter(year) - 2 * DAY,) * 2 for year in YEARS))
    found, truth, _ = shop.forecast(np.where(shut[: shop.timeline.history], np.float32(closed), shop.draw()))
    share, ahead = found.sum(axis=0) / truth.sum(axis=0), shut[shop.timeline.history :]
    assert share[ahead] < 0.02 and share[~ahead].min() > 0.85


@pytest.mark.parametrize(
    ("frequency", "due"),
    [
        ("daily", lambda dates: dates.dt.weekday() == 1),
        ("daily", lambda dates: dates.cast(int) % 14 == 3),
        ("daily", lambda dates: dates.dt.day() == 5),
        ("weekly", lambda dates: dates.cast(int) // 7 % 4 == 0),
        ("monthly", lambda dates: dates.dt.month() % 3 == 0),
    ],
)
def test_a_standing_order_is_forecast_on_its_days(frequency, due):
    shop = Shop(frequency, D(2020, 6, 30) if frequency == "monthly" else D(2018, 9, 30))
    sales, orders = shop.draw(), 7 * due(shop.timeline.dates).to_numpy()
    sales[0] = orders[: shop.timeline.history]
    np.testing.assert_allclose(shop.forecast(sales)[0][0], orders[shop.timeline.history :], atol=1.5)


@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_a_level_that_wanders_is_seldom_taken_for_a_season(frequency):
    shop = Shop(frequency, D(2020, 6, 30), series=400, country="US")
    shop.daily *= np.exp(shop.random.normal(0, 0.015, shop.daily.shape).cumsum(axis=1))
    assert shop.forecast()[2].factors.windows.any(axis=(1, 2)).mean() < 0.06


def test_an_event_keeps_its_name_in_any_language_and_while_its_date_is_estimated(monkeypatch):
    monkeypatch.setenv("LANGUAGE", "de")
    panel = panel_of(np.ones((1, 12 * 14)), 1, "monthly")
    assert "Good Friday" in event_dates(panel, Holidays(country="AT")) | event_dates(panel, Holidays(country="DE"))
    assert {day.year for day in event_dates(panel, Holidays(country="PK"))["Eid al-Adha"]} >= set(range(2021, 2035))


def test_every_feast_comes_each_year():
    feasts = {
        feast.name: feast.dates for feast in shopping_feasts(panel_of(np.ones((1, 1500))), Holidays(country="FR"))
    }
    assert all(len(dates) == 7 for dates in feasts.values())
    known = {"Diwali": D(2023, 11, 12), "Black Friday": D(2024, 11, 29), "Mid-Autumn Festival": D(2022, 9, 10)}
    assert all(day in feasts[name] for name, day in known.items())


@pytest.mark.parametrize(
    ("frequency", "dating"),
    [
        ("weekly", {"first": dt.date(2018, 1, 7), "week_end": True}),
        ("monthly", {"first": dt.date(2018, 1, 31), "month_end": True}),
    ],
)
def test_periods_dated_by_their_last_day_get_the_same_forecast(frequency, dating):
    shop = Shop(frequency, dt.date(2021, 11, 1), country="GB")
    shop.daily *= 1 + 3 * shop.during(*((dt.date(year, 12, 22), dt.date(year, 12, 25)) for year in range(2018, 2022)))
    sales, models = shop.draw(), ["lightgbm", "lag_lightgbm"]
    by_first_day = shop.forecast(sales, models=models)[0]
    shop.timeline = replace(shop.timeline, **dating)
    np.testing.assert_allclose(shop.forecast(sales, models=models)[0], by_first_day, rtol=1e-5)
