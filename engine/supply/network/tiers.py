"""The warehouses above some leaves, each with its own stock and terms."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from engine.data.ingest.ids import find
from engine.forecasting.distribution.demand import Demand
from engine.panel import UNKNOWN
from engine.panel.arrays import Floats, Ints
from engine.supply.chain import SupplyChain
from engine.supply.costs import promised, with_costs
from engine.supply.figures import OrderFigures
from engine.supply.lines import Lines, hash_of
from engine.supply.network.sources import SOURCE, looping
from engine.supply.part import Partition, Warehouses
from engine.supply.position import aligned
from engine.supply.problem import Listings, OrderProblem, read_problem
from engine.supply.rows import with_rows
from engine.supply.terms import resolve_terms
from engine.supply.tuning import TUNING


def with_warehouses(leaves: Lines, chain: SupplyChain) -> Partition:
    """They have no demand and no orders yet. The leaves must hold each of their products in all its stores."""
    tiers = [leaves.ids[[*chain.ids, SOURCE]], *_warehouse_ids(leaves, chain)]
    nodes = pl.concat(tiers)
    source = find(nodes.with_columns(nodes[SOURCE].alias(chain.location)), nodes, chain.keys)
    part = Partition([leaves], source.astype(np.int64))
    for ids in tiers[1:]:
        part = _with_tier(part, ids, chain)
    return part


def with_echelon_costs(problem: OrderProblem, ids: pl.DataFrame, chain: SupplyChain) -> OrderProblem:
    """For the leaves that order by costs from a warehouse."""
    assert chain.sources is not None
    terms, calendar = problem.terms, chain.timeline.calendar
    rows = np.flatnonzero(ids[SOURCE].is_not_null().to_numpy() & ~promised(terms) & terms.carried)
    above = ids[chain.ids][rows].with_columns(ids[SOURCE][rows].alias(chain.location))
    inventory = None if chain.inventory is None else aligned(chain.inventory, above, tuple(chain.keys))
    own = resolve_terms(chain.stock, above, inventory, Counter(), {"unit_cost": terms.unit_cost[rows]})
    upstream = np.nan_to_num(with_costs(replace(own, carried=True), np.nan, calendar, Counter()).overage_cost)
    holding, stores = terms.overage_cost[rows], chain.stores / max(len(chain.sources.warehouses), 1)
    counted = np.clip(TUNING.echelon_bound * (holding - upstream), 0, upstream) * min(TUNING.echelon_stores / stores, 1)
    counted = counted if stores > 1 else np.minimum(upstream, TUNING.most_upstream * holding)
    return replace(problem, terms=replace(terms, upstream_holding=with_rows(terms.upstream_holding, rows, counted)))


def _warehouse_ids(leaves: Lines, chain: SupplyChain) -> list[pl.DataFrame]:
    """By tier. A warehouse has those attributes that its product has in every store, and its customers' supplier."""
    assert chain.sources is not None
    ids = leaves.ids[[*chain.ids, SOURCE]]
    _, first, product = np.unique(hash_of(ids, chain.products), return_index=True, return_inverse=True)
    for name in set(chain.ids) - {*chain.keys, chain.supplier}:
        column = ids.get_column(name)
        varies = np.bincount(product, (column != column.gather(first[product])).to_numpy()) > 0
        ids = ids.with_columns(column.set(pl.Series(varies[product]), UNKNOWN))
    tiers: list[pl.DataFrame] = []
    while (ids := ids.filter(ids[SOURCE].is_not_null())).height:
        ids = ids.with_columns(ids[SOURCE].alias(chain.location))
        ids = ids[np.unique(hash_of(ids, chain.keys), return_index=True)[1]]
        ids = ids.with_columns(chain.sources.of(ids))
        if len(tiers) == len(chain.sources.warehouses):
            raise looping([ids.get_column(chain.location)[0], ids[SOURCE][0], "..."])
        tiers = [*(tier.filter(find(tier, ids, chain.keys) < 0) for tier in tiers), ids]
    return [tier for tier in tiers if tier.height]


def _with_tier(part: Partition, ids: pl.DataFrame, chain: SupplyChain) -> Partition:
    """A warehouse keeps what is left, and owes what it cannot send. It takes its product's terms from its customers."""
    first, series = sum(map(len, part.tiers)), ids.height
    source = part.source[:first] - first
    customers = np.flatnonzero((source >= 0) & (source < series))

    def among(values: list[Floats], largest: bool = False) -> Floats:
        return _by_source(np.concatenate(values)[customers], source[customers], series, largest)

    def theirs(name: str) -> Floats:
        return among([getattr(lines.problem.terms, name) for lines in part.tiers], largest=name == "pack_size")

    stock = chain.stock.model_copy(
        update={"leftover": "carried", "shortage": "backordered", "missing_inventory": "hold"}
    )
    defaults = {name: theirs(name) for name in ("unit_cost", "unit_volume", "underage_cost", "pack_size", "shelf_life")}
    if stock.overage_cost is None:
        defaults["overage_cost"] = np.where(np.isnan(defaults["unit_cost"]), theirs("overage_cost"), np.nan)
    remaining = among([each.problem.schedule.remaining - each.problem.schedule.arrival for each in part.tiers], True)
    listings = Listings(chain.timeline, tuple(chain.keys), ids[chain.ids], remaining=np.maximum(remaining, 0))
    whole = among([lines.problem.demand.whole for lines in part.tiers]) == 1
    nothing = np.zeros((series, chain.periods), np.float32)
    none = Demand(nothing, nothing, np.zeros(series), whole)
    problem, found = read_problem(stock, listings, none, chain.inventory, chain.open_orders, defaults)
    unknown = problem.supply.unknown & (chain.stock.missing_inventory == "hold")
    supply = replace(problem.supply, on_hand=np.maximum(problem.supply.on_hand, 0), unknown=unknown)
    problem = replace(problem, supply=supply, terms=replace(problem.terms, min_display=np.zeros(series)))

    zeros = np.zeros(series)
    lines = Lines(ids, hash_of(ids, chain.keys), problem, zeros, zeros, zeros.astype(int), OrderFigures.empty(series))
    counts = part.counts + Counter({f"warehouse_{name}": count for name, count in found.items()})
    return replace(
        part, tiers=[*part.tiers, lines], warehouses=[*part.warehouses, Warehouses(supply, zeros)], counts=counts
    )


def _by_source(values: Floats, source: Ints, series: int, largest: bool) -> Floats:
    """The mean or the largest of the values that are known."""
    known, found = ~np.isnan(values), np.full(series, np.nan)
    if largest:
        np.fmax.at(found, source, values)
        return found
    count = np.bincount(source, known, series)
    return np.divide(np.bincount(source[known], values[known], series), count, out=found, where=count > 0)
