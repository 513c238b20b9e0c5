"""Anything scarce that orders share, spent where the next unit earns most: budgets, capacities, stock and trucks.

Groups may cross shards, so each shard bids, the driver allocates, and each shard then orders what it was allowed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.data.ingest.ids import matches
from engine.job.stock import Limit
from engine.panel.arrays import Floats, Ints, kernel
from engine.supply.lines import Lines, OrderChanges, hash_of
from engine.supply.packs import Packs
from engine.supply.policy import Decision, decide
from engine.supply.reasons import CODES
from engine.supply.rows import take_rows
from engine.supply.tuning import TUNING


@dataclass(frozen=True)
class Claims:
    """What lines draw on. Every array is `(series, resources)`."""

    group: Ints
    """A hash that is the same for the lines that share one bound."""
    weight: Floats
    """What a unit takes of the bound. 0 where it does not apply."""
    bound: Floats
    reason: Ints
    """For a line that it cuts."""

    @staticmethod
    def of(group: Ints, weight: Floats, bound: Floats | float, reason: str) -> "Claims":
        """On one resource, from `(series,)` arrays."""
        columns = np.broadcast_arrays(group.astype(np.uint64), weight, bound, np.int8(CODES[reason]))
        return Claims(*(column[:, None] for column in columns))

    def beside(self, *others: "Claims") -> "Claims":
        return Claims(*(np.hstack([vars(each)[name] for each in (self, *others)]) for name in vars(self)))

    def accounts(self, order: Floats) -> tuple[Ints, Floats, Floats]:
        """`(series, resources)` places in a list of all bounds, that list, and what the orders take of each."""
        places, bounds = np.empty(self.group.shape, np.int64), np.empty(0)
        for resource in range(self.group.shape[1]):
            groups, place = np.unique(self.group[:, resource], return_inverse=True)
            own = np.zeros(len(groups))
            np.maximum.at(own, place, self.bound[:, resource])
            places[:, resource], bounds = place + len(bounds), np.append(bounds, own)
        return places, bounds, np.bincount(places.ravel(), (self.weight * order[:, None]).ravel(), len(bounds))


@dataclass(frozen=True)
class Bids:
    key: Ints
    claims: Claims
    sizes: Floats
    """`(series, steps + 1)`: rising quantities, from 0 to the order wanted."""
    worth: Floats
    """`(series, steps)` float32: the gain from a unit of each step. It never rises."""
    packs: Packs


def limit_claims(limits: Sequence[Limit], lines: Lines, applies: Sequence[bool] | None = None) -> list[Claims]:
    def claims(limit: Limit, applies: bool) -> Claims:
        terms, ids = lines.problem.terms, lines.ids
        weight, bound = (terms.unit_volume, limit.capacity) if limit.budget is None else (terms.unit_cost, limit.budget)
        group = hash_of(ids, limit.by)
        return Claims.of(group, np.nan_to_num(weight) * matches(ids, limit.where) * applies, bound or 0.0, "over_limit")

    return list(map(claims, limits, applies or [True] * len(limits)))


def make_bids(lines: Lines, claims: Claims) -> Bids:
    """For the lines that order something and have a claim."""
    rows = np.flatnonzero((lines.order > 0) & (claims.weight > 0).any(axis=1))
    problem, sizes = take_rows(lines.problem, rows), np.zeros((len(rows), len(TUNING.bid_cuts)))
    worth = np.zeros_like(sizes[:, 1:], np.float32)
    for at, decision in decide(problem):
        sizes[at], worth[at] = _steps(decision, lines.order[rows[at]])
    return Bids(lines.key[rows], take_rows(claims, rows), sizes, worth, Packs.of(problem.terms, problem.demand.whole))


def allocate(bids: Bids) -> OrderChanges:
    """For each line that gets less than it wants."""
    # Sorted by key, ties and sums come out the same in any sharding.
    bids = take_rows(bids, np.argsort(bids.key))
    accounts, bounds, wanted = bids.claims.accounts(bids.sizes[:, -1])
    # A unit's price is its share of each bound that binds.
    weights = bids.claims.weight * (wanted > bounds * (1 + 1e-12))[accounts]
    price = np.sum(weights / np.maximum(bounds, 1e-9)[accounts], axis=1)
    series, step = np.nonzero((np.diff(bids.sizes, axis=1) > 0) & (price[:, None] > 0))
    # Among equals, every series gets its first step before any gets its second.
    ranking = np.lexsort((step, -bids.worth[series, step] / price[series]))
    granted = _grant(
        series[ranking], step[ranking], bids.sizes, bids.packs.step, bids.packs.smallest, weights, accounts, bounds
    )
    cut = np.flatnonzero((price > 0) & (granted < bids.sizes[:, -1] - 1e-9))
    room = np.divide(bounds[accounts], weights, out=np.full(weights.shape, np.inf), where=weights > 0)
    return OrderChanges(bids.key[cut], granted[cut], bids.claims.reason[cut, room[cut].argmin(axis=1)])


def _steps(decision: Decision, order: Floats) -> tuple[Floats, Floats]:
    cycle, packs, rows = decision.cycle, decision.packs, np.arange(len(order))
    by_spread = np.outer(TUNING.bid_cuts, np.maximum(cycle.deviation, 1e-9))
    by_packs = np.outer(np.arange(len(TUNING.bid_cuts))[::-1], packs.step)
    sizes = packs.below(np.maximum(order - np.maximum(by_spread, by_packs), 0)).T
    sizes[:, -1] = order
    worth, unmet = np.full((len(rows), len(TUNING.bid_cuts) - 1), np.inf), cycle.unmet(rows, sizes[:, 0])
    for place, units in enumerate(np.diff(sizes, axis=1).T):
        at = np.flatnonzero(units > 0)
        fewer = cycle.unmet(at, sizes[at, place + 1])
        worth[at, place] = decision.costs.worth(cycle, at, (unmet[at] - fewer) / units[at, None])
        unmet[at] = fewer
    return sizes, np.minimum.accumulate(worth, axis=1)


@kernel
def _grant(
    series: Ints,
    steps: Ints,
    sizes: Floats,
    pack: Floats,
    smallest: Floats,
    weights: Floats,
    accounts: Ints,
    room: Floats,
) -> Floats:
    """Takes the steps in turn, each as far as there is room for whole packs. `room` is used up."""
    granted = np.zeros(len(sizes))
    for turn in range(len(series)):
        row = series[turn]
        size = sizes[row, steps[turn] + 1]
        for limit in range(weights.shape[1]):
            if weights[row, limit] > 0:
                most = granted[row] + room[accounts[row, limit]] / weights[row, limit]
                size = min(size, np.floor(most / pack[row] + 1e-9) * pack[row] if pack[row] > 0 else most)
        if size > granted[row] and size >= smallest[row] - 1e-9:
            for limit in range(weights.shape[1]):
                room[accounts[row, limit]] -= (size - granted[row]) * weights[row, limit]
            granted[row] = size
    return granted
