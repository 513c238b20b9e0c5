import numpy as np
import pytest
from scipy import stats

from engine.forecasting.base_forecast import BaseForecast
from engine.forecasting.calibration import Calibration, calibrate, distribution
from engine.forecasting.distribution import quantiles
from engine.panel.calendar import Band


def hindcasts(mean, whole=True, dispersion=1.0):
    rows = np.ones(len(mean))
    return BaseForecast(mean, 0 * mean, mean[:, 0], mean[:, 0], dispersion * rows, 0 * rows, 0 * rows, rows == whole)


def calibrated(base, actual):
    return distribution([calibrate(Calibration(Band(0, 14)), base, actual)], base, base.mean)


def test_poisson_errors_give_poisson_quantiles_and_no_shared_error():
    random = np.random.default_rng(0)
    base = hindcasts(np.repeat(random.uniform(1, 20, (1000, 1)), 14, axis=1))
    demand = calibrated(base, random.poisson(base.mean).astype(float))
    exact = stats.poisson.ppf(np.array([0.1, 0.9])[:, None, None], base.mean)
    assert np.abs(quantiles(demand, [0.1, 0.9]) - exact).mean() < 0.3
    assert demand.correlation.mean() < 0.05


@pytest.mark.parametrize("whole", [True, False])
def test_a_level_error_is_found_and_carried_into_totals(whole):
    random = np.random.default_rng(1)
    base = hindcasts(np.repeat(random.uniform(20, 60, (2000, 1)), 14, axis=1), whole)
    rate = base.mean * random.gamma(16, 1 / 16, (2000, 1))
    actual = (random.poisson(rate) if whole else random.gamma(rate)).astype(float)
    demand = calibrated(base, actual)
    for made, seen in ((demand, actual), (demand.totals(np.array([0])), actual.sum(axis=1, keepdims=True))):
        low, high = quantiles(made, [0.1, 0.9])
        assert ((low <= seen) & (seen <= high)).mean() == pytest.approx(0.8, abs=0.04)
