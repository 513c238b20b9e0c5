"""Tier by tier from the stores up: share out each warehouse's stock, see what will be asked of it, and order."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from engine.panel.arrays import Floats
from engine.supply.chain import SupplyChain
from engine.supply.costs import promised
from engine.supply.flows import running
from engine.supply.holds import check_records
from engine.supply.limits import Bids, Claims, allocate, make_bids
from engine.supply.lines import Lines, decide_lines
from engine.supply.network.demand import buffer_of, customers_orders, lost_before_arrival
from engine.supply.network.echelon import induced_service_level
from engine.supply.part import Partition, Warehouses
from engine.supply.plan.levels import reorder_levels
from engine.supply.reasons import CODES
from engine.supply.rows import stack_rows, take_rows

Bidder = Callable[[Lines, Claims], Bids]


def plan_tiers(part: Partition, chain: SupplyChain) -> Partition:
    """Gives every warehouse its order, and every node its later reorder levels."""
    for height in range(len(part.tiers)):
        if height:
            wanted = part.gather("order", height)
            part = _with_orders(share_out(part, height), height, wanted, chain)
        else:
            part = replace(part, levels=[reorder_levels(part.tiers[0].problem, chain.timeline, chain.periods)])
    return part


def stock_claims(part: Partition) -> Claims:
    """Of every node, on its warehouse's stock on hand. A warehouse whose stock is unknown cuts no order."""
    recorded = [np.where(each.recorded.unknown, np.inf, each.recorded.on_hand) for each in part.warehouses]
    on_hand = np.concatenate([np.zeros(len(part.tiers[0])), *recorded, [np.inf]])[part.source]
    group = np.concatenate([lines.key for lines in part.tiers])[part.source]
    return Claims.of(group, np.isfinite(on_hand) * 1.0, np.nan_to_num(on_hand, posinf=0), "warehouse_short")


def share_out(part: Partition, height: int, bidder: Bidder = make_bids) -> Partition:
    """Cuts the orders on the warehouses of one tier to what they have."""
    own, source = part.warehouses[height - 1].recorded, part.customer_of(height)
    short = np.append(part.total(part.gather("order", height), height) > own.on_hand, False)[source]
    if not short.any():
        return part
    claims = take_rows(stock_claims(part), np.arange(len(source)))
    claims = replace(claims, weight=claims.weight * short[:, None])
    tiers = zip(part.tiers[:height], part.slices, strict=False)
    return part.changed(allocate(stack_rows([bidder(lines, take_rows(claims, np.r_[rows])) for lines, rows in tiers])))


def _with_orders(part: Partition, height: int, wanted: Floats, chain: SupplyChain) -> Partition:
    """`wanted` is what the nodes below asked for tonight."""
    lines, recorded = part.tiers[height], part.warehouses[height - 1].recorded
    demand, buffer = customers_orders(part, height, wanted, chain.periods), buffer_of(part, height)
    problem = replace(lines.problem, demand=demand)
    sent, arrival = part.total(part.gather("order", height), height), problem.schedule.arrival
    before = running(demand.mean)[:, 1:] * (np.arange(chain.periods) < arrival[:, None])
    # With no record of its stock, the plan takes it to have enough until an order can arrive.
    recorded = replace(
        recorded, on_hand=np.where(recorded.unknown, np.ceil(sent + before.max(axis=1)), recorded.on_hand)
    )
    net = replace(recorded, on_hand=np.where(recorded.unknown, 0, recorded.on_hand) - part.total(wanted, height))
    lost = lost_before_arrival(net, demand, before, buffer)
    receipts = net.receipts.copy()
    receipts[np.arange(len(lines)), arrival] += lost
    problem = replace(problem, supply=replace(net, receipts=receipts))

    induced = ~promised(problem.terms)
    level = np.where(induced, induced_service_level(part, height, demand), problem.terms.service_level)
    problem = replace(problem, terms=replace(problem.terms, service_level=level))
    lines = decide_lines(lines.ids, lines.key, problem)
    lines = replace(lines, reason=np.where(induced & (lines.reason == CODES["pack_size"]), 0, lines.reason))
    lines = check_records(chain.stock.model_copy(update={"limits": chain.warehouse_limits}), lines)

    levels = reorder_levels(problem, chain.timeline, chain.periods)
    still_lost = np.minimum(
        lost[:, None], (before.max(axis=1, keepdims=True) - before) * (np.arange(chain.periods) < arrival[:, None])
    )
    levels = replace(levels, level=(levels.level - still_lost).astype(np.float32))
    warehouses = [*part.warehouses[: height - 1], Warehouses(recorded, buffer), *part.warehouses[height:]]
    return replace(part.with_tier(height, lines), warehouses=warehouses, levels=[*part.levels, levels])
