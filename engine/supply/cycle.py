"""Lead-time demand against supply: how likely an order's last unit is to sell, and how much demand goes unmet."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from engine.forecasting.distribution.family import Distribution
from engine.panel.arrays import Flags, Floats, Ints, kernel
from engine.supply.flows import Flows
from engine.supply.shelf import project
from engine.supply.terms import SeriesTerms
from engine.supply.tuning import TUNING


@dataclass(frozen=True)
class OrderCycle:
    """For series with the same cover. A checkpoint is the end of a period: each of the cover, then some later ones."""

    cover: int
    checkpoints: Ints
    """`(checkpoints,)`: periods since the arrival. The first is 0, the moment of arrival."""
    lost: bool
    """Unmet demand is lost, and does not wait."""
    chance: Floats
    """`(2, series, 1)`: of the shelf's two cases."""
    stock: Floats
    """`(2, series, checkpoints)`: all supply up to the checkpoint but tonight's order."""
    draw: Distribution
    """The same shape, flattened: the demand on that supply."""
    balance: Floats
    """`(series, checkpoints)`: the mean of the stock less the draw."""
    demand: Floats
    """`(series, checkpoints)`: mean demand since the arrival."""
    deviation: Floats
    """`(series,)`: roughly, of the draw at the end of the cover. It sets the stride of searches."""
    whole: Flags
    early_shortage: Floats
    """`(series,)`: mean demand lost before the arrival, or still waiting just before it."""

    @cached_property
    def projected(self) -> Floats:
        """`(series,)`: mean stock at the arrival, with the open orders that arrive during the cover."""
        return self.balance[:, self.cover] + self.demand[:, self.cover]

    def sells(self, rows: Ints, order: Floats) -> Floats:
        """`(rows, checkpoints)`: the chance that one unit more than `order` would be wanted by each checkpoint."""
        distribution, x = self._at(rows, order)
        return self._mixed(rows, distribution.above(x))

    def unmet(self, rows: Ints, order: Floats) -> Floats:
        """`(rows, checkpoints)`: mean demand lost since the arrival, or waiting, at each checkpoint."""
        distribution, x = self._at(rows, order)
        return self._mixed(rows, distribution.excess(x)[1])

    def chance_and_unmet(self, rows: Ints, order: Floats) -> tuple[Floats, Floats]:
        """`sells` and `unmet` for the price of one."""
        distribution, x = self._at(rows, order)
        chance, excess, _ = distribution.excess(x)
        return self._mixed(rows, chance), self._mixed(rows, excess)

    @cached_property
    def until_next_order(self) -> "OrderCycle":
        """Without the later checkpoints, which makes it cheaper."""
        kept = slice(self.cover + 1)
        draw = Distribution(
            *(each.reshape(self.stock.shape)[:, :, kept].flatten() for each in vars(self.draw).values())
        )
        return replace(
            self,
            checkpoints=self.checkpoints[kept],
            stock=self.stock[:, :, kept].copy(),
            draw=draw,
            balance=self.balance[:, kept],
            demand=self.demand[:, kept],
        )

    def _at(self, rows: Ints, order: Floats) -> tuple[Distribution, Floats]:
        mean, dispersion, shift, whole = vars(self.draw).values()
        *draw, x = _cells(mean, dispersion, shift, whole, self.stock, rows, order.astype(float), self.lost)
        return Distribution(*draw), x

    def _mixed(self, rows: Ints, tails: Floats) -> Floats:
        return _mix(self.chance, rows, tails, len(self.checkpoints), self.lost)


@kernel
def _cells(
    mean: Floats, dispersion: Floats, shift: Floats, whole: Flags, stock: Floats, rows: Ints, order: Floats, lost: bool
) -> tuple[Floats, Floats, Floats, Flags, Floats]:
    """These rows' draws and the stock that they face, flattened from `(rows, checkpoints, 2)`.

    With lost sales nothing is waiting at the arrival, so that checkpoint is left out.
    """
    _, series, width = stock.shape
    size, place = 2 * len(rows) * (width - lost), 0
    means, dispersions, shifts, x = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    wholes = np.empty(size, np.bool_)
    for at, row in enumerate(rows):
        for checkpoint in range(int(lost), width):
            for case in range(2):
                cell = (case * series + row) * width + checkpoint
                means[place], dispersions[place], shifts[place] = mean[cell], dispersion[cell], shift[cell]
                wholes[place], x[place] = whole[cell], stock[case, row, checkpoint] + order[at]
                place += 1
    return means, dispersions, shifts, wholes, x


@kernel
def _mix(chance: Floats, rows: Ints, tails: Floats, width: int, lost: bool) -> Floats:
    """`(rows, checkpoints)`: the mean over the two cases of `tails`, which are laid out as `_cells` gives them."""
    mixed, place = np.zeros((len(rows), width)), 0
    for at, row in enumerate(rows):
        for checkpoint in range(int(lost), width):
            mean = chance[0, row, 0] * tails[place] + chance[1, row, 0] * tails[place + 1]
            # A later arrival does not bring back a sale that was lost before it.
            mixed[at, checkpoint] = max(mean, mixed[at, checkpoint - 1]) if lost else mean
            place += 2
    return mixed


def project_cycle(terms: SeriesTerms, flows: Flows, arrival: Ints, cover: int) -> OrderCycle:
    lost, carried = terms.lost, terms.carried
    checkpoints = np.concatenate([np.arange(cover + 1), cover * np.array(TUNING.later_cycles if carried else (), int)])
    start, stop = arrival[:, None], arrival[:, None] + checkpoints
    shelf = project(flows, arrival * (lost and carried))
    # Backorders make the lead time's demand count in full. Discarding leaves nothing of earlier supply.
    since = start * lost
    span = flows.span(since, stop)
    demand = span.mean - span.mean[:, :1]
    # A late next delivery stretches the cover.
    stretch = (terms.lead_time_sd * demand[:, cover] / cover)[:, None] ** 2 * np.minimum(checkpoints / cover, 1)
    chance, held, mean, variance = shelf.facing(replace(span, variance=span.variance + stretch))
    held = held + (flows.supply_before(stop) - flows.supply_before(since))
    deviation = np.sqrt(np.sum(chance[:, :, 0] * variance[:, :, cover], axis=0))
    draw = Distribution.fit(mean, variance, flows.whole[:, None])
    balance = np.sum(chance * (held - mean), axis=0)
    early, supplied = flows.span(0 * start, start), flows.supply_before(start) * (start > 0)
    if lost and carried:
        shortage = early.mean - supplied + shelf.mean
    else:
        shortage = Distribution.fit(early.mean, early.variance, flows.whole[:, None]).excess(supplied.ravel())[1]
    shortage = np.maximum(shortage.ravel(), 0)
    return OrderCycle(cover, checkpoints, lost, chance, held, draw, balance, demand, deviation, flows.whole, shortage)
