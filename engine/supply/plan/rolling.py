"""A part's stores and warehouses, rolled forward together from tonight's final orders."""

from dataclasses import replace

import numpy as np

from engine.panel.arrays import Floats, Ints
from engine.supply.part import Partition
from engine.supply.plan.closed_loop import balance
from engine.supply.plan.simulation import joined, nodes_of, simulate
from engine.supply.plan.table import SupplyPlan
from engine.supply.reasons import CODES
from engine.supply.succession import booked_to_predecessors


def roll_forward(part: Partition, periods: int) -> list[SupplyPlan]:
    """For each tier. What a warehouse's customers order after one period leaves it in the next."""
    tiers, supplied = part.tiers, part.source >= 0
    order, wanted, reason = map(part.gather, ("order", "wanted", "reason"))
    sent = np.bincount(part.source[supplied], order[supplied], len(order))
    supplies = [tiers[0].problem.supply, *(warehouses.recorded for warehouses in part.warehouses)]
    on_hand = np.concatenate([supply.on_hand for supply in supplies])
    alone = joined([nodes_of(*each, each[0].order, periods) for each in zip(tiers, part.levels, supplies, strict=True)])
    alone.arrival[reason == CODES["stopped_selling"]] = -1
    nodes = alone._replace(
        source=part.source,
        on_hand=(on_hand - sent).astype(np.float32),
        buffer=np.concatenate([np.zeros(len(tiers[0])), *(each.buffer for each in part.warehouses)], dtype=np.float32),
        unfilled=((wanted - order) * (reason == CODES["warehouse_short"])).astype(np.float32),
    )
    means, plans = simulate(nodes), []
    for height, (lines, rows) in enumerate(zip(tiers, part.slices, strict=True)):
        # A warehouse's figures are too large for single precision to balance them.
        kind = np.float64 if height else np.float32
        demand = part.total(np.column_stack([order, means.order[:, :-1]]), height) if height else nodes.mean[rows]
        demand, receipt, lost, waste = (
            flow.astype(kind, copy=False) for flow in (demand, means.receipt[rows], means.lost[rows], means.waste[rows])
        )
        floor = 0.0 if height or lines.problem.terms.lost else -np.inf
        stock = balance(on_hand[rows], demand, receipt, lost, waste, floor)
        demand, receipt, lost, waste = (_after(0, flow) for flow in (demand, receipt, lost, waste))
        plans.append(
            SupplyPlan(
                demand,
                _after(order[rows], means.order[rows].astype(kind, copy=False)),
                receipt,
                lost,
                waste,
                _after(on_hand[rows], stock),
            )
        )
    return [booked_to_predecessors(plans[0], part.inheritance), *plans[1:]]


def with_cycle_stock(part: Partition, key: Ints, units: Floats) -> Partition:
    """Raises later reorder levels by what suppliers' minimums and fixed costs add to the stock on average."""
    levels = []
    for lines, own in zip(part.tiers, part.levels, strict=False):
        _, rows, at = np.intersect1d(lines.key, key, assume_unique=True, return_indices=True)
        extra = np.zeros((len(lines), 1), np.float32)
        extra[rows, 0] = units[at]
        levels.append(replace(own, level=own.level + extra, cap=own.cap + extra * (own.cap > 0)))
    return replace(part, levels=levels)


def _after(origin: Floats | float, flow: Floats) -> Floats:
    return np.insert(flow, 0, origin, axis=1)
