"""The closed loop of one shard, for every policy."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import special

from engine.data.ingest.dataset import Dataset
from engine.evaluation.past_runs import published_demand
from engine.evaluation.replay_ledger import Ledger, Lot
from engine.evaluation.replay_rules import RULES, moving_average, order_up_to, unit_costs
from engine.forecasting.distribution.demand import Demand
from engine.job import Job
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints
from engine.panel.hashing import stable_hash
from engine.results import Result
from engine.supply import plan_orders
from engine.supply.situation import Situation, assess
from engine.supply.supply import aligned
from hierarchy import level_name

MEASURES = ("holding_cost", "shortage_cost", "waste_cost", "demand", "lost_units", "wasted_units", "stock", "series")


@dataclass(frozen=True)
class Script:
    job: Job
    dataset: Dataset
    """All the sales, those after the origins too."""
    firsts: list[int]
    """The period after each origin."""
    runs: list[Result]
    """The nightly job at each origin."""
    quantiles: list[float]


@dataclass(frozen=True)
class Round:
    """What is known at one origin, apart from the stock."""

    job: Job
    period: int
    panel: Panel
    demand: Demand
    situation: Situation
    terms: pl.DataFrame
    """The keys and the inventory table's own columns."""

    def order(self, policy: str | float, ledger: Ledger) -> Floats:
        inventory = self.terms.with_columns(on_hand=ledger.on_hand)
        row, period, quantity = ledger.open_orders()
        open_orders = self.terms[list(self.panel.keys)][row].with_columns(period=period, quantity=quantity)
        if isinstance(policy, str) and policy in RULES:
            situation = assess(self.situation.stock, self.panel, self.demand, inventory, open_orders)
            return order_up_to(policy, situation, self.panel)
        if not isinstance(policy, str):
            inventory = inventory.with_columns(service_level=pl.lit(policy), fill_rate=pl.lit(None, pl.Float64))
        return plan_orders(self.job, self.panel, self.demand, inventory, open_orders).frame["order"].to_numpy()


def play_shard(shard: int, script: Script) -> tuple[Floats, Counter[str]]:
    """`(policies, periods, measures)`. A series counts from its first order's arrival to its last order's cover."""
    truth, start = script.dataset.panel(shard), script.firsts[0]
    rounds = (_round(script, shard, truth, *pair) for pair in zip(script.firsts, script.runs, strict=True))
    first = coming = next(rounds)
    policies: list[str | float] = ["shelfcast", *RULES, *script.quantiles]
    opening, backorders = _opening_stock(first), first.situation.stock.shortage == "backordered"
    ledgers = [Ledger(opening, backorders) for _ in policies]
    next_review, until, since = np.zeros(len(truth)), np.zeros(len(truth)), np.full(len(truth), np.inf)
    totals = np.zeros((len(policies), truth.timeline.history - start, len(MEASURES)))
    counts = Counter(series_without_costs=int(_without_costs(first.situation).sum()))
    for period in range(totals.shape[1]):
        if period == coming.period:
            schedule = coming.situation.schedule
            due = schedule.may_order & (period >= next_review)
            lot = _empty_lot(coming)
            for policy, ledger in zip(policies, ledgers, strict=True):
                ledger.place(replace(lot, quantity=due * coming.order(policy, ledger)))
            since = np.where(due, np.minimum(since, lot.promised), since)
            until = np.where(due, period + schedule.end, until)
            next_review = np.where(due, period + coming.situation.terms["review_period"], next_review)
            coming = next(rounds, coming)
        if period > coming.period and period >= until.max():
            break
        counted = (since <= period) & (period < until)
        demand = np.nan_to_num(truth.sales[:, start + period]).astype(float)
        totals[:, period] = [_play_period(first.situation, ledger, demand, counted) for ledger in ledgers]
        if truth.in_stock is not None:
            counts["periods_out_of_stock"] += int((truth.in_stock[counted, start + period] <= 0.5).sum())
    return totals, counts


def _play_period(situation: Situation, ledger: Ledger, demand: Floats, counted: Flags) -> Floats:
    (underage, overage), outcome = unit_costs(situation), ledger.sell(demand)
    carried = situation.stock.leftover == "carried"
    waste = np.nan_to_num(situation.terms["unit_cost"]) if carried else overage
    costs = overage * outcome.stock * carried, underage * outcome.waiting, waste * outcome.wasted
    return np.array([*costs, demand, outcome.unmet, outcome.wasted, outcome.stock, counted])[:, counted].sum(axis=1)


def _round(script: Script, shard: int, truth: Panel, first: int, run: Result) -> Round:
    assert script.job.stock is not None
    panel, table = truth.until(first, truth.timeline.horizon), script.dataset.inventory(shard)
    keys = {key: panel.ids.get_column(key) for key in panel.keys}
    terms = pl.DataFrame(({} if table is None else aligned(table, panel.ids, panel.keys).to_dict()) | keys)
    labels = pl.DataFrame(keys).with_columns(level=pl.lit(level_name(panel.keys)))
    demand = published_demand(run, script.dataset, shard, labels, panel.timeline.horizon)
    situation = assess(script.job.stock, panel, demand, terms.with_columns(on_hand=0.0), None)
    return Round(script.job, first - script.firsts[0], panel, demand, situation, terms)


def _opening_stock(first: Round) -> Lot:
    """Every policy starts with the recent average for the lead time and one period more."""
    situation, now = first.situation, np.zeros(len(first.panel), int)
    quantity = (
        moving_average(first.panel)[0] * (situation.schedule.arrival + 1) * (situation.stock.leftover == "carried")
    )
    quantity = np.where(first.demand.whole, np.round(quantity), quantity)
    return Lot(quantity, now, now, np.nan_to_num(situation.terms["shelf_life"] - 1, nan=np.inf, posinf=np.inf))


def _empty_lot(round_: Round) -> Lot:
    situation = round_.situation
    promised = round_.period + situation.schedule.arrival
    arrival = np.maximum(promised + _delays(round_), round_.period)
    life = situation.terms["shelf_life"] if situation.stock.leftover == "carried" else situation.schedule.cover
    return Lot(np.zeros(len(arrival)), promised, arrival, np.where(np.isnan(life), np.inf, arrival + life - 1))


def _delays(round_: Round) -> Ints:
    """Normal, and the same for every policy and in every sharding."""
    labels = round_.panel.ids[list(round_.panel.keys)].with_columns(_round=pl.lit(round_.period))
    uniforms = ((stable_hash(labels) >> np.uint64(12)) + 0.5) / 2**52
    return np.round(special.ndtri(uniforms) * round_.situation.terms["lead_time_sd"]).astype(int)


def _without_costs(situation: Situation) -> Flags:
    return np.isnan(situation.terms["underage_cost"] + situation.terms["overage_cost"])
