"""The closed loop of one world of series, for every policy."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import special

from engine.data.ingest.ids import find
from engine.evaluation.replay_ledger import Lot
from engine.evaluation.replay_player import MEASURES, opening_player
from engine.evaluation.replay_policies import CURRENT, place_orders, policies_of
from engine.evaluation.replay_rounds import Round, Script, World
from engine.evaluation.replay_rules import unit_costs
from engine.panel.arrays import Floats
from engine.panel.hashing import stable_hash
from engine.supply.holds import moving_average
from engine.supply.lines import Lines
from engine.supply.part import Partition


def play_world(number: int, script: Script) -> tuple[Floats, Counter[str]]:
    """`(policies, periods, measures)`. A node counts from its first order's arrival to its last order's cover."""
    start, policies = script.firsts[0], policies_of(script)
    totals = np.zeros((len(policies), script.dataset.timeline.history - start, len(MEASURES)))
    if (world := World.load(number, script)) is None:
        return totals, Counter()
    truth, rounds = world.truth, world.rounds()
    first = now = coming = next(rounds)
    players, nodes, terms = (
        [opening_player(policy, first) for policy in policies],
        len(first.part.source),
        first.part.tiers[0].problem.terms,
    )
    next_review, until, since = np.zeros(nodes, int), np.zeros(nodes), np.full(nodes, np.inf)
    costs = [unit_costs(lines.problem) for lines in first.part.tiers]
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
            measures[period] = player.sell(first.part, costs, demand, counted)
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


def _empty_lot(lines: Lines, period: int) -> Lot:
    """Its delay is normal, and the same for every policy and in every sharding."""
    terms, schedule = lines.problem.terms, lines.problem.schedule
    uniforms = ((stable_hash(pl.DataFrame({"key": lines.key, "period": period})) >> np.uint64(12)) + 0.5) / 2**52
    promised = period + schedule.arrival
    arrival = np.maximum(promised + np.round(special.ndtri(uniforms) * terms.lead_time_sd).astype(int), period)
    life = terms.shelf_life if terms.carried else schedule.cover
    return Lot(np.zeros(len(lines)), promised, arrival, np.where(np.isnan(life), np.inf, arrival + life - 1))


def _actual_orders(script: Script, part: Partition, period: int) -> Floats:
    assert script.actual_orders is not None
    placed, keys = script.actual_orders.filter(period=period), script.chain.keys
    node = find(placed, pl.concat(lines.ids[keys] for lines in part.tiers), keys)
    return np.bincount(node[node >= 0], placed["quantity"].to_numpy()[node >= 0], len(part.source))
