import numpy as np
import pytest
from scipy import stats

from engine.forecasting.distribution import cdf, inverse, quantiles
from engine.forecasting.distribution.demand import Demand
from engine.forecasting.distribution.family import Distribution

LEVELS = [0.005, 0.025, 0.165, 0.25, 0.5, 0.75, 0.835, 0.975, 0.995]


class ZeroOrGamma:
    """Zero as often as a Tweedie of power 1.5, and otherwise the gamma that gives the whole these moments."""

    def __init__(self, mean, variance):
        self.none = stats.poisson(2 * mean**2 / variance).pmf(0)
        first, second = mean / (1 - self.none), (variance + mean**2) / (1 - self.none)
        self.rest = stats.gamma(first**2 / (second - first**2), scale=(second - first**2) / first)
        self.mean, self.var = lambda: mean, lambda: variance

    def cdf(self, x):
        return self.none + (1 - self.none) * self.rest.cdf(x)

    def ppf(self, level):
        return self.rest.ppf(np.maximum(level - self.none, 0) / (1 - self.none))


def cases(family, low=0.001, high=9000, cells=600):
    """Random distributions of one family, as SciPy's and as ours."""
    random = np.random.default_rng(1)
    mean = np.exp(random.uniform(np.log(low), np.log(high), (cells, 1)))
    ratio = 1 + np.exp(random.uniform(-5, 2, mean.shape)) * (1 + 0.1 * mean * random.integers(0, 2, mean.shape))
    trials = np.ceil(mean * random.uniform(1.1, 5, mean.shape))
    reference = {
        "poisson": stats.poisson(mean),
        "negative binomial": stats.nbinom(mean / (ratio - 1), 1 / ratio),
        "binomial": stats.binom(trials, mean / trials),
        "gamma": ZeroOrGamma(mean, mean * ratio),
    }[family]
    return reference, Demand(reference.mean(), reference.var(), np.zeros(cells), np.full(cells, family != "gamma"))


COUNTS = ["poisson", "negative binomial", "binomial"]


@pytest.mark.parametrize("family", COUNTS)
def test_quantiles_of_counts_equal_scipys(family):
    reference, demand = cases(family)
    np.testing.assert_array_equal(quantiles(demand, LEVELS), [reference.ppf(level) for level in LEVELS])


@pytest.mark.parametrize("family", COUNTS)
def test_quantiles_of_huge_counts_are_within_a_unit_or_a_ten_thousandth(family):
    reference, demand = cases(family, 1e4, 1e9, 100)
    expected = [reference.ppf(level) for level in LEVELS]
    np.testing.assert_allclose(quantiles(demand, LEVELS), expected, atol=1 + 1e-5 * demand.mean.min(), rtol=1e-3)


def test_quantiles_of_gammas_are_close_to_scipys():
    reference, demand = cases("gamma", high=1e7)
    expected, sd = np.array([reference.ppf(level) for level in LEVELS]), np.sqrt(demand.variance)
    np.testing.assert_allclose(quantiles(demand, LEVELS) / sd, expected / sd, rtol=5e-4, atol=5e-3)


@pytest.mark.parametrize("family", [*COUNTS, "gamma"])
def test_cdf_and_inverse_equal_scipys(family):
    reference, demand = cases(family)
    uniforms = np.random.default_rng(2).random((600, 1, 3))
    drawn = np.stack([reference.ppf(uniforms[:, :, draw]) for draw in range(3)], axis=2)
    np.testing.assert_allclose(inverse(demand, uniforms), drawn, rtol=1e-5, atol=1e-30)
    values = drawn[:, :, 0] + 0.25
    np.testing.assert_allclose(cdf(demand, values), reference.cdf(values), atol=1e-8)


@pytest.mark.parametrize("family", [*COUNTS, "gamma"])
def test_the_moments_of_the_excess_equal_numerical_ones(family):
    _, demand = cases(family, 0.5, 400, 12)
    for mean, variance in zip(demand.mean[:, 0], demand.variance[:, 0], strict=True):
        one = Demand(np.array([[mean]]), np.array([[variance]]), np.zeros(1), demand.whole[:1])
        outcomes = inverse(one, ((np.arange(20_000) + 0.5) / 20_000)[None, None]).ravel().astype(float)
        x = np.array([-2, 0, np.floor(mean), np.ceil(mean + variance**0.5)])
        over = np.maximum(outcomes - x[:, None], 0)
        _, first, second = Distribution.fit(np.full(4, mean), np.array(variance), one.whole).excess(x)
        np.testing.assert_allclose(first, over.mean(axis=1), rtol=0.01, atol=1e-3)
        np.testing.assert_allclose(second, (over**2).mean(axis=1), rtol=0.03, atol=1e-3)


@pytest.mark.parametrize("whole", [True, False])
def test_any_moments_give_finite_ordered_quantiles_and_no_mean_gives_zero(whole):
    values = np.array([0, 1e-30, 1e-7, 0.5, 1, 7, 499.5, 2e4, 1e9, 1e30, np.inf, np.nan, -1], np.float32)
    mean, variance = np.meshgrid(values, values, indexing="ij")
    found = quantiles(Demand(mean, variance, np.zeros(13), np.full(13, whole)), [1e-9, *LEVELS, 1 - 1e-9])
    assert np.isfinite(found).all() and (found >= 0).all() and (np.diff(found, axis=0) >= 0).all()
    assert (found[:, 0] == 0).all()
    assert not whole or (found == found.round()).all()


@pytest.mark.parametrize("whole", [True, False])
def test_steady_demand_has_every_quantile_at_its_mean(whole):
    mean = np.array([[10, 10.000001, 9.999999, 25_000]], np.float32)
    found = quantiles(Demand(mean, 0 * mean, np.zeros(1), np.array([whole])), LEVELS)
    np.testing.assert_allclose(found, np.broadcast_to(mean, found.shape), rtol=1e-6)


def test_levels_come_back_in_the_order_asked():
    _, demand = cases("poisson")
    np.testing.assert_array_equal(quantiles(demand, [0.9, 0.1, 0.9]), quantiles(demand, [0.1, 0.9])[[1, 0, 1]])
    assert quantiles(demand, []).shape == (0, 600, 1)
