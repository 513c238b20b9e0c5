"""Budgets and capacities, spent where the next unit earns most.

Groups cross shards, so each shard bids, the driver allocates, and each shard then orders what it was allowed.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.data.ingest.ids import matches
from engine.forecasting.distribution.demand import Demand
from engine.job import Job
from engine.job.stock import Limit, Stock
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints, kernel
from engine.panel.hashing import stable_hash
from engine.supply.holds import reasons_against
from engine.supply.policy import Decision, decide
from engine.supply.problem import Listings, read_problem
from engine.supply.terms import SeriesTerms
from engine.supply.tuning import TUNING


@dataclass(frozen=True)
class Bids:
    keys: pl.DataFrame
    groups: Ints
    """`(series, limits)`: a hash of the series' group."""
    weights: Floats
    """`(series, limits)`: what a unit takes of each limit. 0 where the limit does not apply."""
    sizes: Floats
    """`(series, steps + 1)`: rising quantities, from 0 to the order wanted."""
    worth: Floats
    """`(series, steps)` float32: the gain from a unit of each step. It never rises."""
    packs: Floats
    """`(series, 2)`: what orders are multiples of, and the smallest."""


def make_bids(
    job: Job, panel: Panel, demand: Demand, inventory: pl.DataFrame | None, open_orders: pl.DataFrame | None
) -> Bids:
    stock = job.stock or Stock()
    problem, _ = read_problem(stock, Listings.of(panel), demand, inventory, open_orders)
    limits, packs = stock.limits, np.zeros((len(panel), 2))
    sizes = np.zeros((len(panel), len(TUNING.bid_cuts)))
    worth = np.zeros_like(sizes[:, 1:], np.float32)
    weights = np.column_stack([_weights(limit, panel.ids, problem.terms) for limit in limits])
    for rows, decision in decide(problem):
        held = np.any(reasons_against(stock, problem, panel, rows, decision), axis=0)
        at = np.flatnonzero((decision.order > 0) & ~held & (weights[rows] > 0).any(axis=1))
        sizes[rows[at]], worth[rows[at]] = _steps(decision, at)
        packs[rows] = np.column_stack([decision.packs.step, decision.packs.smallest])
    everyone = np.zeros(len(panel), np.uint64)
    groups = np.column_stack([stable_hash(panel.ids[limit.by]) if limit.by else everyone for limit in limits])
    kept = sizes[:, -1] > 0
    keys = panel.ids[list(panel.keys)].cast(pl.String).filter(kept)
    return Bids(keys, groups[kept], weights[kept], sizes[kept], worth[kept], packs[kept])


def allocate(job: Job, shards: Iterable[Bids]) -> pl.DataFrame:
    """The keys and the `order` allowed, for each series that gets less than it wants."""
    assert job.stock is not None
    keys, *arrays = zip(*(vars(bids).values() for bids in shards), strict=True)
    ids = pl.concat(keys)
    # Sorted by keys, ties and sums come out the same in any sharding.
    sequence = ids.select(pl.arg_sort_by(ids.columns)).to_series().to_numpy()
    bids = Bids(ids[sequence], *(np.concatenate(parts)[sequence] for parts in arrays))

    accounts, bounds = np.empty(bids.groups.shape, np.int64), np.empty(0)
    for place, limit in enumerate(job.stock.limits):
        groups, accounts[:, place] = np.unique(bids.groups[:, place], return_inverse=True)
        accounts[:, place] += len(bounds)
        bounds = np.append(bounds, np.full(len(groups), limit.capacity if limit.budget is None else limit.budget))
    wanted = np.bincount(accounts.ravel(), (bids.weights * bids.sizes[:, -1:]).ravel(), len(bounds))
    # A unit's price is its share of each limit that binds.
    weights = bids.weights * (wanted > bounds)[accounts]
    price = np.sum(weights / np.maximum(bounds, 1e-9)[accounts], axis=1)
    series, step = np.nonzero((np.diff(bids.sizes, axis=1) > 0) & (price[:, None] > 0))
    # Among equals, every series gets its first step before any gets its second.
    ranking = np.lexsort((step, -bids.worth[series, step] / price[series]))
    granted = _grant(series[ranking], step[ranking], bids.sizes, bids.packs, weights, accounts, bounds)
    cut = (price > 0) & (granted < bids.sizes[:, -1])
    return bids.keys.with_columns(order=granted).filter(cut)


def _weights(limit: Limit, ids: pl.DataFrame, terms: SeriesTerms) -> Floats:
    return np.nan_to_num(terms.unit_volume if limit.budget is None else terms.unit_cost) * matches(ids, limit.where)


def _steps(decision: Decision, rows: Ints) -> tuple[Floats, Floats]:
    cycle, packs = decision.cycle, decision.packs.take(rows)
    by_spread = np.outer(TUNING.bid_cuts, np.maximum(cycle.deviation[rows], 1e-9))
    by_packs = np.outer(np.arange(len(TUNING.bid_cuts))[::-1], packs.step)
    sizes = packs.below(np.maximum(decision.order[rows] - np.maximum(by_spread, by_packs), 0)).T
    sizes[:, -1] = decision.order[rows]
    worth, unmet = np.full((len(rows), len(TUNING.bid_cuts) - 1), np.inf), cycle.unmet(rows, sizes[:, 0])
    for place, units in enumerate(np.diff(sizes, axis=1).T):
        at = np.flatnonzero(units > 0)
        fewer = cycle.unmet(rows[at], sizes[at, place + 1])
        worth[at, place] = decision.costs.worth(cycle, rows[at], (unmet[at] - fewer) / units[at, None])
        unmet[at] = fewer
    return sizes, np.minimum.accumulate(worth, axis=1)


@kernel
def _grant(
    series: Ints, steps: Ints, sizes: Floats, packs: Floats, weights: Floats, accounts: Ints, room: Floats
) -> Floats:
    """Takes the steps in turn, each as far as there is room for whole packs."""
    granted = np.zeros(len(sizes))
    for turn in range(len(series)):
        row = series[turn]
        size, pack = sizes[row, steps[turn] + 1], packs[row, 0]
        for limit in range(weights.shape[1]):
            if weights[row, limit] > 0:
                most = granted[row] + room[accounts[row, limit]] / weights[row, limit]
                size = min(size, np.floor(most / pack + 1e-9) * pack if pack > 0 else most)
        if size > granted[row] and size >= packs[row, 1] - 1e-9:
            for limit in range(weights.shape[1]):
                room[accounts[row, limit]] -= (size - granted[row]) * weights[row, limit]
            granted[row] = size
    return granted
