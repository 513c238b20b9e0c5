"""The closed loop of one world of series, for every policy."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import special

from engine.data.ingest.ids import find
from engine.evaluation.replay_ledger import Lot, StockLedger
from engine.evaluation.replay_policies import CURRENT, Policy, place_orders, policies_of
from engine.evaluation.replay_rounds import Round, Script, World
from engine.evaluation.replay_rules import unit_costs
from engine.panel.arrays import Flags, Floats
from engine.panel.hashing import stable_hash
from engine.supply.holds import moving_average
from engine.supply.lines import Lines
from engine.supply.part import Part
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

    def stocked(self, part: Part, horizon: int) -> Part:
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
                sent = part.total(order, height)
                ledger.send(sent)
                self.shipments[height - 1] = np.column_stack([self.shipments[height - 1][:, 1:], sent])
            if round_.chain.supplier_terms is not None:
                fees = SupplierTerms.of(lines, (part.source[rows] < 0) & (order[rows] > 0), round_.chain).order_cost
                self.fees += fees[fees > 0][np.unique(po_of(lines, round_.chain)[fees > 0], return_index=True)[1]].sum()

    def sell(self, part: Part, demand: Floats, counted: Flags) -> Floats:
        """Plays one period, and returns its `MEASURES`."""
        totals = dict.fromkeys(MEASURES, 0.0)
        for height, (ledger, lines, rows) in enumerate(zip(self.ledgers, part.tiers, part.slices, strict=True)):
            terms, (underage, overage) = lines.problem.terms, unit_costs(lines.problem)
            wanted = np.zeros(len(lines)) if height else demand
            outcome = ledger.sell(wanted)
            waste = np.nan_to_num(terms.unit_cost) if terms.carried else overage
            found = {
                "holding_cost": overage * outcome.stock * terms.carried,
                "shortage_cost": underage * outcome.waiting,
                "waste_cost": waste * outcome.wasted,
                "demand": wanted,
                "lost_units": outcome.unmet,
                "wasted_units": outcome.wasted,
                "stock": outcome.stock,
                "series": counted[rows],
            }
            for name, values in found.items():
                totals[name] += values[counted[rows]].sum()
        if counted.any():
            totals["ordering_cost"], self.fees = self.fees, 0
        return np.array(list(totals.values()))


def play_world(number: int, script: Script) -> tuple[Floats, Counter[str]]:
    """`(policies, periods, measures)`. A node counts from its first order's arrival to its last order's cover."""
    start, policies = script.firsts[0], policies_of(script)
    totals = np.zeros((len(policies), script.dataset.timeline.history - start, len(MEASURES)))
    if (world := World.load(number, script)) is None:
        return totals, Counter()
    truth, rounds = world.truth, world.rounds()
    first = now = coming = next(rounds)
    players, nodes, terms = (
        [_opening(policy, first) for policy in policies],
        len(first.part.source),
        first.part.tiers[0].problem.terms,
    )
    next_review, until, since = np.zeros(nodes, int), np.zeros(nodes), np.full(nodes, np.inf)
    counts = Counter(series_without_costs=int(np.isnan(terms.underage_cost + terms.overage_cost).sum()))
    for period in range(totals.shape[1]):
        if period == coming.period:
            now, coming = _reviewed(coming, next_review - period), next(rounds, coming)
            reviewed, arrival, end = (
                now.part.gather(f"problem.schedule.{name}") for name in ("may_order", "arrival", "end")
            )
            since, until = (
                np.where(reviewed, np.minimum(since, period + arrival), since),
                np.where(reviewed, period + end, until),
            )
            next_review = np.where(
                reviewed, period + now.part.gather("problem.terms.review_period").astype(int), next_review
            )
            recent = moving_average(now.panel)
        if period > coming.period and period >= until[: len(truth)].max():
            break
        lots = [_empty_lot(lines, period) for lines in now.part.tiers]
        counted, demand = (
            (since <= period) & (period < until),
            np.nan_to_num(truth.sales[:, start + period]).astype(float),
        )
        for player, measures in zip(players, totals, strict=True):
            order = _actual_orders(script, now.part, period) if player.policy.name == CURRENT else np.zeros(nodes)
            if period == now.period and player.policy.name != CURRENT:
                part = player.stocked(now.part, now.chain.timeline.horizon)
                order = place_orders(player.policy, now, part, recent, player.shipments).gather("order")
            player.place(order, lots, now)
            measures[period] = player.sell(first.part, demand, counted)
        if truth.in_stock is not None:
            counts["periods_out_of_stock"] += int((truth.in_stock[counted[: len(truth)], start + period] <= 0.5).sum())
    return totals, counts


def _reviewed(round_: Round, wait: Floats) -> Round:
    """No node orders until its review period has passed."""
    part = round_.part
    for height, (lines, rows) in enumerate(zip(round_.part.tiers, part.slices, strict=True)):
        schedule, early = lines.problem.schedule, wait[rows] > 0
        next_order = np.where(early & schedule.may_order, wait[rows] - 1, schedule.next_order)
        schedule = replace(schedule, may_order=schedule.may_order & ~early, next_order=next_order)
        part = part.with_tier(height, replace(lines, problem=replace(lines.problem, schedule=schedule)))
    return replace(round_, part=part)


def _opening(policy: Policy, first: Round) -> Player:
    """Each node starts with the recent average for its lead time and one period more.

    A warehouse has it on hand, and also enough for the orders with which its customers begin.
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
        last = np.nan_to_num(problem.terms.shelf_life - 1, nan=np.inf, posinf=np.inf)
        opening = Lot(np.where(problem.demand.whole, np.round(quantity), quantity), now, now, last)
        ledgers.append(StockLedger(opening, backorders=not height and not problem.terms.lost, on_hand=bool(height)))
    return Player(policy, ledgers, [sales[rows] for rows in part.slices[1:]])


def _empty_lot(lines: Lines, period: int) -> Lot:
    """Its delay is normal, and the same for every policy and in every sharding."""
    terms, schedule = lines.problem.terms, lines.problem.schedule
    uniforms = ((stable_hash(pl.DataFrame({"key": lines.key, "period": period})) >> np.uint64(12)) + 0.5) / 2**52
    promised = period + schedule.arrival
    arrival = np.maximum(promised + np.round(special.ndtri(uniforms) * terms.lead_time_sd).astype(int), period)
    life = terms.shelf_life if terms.carried else schedule.cover
    return Lot(np.zeros(len(lines)), promised, arrival, np.where(np.isnan(life), np.inf, arrival + life - 1))


def _actual_orders(script: Script, part: Part, period: int) -> Floats:
    assert script.actual_orders is not None
    placed, keys = script.actual_orders.filter(period=period), script.chain.keys
    node = find(placed, pl.concat(lines.ids[keys] for lines in part.tiers), keys)
    return np.bincount(node[node >= 0], placed["quantity"].to_numpy()[node >= 0], len(part.source))
