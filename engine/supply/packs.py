"""The quantities that a supplier accepts, and the choice between them."""

from dataclasses import dataclass, replace

import numpy as np

from engine.panel.arrays import Flags, Floats
from engine.supply.costs import Costs
from engine.supply.cycle import OrderCycle
from engine.supply.terms import SeriesTerms


@dataclass(frozen=True)
class Packs:
    """Both are `(series,)`."""

    step: Floats
    """Orders are multiples of this, or anything where it is 0."""
    smallest: Floats

    @staticmethod
    def of(terms: SeriesTerms, whole: Flags) -> "Packs":
        step = np.where(np.isnan(terms.pack_size), whole, terms.pack_size)
        return Packs(step, Packs(step, step).above(np.maximum(terms.min_order, step)))

    def below(self, order: Floats) -> Floats:
        """The most that can be bought, up to `order`. The last axis of `order` is the series."""
        size = self._round_down(order)
        return np.where(size < self.smallest - 1e-9, 0, size)

    def above(self, order: Floats) -> Floats:
        """The least that can be bought, from `order` up."""
        return np.where(order > 0, np.maximum(-self._round_down(-order), self.smallest), 0)

    def nearest(self, order: Floats) -> Floats:
        low, high = self.below(order), self.above(order)
        return np.where(order - low < high - order, low, high)

    def _round_down(self, order: Floats) -> Floats:
        packed = self.step > 0
        return np.where(packed, np.floor(order / np.where(packed, self.step, 1) + 1e-6) * self.step, order)


def gain_from_rounding_up(cycle: OrderCycle, costs: Costs, low: Floats, high: Floats) -> Floats:
    """`(series,)`: what each further unit earns if `high` is ordered in place of `low`. 0 where they are the same."""
    extra, cover = high - low, cycle.cover
    if costs.carried and cycle.lost:
        # A lot that lasts many cycles is held as long whenever it is bought, and each sale shortens that wait.
        rate = np.max(cycle.demand[:, cover:] / cycle.checkpoints[cover:], axis=1, initial=1e-9)
        wait = np.maximum((extra - cycle.whole) / rate - cover, 0) / 2
        costs = replace(costs, underage=costs.underage + costs.overage * wait)
    gain, rows = np.zeros(len(low)), np.flatnonzero(extra > 0)
    sold = (cycle.unmet(rows, low[rows]) - cycle.unmet(rows, high[rows])) / extra[rows, None]
    gain[rows] = costs.worth(cycle, rows, sold)
    return gain
