"""Where an outcome fell in its forecast distribution."""

import numpy as np

from engine.forecasting.distribution import cdf
from engine.forecasting.distribution.demand import Demand
from engine.panel.arrays import Flags, Floats, Ints

INTERVALS = {"80": 0.8, "95": 0.95}
GOLDEN_RATIO = (1 + 5**0.5) / 2


def rank_bounds(demand: Demand, actual: Floats) -> tuple[Floats, Floats]:
    """`(series, periods)`: the chances of less than `actual`, and of no more. NaN where it is."""
    whole = demand.whole[:, None]
    actual = np.where(whole, np.round(actual), actual)
    upper = cdf(demand, actual)
    return np.where(whole | (actual == 0), cdf(demand, actual - 1), upper), upper


def randomised_rank(demand: Demand, actual: Floats, uniforms: Floats) -> Floats:
    """`(series, periods)`: uniform from 0 to 1 if the distribution is right, even for counts, whose ties are split."""
    lower, upper = rank_bounds(demand, actual)
    return lower + (upper - lower) * uniforms


def covered(rank: Floats) -> dict[str, Flags]:
    """Whether each central interval held the outcome."""
    return {name: np.abs(rank - 0.5) <= width / 2 for name, width in INTERVALS.items()}


def stable_uniforms(hashes: Ints, periods: Ints) -> Floats:
    """`(series, periods)`: what a series draws for a period, whichever shard or night it is scored in."""
    return (hashes[:, None] / 2.0**64 + periods * GOLDEN_RATIO) % 1
