import numpy as np
import pytest
from scipy import stats

from engine.forecasting.calibration import calibrate
from engine.forecasting.distribution import quantiles
from engine.forecasting.estimate import Estimate


def hindcasts(mean, whole=True, dispersion=1.0):
    rows = np.ones(len(mean))
    return Estimate(mean, 0 * mean[:, :1], mean[:, 0], mean[:, 0], dispersion * rows, 0 * rows, 0 * rows, rows == whole)


def test_poisson_errors_give_poisson_quantiles_and_no_shared_error():
    random = np.random.default_rng(0)
    estimate = hindcasts(np.repeat(random.uniform(1, 20, (1000, 1)), 14, axis=1))
    demand = calibrate(estimate, random.poisson(estimate.mean).astype(float)).demand(estimate, estimate.mean)
    exact = stats.poisson.ppf(np.array([0.1, 0.9])[:, None, None], estimate.mean)
    assert np.abs(quantiles(demand, [0.1, 0.9]) - exact).mean() < 0.3
    assert demand.correlation.mean() < 0.05


@pytest.mark.parametrize("whole", [True, False])
def test_a_level_error_is_found_and_carried_into_totals(whole):
    random = np.random.default_rng(1)
    estimate = hindcasts(np.repeat(random.uniform(20, 60, (2000, 1)), 14, axis=1), whole)
    rate = estimate.mean * random.gamma(16, 1 / 16, (2000, 1))
    actual = (random.poisson(rate) if whole else random.gamma(rate)).astype(float)
    demand = calibrate(estimate, actual).demand(estimate, estimate.mean)
    for made, seen in ((demand, actual), (demand.totals(np.array([0])), actual.sum(axis=1, keepdims=True))):
        low, high = quantiles(made, [0.1, 0.9])
        assert ((low <= seen) & (seen <= high)).mean() == pytest.approx(0.8, abs=0.04)
