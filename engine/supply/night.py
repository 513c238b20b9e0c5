"""One night's replenishment, in order. Parts work alone, and meet on the driver only for limits and for suppliers."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from engine.forecasting.distribution.demand import Demand
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints
from engine.supply.chain import SupplyChain
from engine.supply.holds import check_against_sales, check_records
from engine.supply.limits import Bids, Claims, allocate, limit_claims, make_bids
from engine.supply.lines import Lines, OrderChanges, decide_lines, hash_of
from engine.supply.network.shared_error import recent_surprises
from engine.supply.network.tiers import with_echelon_costs, with_warehouses
from engine.supply.network.warehouses import Bidder, plan_tiers, stock_claims
from engine.supply.part import Partition
from engine.supply.plan.rolling import with_cycle_stock
from engine.supply.problem import Listings, OrderProblem, read_problem
from engine.supply.purchasing.offers import Offers, SupplierTerms, gain_of_ordering, make_offers, po_of
from engine.supply.purchasing.purchase import Purchases, purchase
from engine.supply.rows import stack_rows, take_rows
from engine.supply.succession import families, sell_through


@dataclass(frozen=True)
class Meeting:
    """Each part `ask`s, the driver `settle`s all their questions, and each part then `obey`s the answer."""

    name: str
    ask: Callable[[Partition, SupplyChain], Any]
    settle: Callable[[Sequence[Any]], Any]
    obey: Callable[[Partition, Any], Partition]


Step = Callable[[Partition, SupplyChain], Partition] | Meeting


def draft_lines(
    chain: SupplyChain,
    panel: Panel,
    demand: Demand,
    inventory: pl.DataFrame | None,
    open_orders: pl.DataFrame | None,
    remaining: Floats | None = None,
) -> tuple[Lines, Counter[str]]:
    """A shard's orders, as each series would place them alone."""
    problem, counts = read_problem(chain.stock, Listings.of(panel, remaining), demand, inventory, open_orders)
    ids = panel.ids.with_columns(chain.sources.of(panel.ids), recent_surprises(panel)) if chain.sources else panel.ids
    problem = with_echelon_costs(problem, ids, chain) if chain.sources else problem
    return check_against_sales(first_lines(chain, ids, problem), panel), counts


def first_lines(chain: SupplyChain, ids: pl.DataFrame, problem: OrderProblem) -> Lines:
    return check_records(chain.stock, decide_lines(ids, hash_of(ids, chain.keys), problem))


def part_of(ids: pl.DataFrame, chain: SupplyChain, parts: int) -> Ints:
    """`(series,)`. A product is in one part, with its predecessors and successors."""
    return (hash_of(families(ids, chain.links), chain.products) % np.uint64(parts)).astype(int)


def open_part(pieces: Sequence[Lines], chain: SupplyChain) -> Partition:
    leaves = stack_rows(pieces)
    if chain.by_product:
        leaves = take_rows(leaves, np.lexsort((leaves.key, hash_of(leaves.ids, chain.products))))
    leaves, inheritance = sell_through(leaves, chain.links, chain.keys)
    part = with_warehouses(leaves, chain) if chain.sources else Partition([leaves], np.full(len(leaves), -1))
    return replace(part, inheritance=inheritance)


def steps(
    chain: SupplyChain,
    *,
    plan: bool = True,
    bidder: Bidder = make_bids,
    warehouses: Callable[[Partition, SupplyChain], Partition] = plan_tiers,
) -> list[Step]:
    """What follows `open_part`. Without `plan`, only what tonight's orders need. A replay has rules of its own."""
    limits = Meeting("limits", partial(limit_bids, bidder=bidder), allocate_all, Partition.changed)
    suppliers = Meeting("suppliers", partial(supplier_offers, bidder=bidder), purchase_all, obey_purchases)
    wanted: dict[Step, Any] = {
        limits: chain.stock.limits,
        warehouses: chain.sources or (plan and chain.job.plan_horizon),
        suppliers: chain.supplier_terms is not None or chain.warehouse_limits,
    }
    return [step for step, needed in wanted.items() if needed]


def take_steps(part: Partition, chain: SupplyChain, steps: Sequence[Step]) -> Partition:
    """For a part that holds all the series that it shares anything with."""
    for step in steps:
        part = step.obey(part, step.settle([step.ask(part, chain)])) if isinstance(step, Meeting) else step(part, chain)
    return part


def limit_bids(part: Partition, chain: SupplyChain, bidder: Bidder) -> Bids:
    """Warehouses' stock is shared out with the limits, so that no budget is spent on what cannot be sent."""
    leaves = part.tiers[0]
    stock = take_rows(stock_claims(part), np.arange(len(leaves)))
    return bidder(leaves, stock.beside(*limit_claims(chain.stock.limits, leaves)))


def allocate_all(bids: Sequence[Bids]) -> OrderChanges:
    return allocate(stack_rows(bids))


def supplier_offers(part: Partition, chain: SupplyChain, bidder: Bidder) -> tuple[Offers, Bids]:
    """With the bids for trucks and for the warehouses' limits."""
    offers, bids = [], []
    for height, (lines, rows) in enumerate(zip(part.tiers, part.slices, strict=True)):
        terms = SupplierTerms.of(lines, part.source[rows] < 0, chain)
        applies = [not height or limit in chain.warehouse_limits for limit in chain.stock.limits]
        volume = lines.problem.terms.unit_volume * (terms.max_volume > 0)
        truck = Claims.of(po_of(lines, chain), volume, terms.max_volume, "truck_full")
        claims = truck.beside(*limit_claims(chain.stock.limits, lines, applies))
        # The stores' limits have been shared out already.
        bids.append(
            bidder(
                lines, claims if height else replace(claims, weight=claims.weight * (np.arange(1 + len(applies)) == 0))
            )
        )
        buffer = part.warehouses[height - 1].buffer if height else None
        offers.append(make_offers(lines, terms, claims, gain_of_ordering(lines, terms, buffer), chain))
    return stack_rows(offers), stack_rows(bids)


def purchase_all(asked: Sequence[tuple[Offers, Bids]]) -> Purchases:
    return purchase(stack_rows([offers for offers, _ in asked]), allocate_all([bids for _, bids in asked]))


def obey_purchases(part: Partition, purchases: Purchases) -> Partition:
    return with_cycle_stock(part.changed(purchases.changes), purchases.key, purchases.cycle_stock)
