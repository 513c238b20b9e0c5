"""From the moments of demand to its quantiles and probabilities."""

from collections.abc import Sequence

import numpy as np

from engine.forecasting.distribution.demand import Demand
from engine.forecasting.distribution.family import Distribution
from engine.forecasting.distribution.quantile import at_levels, each_at
from engine.panel.arrays import Floats


def quantiles(demand: Demand, levels: Sequence[float]) -> Floats:
    """`(levels, series, periods)` float32: the least demand whose cumulative probability reaches each level."""
    rising, place = np.unique(np.asarray(levels, np.float64), return_inverse=True)
    found = at_levels(Distribution.fit(demand.mean, demand.variance, demand.whole[:, None]), rising)
    found = found.reshape(len(rising), *demand.mean.shape)
    return found if np.array_equal(rising, levels) else found[place]


def cdf(demand: Demand, values: Floats) -> Floats:
    """`(series, periods)`: the chance that demand is at most `values`. NaN where the value is."""
    distribution = Distribution.fit(demand.mean, demand.variance, demand.whole[:, None])
    values = np.broadcast_to(values, demand.mean.shape)
    above = distribution.above(np.nan_to_num(values, posinf=1e30, neginf=-1).ravel()).reshape(values.shape)
    return np.where(np.isnan(values), np.nan, 1 - above)


def inverse(demand: Demand, uniforms: Floats) -> Floats:
    """`(series, periods, draws)` float32: the quantile of each of `uniforms`, which has that shape too."""
    mean = np.broadcast_to(demand.mean[:, :, None], uniforms.shape)
    distribution = Distribution.fit(mean, demand.variance[:, :, None], demand.whole[:, None, None])
    return each_at(distribution, uniforms.ravel()).reshape(uniforms.shape).astype(np.float32)
