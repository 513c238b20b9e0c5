"""One policy in a replay: its stock in every store and warehouse, and what each period costs it."""

from dataclasses import dataclass, replace

import numpy as np

from engine.evaluation.replay_ledger import Lot, StockLedger
from engine.evaluation.replay_policies import Policy
from engine.evaluation.replay_rounds import Round
from engine.panel.arrays import Flags, Floats
from engine.supply.holds import moving_average
from engine.supply.part import Partition
from engine.supply.purchasing.offers import SupplierTerms, po_of

COSTS = ("holding_cost", "shortage_cost", "waste_cost", "ordering_cost")
MEASURES = (*COSTS, "demand", "lost_units", "wasted_units", "stock", "series")


@dataclass
class Player:
    """One policy's stock. Each list has an entry for each tier, but `shipments` has none for the leaves."""

    policy: Policy
    ledgers: list[StockLedger]
    shipments: list[Floats]
    """`(warehouses, recent periods)`"""
    fees: float = 0
    """The fixed costs of orders that have yet to be counted."""

    def stocked(self, part: Partition, horizon: int) -> Partition:
        positions = [ledger.position(horizon) for ledger in self.ledgers]
        tiers = [
            replace(t, problem=replace(t.problem, supply=own)) for t, own in zip(part.tiers, positions, strict=True)
        ]
        warehouses = [replace(w, recorded=own) for w, own in zip(part.warehouses, positions[1:], strict=True)]
        return replace(part, tiers=tiers, warehouses=warehouses)

    def place(self, order: Floats, lots: list[Lot], round_: Round) -> None:
        """`order` is `(nodes,)`."""
        part = round_.part
        for height, (ledger, lot, lines, rows) in enumerate(
            zip(self.ledgers, lots, part.tiers, part.slices, strict=True)
        ):
            ledger.place(replace(lot, quantity=order[rows]))
            if height:
                sent = part.total(order, height) if order.any() else np.zeros(len(lines))
                ledger.send(sent)
                self.shipments[height - 1] = np.column_stack([self.shipments[height - 1][:, 1:], sent])
            if round_.chain.supplier_terms is not None and order.any():
                fees = SupplierTerms.of(lines, (part.source[rows] < 0) & (order[rows] > 0), round_.chain).order_cost
                self.fees += fees[fees > 0][np.unique(po_of(lines, round_.chain)[fees > 0], return_index=True)[1]].sum()

    def sell(self, part: Partition, costs: list[tuple[Floats, Floats]], demand: Floats, counted: Flags) -> Floats:
        """Plays one period, and returns its `MEASURES`. `costs` are each tier's `unit_costs`."""
        totals = dict.fromkeys(MEASURES, 0.0)
        for height, (ledger, lines, rows) in enumerate(zip(self.ledgers, part.tiers, part.slices, strict=True)):
            terms, (underage, overage) = lines.problem.terms, costs[height]
            wanted = np.zeros(len(lines)) if height else demand
            outcome = ledger.sell(wanted)
            waste = np.nan_to_num(terms.unit_cost) if terms.carried else overage
            weights = counted[rows].astype(float)
            found = {
                "holding_cost": overage * outcome.stock * terms.carried,
                "shortage_cost": np.nan_to_num(underage) * outcome.waiting,
                "waste_cost": waste * outcome.wasted,
                "demand": wanted,
                "lost_units": outcome.unmet,
                "wasted_units": outcome.wasted,
                "stock": outcome.stock,
                "series": counted[rows],
            }
            for name, values in found.items():
                totals[name] += values @ weights
        if counted.any():
            totals["ordering_cost"], self.fees = self.fees, 0
        return np.array(list(totals.values()))


def opening_player(policy: Policy, first: Round) -> Player:
    """Each node starts with the recent average for its lead time and one period more.

    A warehouse has it on hand, and also enough to wait for its first order day and for its customers' first orders.
    """
    part, ledgers, window = first.part, [], first.chain.timeline.calendar.rule_window
    rate, sales = moving_average(first.panel)[0], np.nan_to_num(first.panel.sales[:, -window:])
    for height, (lines, rows) in enumerate(zip(part.tiers, part.slices, strict=True)):
        if height:
            rate, sales = np.append(rate, part.total(rate, height)), np.vstack([sales, part.total(sales, height)])
        problem, now = lines.problem, np.zeros(len(lines), int)
        quantity = rate[rows] * (problem.schedule.arrival + 1) * problem.terms.carried
        if height:
            quantity += part.total(rate[: rows.start] * part.gather("problem.schedule.end", height), height)
            quantity += rate[rows] * np.where(problem.schedule.may_order, 0, problem.schedule.next_order + 1)
        last = np.nan_to_num(problem.terms.shelf_life - 1, nan=np.inf, posinf=np.inf)
        opening = Lot(np.where(problem.demand.whole, np.round(quantity), quantity), now, now, last)
        ledgers.append(StockLedger(opening, backorders=not height and not problem.terms.lost, on_hand=bool(height)))
    return Player(policy, ledgers, [sales[rows] for rows in part.slices[1:]])
