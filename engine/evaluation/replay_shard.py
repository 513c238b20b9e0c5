"""The closed loop of one shard, for every policy."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import special

from engine.data.ingest.dataset import Dataset
from engine.evaluation.past_runs import published_demand
from engine.evaluation.replay_ledger import Lot, StockLedger
from engine.evaluation.replay_rules import RULES, moving_average, order_up_to, unit_costs
from engine.job import Job
from engine.job.stock import Stock
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints
from engine.panel.hashing import stable_hash
from engine.results import Result
from engine.supply.orders import placed_orders
from engine.supply.problem import Listings, OrderProblem, read_problem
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

    stock: Stock
    period: int
    panel: Panel
    problem: OrderProblem

    def order(self, policy: str | float, ledger: StockLedger) -> Floats:
        problem = replace(self.problem, supply=ledger.position(self.panel.timeline.horizon))
        if policy in RULES:
            return order_up_to(str(policy), problem, self.panel)
        if not isinstance(policy, str):
            level = np.full(len(self.panel), policy)
            problem = replace(problem, terms=replace(problem.terms, service_level=level, fill_rate=level * np.nan))
        return placed_orders(self.stock, problem, self.panel)


def play_shard(shard: int, script: Script) -> tuple[Floats, Counter[str]]:
    """`(policies, periods, measures)`. A series counts from its first order's arrival to its last order's cover."""
    truth, start = script.dataset.panel(shard), script.firsts[0]
    rounds = (_round(script, shard, truth, *pair) for pair in zip(script.firsts, script.runs, strict=True))
    first = coming = next(rounds)
    policies: list[str | float] = ["shelfcast", *RULES, *script.quantiles]
    opening, backorders = _opening_stock(first), not first.problem.terms.lost
    ledgers = [StockLedger(opening, backorders) for _ in policies]
    next_review, until, since = np.zeros(len(truth)), np.zeros(len(truth)), np.full(len(truth), np.inf)
    totals = np.zeros((len(policies), truth.timeline.history - start, len(MEASURES)))
    terms = first.problem.terms
    counts = Counter(series_without_costs=int(np.isnan(terms.underage_cost + terms.overage_cost).sum()))
    for period in range(totals.shape[1]):
        if period == coming.period:
            schedule = coming.problem.schedule
            reviewed = schedule.may_order & (period >= next_review)
            lot = _empty_lot(coming)
            for policy, ledger in zip(policies, ledgers, strict=True):
                ledger.place(replace(lot, quantity=reviewed * coming.order(policy, ledger)))
            since = np.where(reviewed, np.minimum(since, lot.promised), since)
            until = np.where(reviewed, period + schedule.end, until)
            next_review = np.where(reviewed, period + coming.problem.terms.review_period, next_review)
            coming = next(rounds, coming)
        if period > coming.period and period >= until.max():
            break
        counted = (since <= period) & (period < until)
        demand = np.nan_to_num(truth.sales[:, start + period]).astype(float)
        totals[:, period] = [_play_period(first.problem, ledger, demand, counted) for ledger in ledgers]
        if truth.in_stock is not None:
            counts["periods_out_of_stock"] += int((truth.in_stock[counted, start + period] <= 0.5).sum())
    return totals, counts


def _play_period(problem: OrderProblem, ledger: StockLedger, demand: Floats, counted: Flags) -> Floats:
    (underage, overage), outcome = unit_costs(problem), ledger.sell(demand)
    carried = problem.terms.carried
    waste = np.nan_to_num(problem.terms.unit_cost) if carried else overage
    costs = overage * outcome.stock * carried, underage * outcome.waiting, waste * outcome.wasted
    return np.array([*costs, demand, outcome.unmet, outcome.wasted, outcome.stock, counted])[:, counted].sum(axis=1)


def _round(script: Script, shard: int, truth: Panel, first: int, run: Result) -> Round:
    assert script.job.stock is not None
    panel = truth.until(first, truth.timeline.horizon)
    labels = panel.ids[list(panel.keys)].with_columns(level=pl.lit(level_name(panel.keys)))
    demand = published_demand(run, script.dataset, shard, labels, panel.timeline.horizon)
    problem, _ = read_problem(script.job.stock, Listings.of(panel), demand, script.dataset.inventory(shard), None)
    return Round(script.job.stock, first - script.firsts[0], panel, problem)


def _opening_stock(first: Round) -> Lot:
    """Every policy starts with the recent average for the lead time and one period more."""
    problem, now = first.problem, np.zeros(len(first.panel), int)
    quantity = moving_average(first.panel)[0] * (problem.schedule.arrival + 1) * problem.terms.carried
    quantity = np.where(problem.demand.whole, np.round(quantity), quantity)
    return Lot(quantity, now, now, np.nan_to_num(problem.terms.shelf_life - 1, nan=np.inf, posinf=np.inf))


def _empty_lot(round_: Round) -> Lot:
    problem = round_.problem
    promised = round_.period + problem.schedule.arrival
    arrival = np.maximum(promised + _delays(round_), round_.period)
    life = problem.terms.shelf_life if problem.terms.carried else problem.schedule.cover
    return Lot(np.zeros(len(arrival)), promised, arrival, np.where(np.isnan(life), np.inf, arrival + life - 1))


def _delays(round_: Round) -> Ints:
    """Normal, and the same for every policy and in every sharding."""
    labels = round_.panel.ids[list(round_.panel.keys)].with_columns(_round=pl.lit(round_.period))
    uniforms = ((stable_hash(labels) >> np.uint64(12)) + 0.5) / 2**52
    return np.round(special.ndtri(uniforms) * round_.problem.terms.lead_time_sd).astype(int)
