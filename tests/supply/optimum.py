"""The long-run cost of small lost-sales problems by value iteration: of the best policy, and of any other."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats


@dataclass
class Problem:
    """The lead time is below the review period, or the review period is 1."""

    chances: np.ndarray
    underage: float
    lead_time: int
    review_period: int
    most_stock: int
    most_order: int
    pack_size: int = 1

    def __post_init__(self):
        levels = np.arange(self.most_stock + 1)
        balance = levels[:, None] - np.arange(len(self.chances))
        self.period_cost = np.where(balance > 0, balance, -self.underage * balance) @ self.chances
        self.move = np.zeros((len(levels), len(levels)))
        np.add.at(self.move, (levels[:, None], np.maximum(balance, 0)), self.chances)
        self.orders = np.arange(0, self.most_order + 1, self.pack_size)
        self.filled = np.minimum(levels[:, None] + self.orders, self.most_stock)
        self.waiting = self.lead_time - 1 if self.review_period == 1 and self.lead_time else 0

    def states(self):
        """Each row is the stock on hand, then the open orders of periods 1, 2 and so on."""
        return np.array(list(itertools.product(range(self.most_stock + 1), *[self.orders] * self.waiting)))

    def _sell(self, value, periods):
        for _ in range(periods):
            value = np.tensordot(self.move, value, 1) + self.period_cost.reshape(-1, *[1] * (value.ndim - 1))
        return value

    def values_by_order(self, value):
        before = min(self.lead_time, self.review_period)
        return self._sell(self._sell(value, self.review_period - before)[self.filled], before)

    def cost(self, policy=None):
        """Per review period. `policy` is the order in each of `states()`."""
        value = np.zeros((self.most_stock + 1, *[len(self.orders)] * self.waiting))
        if policy is not None:
            choice = (np.minimum(policy, self.orders[-1]) // self.pack_size).astype(int).reshape(*value.shape, 1)
        for _ in range(5000):
            options = self.values_by_order(value)
            best = options.min(axis=-1) if policy is None else np.take_along_axis(options, choice, -1)[..., 0]
            gain = best - value
            if np.ptp(gain) < 1e-4:
                break
            value = value + 0.8 * (gain - gain.flat[0])
        return gain.flat[0]


def serial_cost(rate, lead_times, holding, penalty, warehouse, store):
    """Clark and Scarf's warehouse and store with Poisson demand and backorders: the exact cost of two stock levels."""
    outcomes = np.arange(130)
    above, below = (stats.poisson(rate * (lead_time + 1)).pmf(outcomes) for lead_time in lead_times)
    balance = (store - np.maximum(outcomes - warehouse, 0))[:, None] - outcomes
    in_store = np.maximum(holding[1] * balance, -penalty * balance) @ below
    return above @ (holding[0] * np.maximum(warehouse - outcomes, 0) + in_store)


def serial_optimum(rate, lead_times, holding, penalty):
    """The store's best level is the newsvendor's at the echelon holding cost. The warehouse's is found by search."""
    store = stats.poisson(rate * (lead_times[1] + 1)).ppf(
        min((penalty + holding[0]) / (penalty + holding[1]), 1 - 1e-9)
    )
    middle = int(rate * (lead_times[0] + 1))
    return min(
        serial_cost(rate, lead_times, holding, penalty, level, store) for level in range(middle - 45, middle + 25)
    )


def cheapest_top_up(holding, wait, rate, pack, value, missing):
    """HiGHS' lower bound, within 0.5% of the optimum. Each further pack of each line is a binary variable."""
    units = np.arange(201)[:, None] * pack
    costs = np.diff(holding * units * (wait + units / (2 * rate)), axis=0).ravel()
    values = np.tile(pack * value, 200)
    # Packs that cost more for their value than the cheapest that cover twice the gap play no part.
    ranked = np.argsort(costs / values)
    kept = np.union1d(ranked[: np.searchsorted(np.cumsum(values[ranked]), 2 * missing) + 1], np.arange(3 * len(pack)))
    enough = optimize.LinearConstraint(values[kept], lb=missing)
    found = optimize.milp(costs[kept], constraints=enough, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 5e-3})
    return found.mip_dual_bound
