import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from statsforecast.models import AutoETS
from statsforecast.models import Theta as ReferenceTheta
from statsmodels.tsa.holtwinters import ExponentialSmoothing
from statsmodels.tsa.seasonal import seasonal_decompose

from engine.models.decomposition import decompose
from engine.models.ets import Ets, choose_form
from engine.models.holt_winters import LANES, Smoother, smooth, tile
from engine.models.search import BATCH, Search
from engine.models.theta import Theta
from tests.models.panels import panel_of

MONTHS = np.sin(2 * np.pi * np.arange(12) / 12)


def run_kernel(values, cycle, multiplicative, alpha=0.3, beta=0.06, gamma=0.1, phi=0.9, first=0):
    settings = (alpha, beta, gamma, phi, multiplicative, first, 1.0, 0.02)
    start = Smoother(*(np.full(LANES, value, np.float32) for value in settings), np.tile(cycle[:, None], LANES))
    final, squares = smooth(tile(np.tile(values, (LANES, 1))), start)
    return final.forecast(len(values), 11)[-1], squares[-1]


@pytest.mark.parametrize("seasonal", ["add", "mul"])
def test_the_recursion_agrees_with_statsmodels(seasonal):
    values = (1 + 0.01 * np.arange(65)) * (1 + 0.3 * np.resize(MONTHS, 65)) + np.random.default_rng(0).normal(
        0, 0.05, 65
    )
    cycle = 0.2 * MONTHS + (seasonal == "mul")
    states = {"initialization_method": "known", "initial_level": 1, "initial_trend": 0.02, "initial_seasonal": cycle}
    model = ExponentialSmoothing(
        values, trend="add", damped_trend=True, seasonal=seasonal, seasonal_periods=12, **states
    )
    reference = model.fit(0.3, 0.06 / 0.3, 0.1, damping_trend=0.9, optimized=False)
    forecast, squares = run_kernel(values, cycle, seasonal == "mul")
    assert_allclose(forecast, reference.forecast(11), rtol=1e-4)
    assert_allclose(squares, reference.sse, rtol=1e-4)


def test_the_trend_waits_for_the_start_and_runs_on_through_a_gap():
    values = np.concatenate([[np.nan] * 5, 1 + 0.02 * np.arange(1, 21)])
    values[10:14] = np.nan
    forecast, squares = run_kernel(values, np.zeros(1), False, gamma=0, phi=1, first=5)
    assert squares < 1e-9
    assert_allclose(forecast, 1 + 0.02 * np.arange(21, 32), rtol=1e-4)


def test_the_starting_season_is_the_classical_one():
    values = 100 + 30 * np.resize(MONTHS, 240) + np.random.default_rng(0).normal(0, 2, 240)
    parts = decompose(values[None], 12)
    assert_allclose(parts.additive[:, 0] * parts.scale, seasonal_decompose(values, period=12).seasonal[:12], atol=0.4)


def test_each_series_gets_the_form_that_made_it():
    random, t = np.random.default_rng(0), np.arange(144)
    season, line = np.resize(MONTHS, 144), 100 + 2 * t
    truths = [100 + 0 * t, line, line + 40 * season, line * (1 + 0.3 * season)]
    history = random.normal(np.repeat(truths, LANES, axis=0), 4)
    with np.errstate(all="ignore"):
        chosen = choose_form(Search(history, 12)).smoother
    forms = np.array([chosen.trend != 0, chosen.cycle.any(axis=0), chosen.multiplicative > 0])
    shares = forms.reshape(3, 4, LANES).mean(axis=2)
    assert_allclose(shares[:, 1:], [[1, 1, 1], [0, 1, 1], [0, 0, 1]], atol=0.2)
    assert (shares[:, 0] < 0.25).all()


def test_a_trend_that_comes_and_goes_is_damped():
    shocks = np.random.default_rng(0).normal(0, 1, (LANES, 400))
    history = 1000 + np.cumsum(lfilter([0, 0.35], [1, -0.8], shocks, axis=1) + 0.8 * shocks, axis=1)
    with np.errstate(all="ignore"):
        assert (choose_form(Search(history, 1)).smoother.phi < 1).mean() > 0.8


def test_ets_is_as_accurate_as_auto_ets():
    random = np.random.default_rng(0)
    level = 100 * np.exp(np.cumsum(random.normal(0.002, 0.015, (24, 108)), axis=1))
    sales = random.normal(level * (1 + random.uniform(0, 0.3, (24, 1)) * np.resize(MONTHS, 108)), 8)
    ours = Ets().predict(panel_of(sales[:, :96], 12, "monthly")).mean
    theirs = np.array([AutoETS(12).forecast(series[:96], 12)["mean"] for series in sales])
    assert np.std(ours - sales[:, 96:]) < 1.03 * np.std(theirs - sales[:, 96:])


def test_theta_agrees_with_statsforecast():
    random = np.random.default_rng(0)
    sales = 200 + np.cumsum(random.normal(1, 2, 120)) + random.normal(0, 2, 120)
    ours = Theta(seasonal=False).predict(panel_of(sales, 24, "monthly")).mean[0]
    assert_allclose(ours, ReferenceTheta().forecast(sales, 24)["mean"], atol=1)


@pytest.mark.parametrize("model", [Ets, Theta])
def test_the_season_can_be_turned_off(model):
    panel = panel_of(np.resize([10, 10, 10, 10, 10, 30, 30], 140), 7)
    assert np.ptp(model().predict(panel).mean) == pytest.approx(20, rel=0.01)
    assert np.ptp(model(seasonal=False).predict(panel).mean) < 1


@pytest.mark.parametrize("model", [Ets(), Theta()])
def test_a_forecast_is_the_same_to_the_bit_in_any_batch(model):
    random = np.random.default_rng(0)
    sales = random.poisson(random.gamma(1, 9, (BATCH + 70, 1)) * np.resize([1, 1, 1, 1, 2, 2, 1], 90)).astype(float)
    sales[random.random(sales.shape) < 0.05] = np.nan
    panel, rows = panel_of(sales, 7), random.permutation(len(sales))[:9]
    whole = model.predict(panel).mean
    assert np.array_equal(np.vstack([model.predict(panel.take(rows[[at]])).mean for at in range(9)]), whole[rows])


@pytest.mark.parametrize("unit", [1e-6, 1e9])
def test_the_unit_of_sales_does_not_matter(unit):
    sales = np.random.default_rng(0).poisson(np.resize([20, 20, 20, 20, 40, 40, 20], 90))
    assert_allclose(Ets().predict(panel_of(sales * unit, 7)).mean, Ets().predict(panel_of(sales, 7)).mean * unit, 1e-3)


@pytest.mark.parametrize("model", [Ets(), Theta()])
def test_sales_that_resume_after_a_run_of_zeros_do_not_throw_the_forecast(model):
    random = np.random.default_rng(0)
    weekdays = np.exp(np.cumsum(random.normal(0, 0.04, (LANES, 50, 7)), axis=1)).reshape(LANES, -1)
    sales = random.poisson(100 * weekdays * np.resize([1, 1, 1, 1, 2, 2, 0.5], 350))
    sales[:, -25:-1] = 0
    assert (model.predict(panel_of(sales, 14)).mean.max(axis=1) < 2 * sales.max(axis=1)).all()
