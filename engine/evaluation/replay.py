"""Plays the job's ordering policy against recorded demand, beside simple rules, and counts the cost of each."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.dataset import Dataset
from engine.data.readers import open_table
from engine.evaluation.past_runs import NightlyRun, changed, hindsight, last_day_before
from engine.evaluation.replay_loop import play_world
from engine.evaluation.replay_rounds import Script
from engine.evaluation.replay_summary import Replay, summarise
from engine.forecasting.assortment import read_links
from engine.job import Job
from engine.job.section import Source
from engine.job.stock import Terms
from engine.panel.calendar import WEEKDAYS
from engine.panel.timeline import Timeline
from engine.results import Result
from engine.runtime import Progress
from engine.supply.chain import SupplyChain, read_chain
from engine.supply.horizon import periods_needed
from engine.supply.position import aligned
from engine.supply.schedule import EVERY_DAY, plan_schedule
from engine.supply.terms import resolve_terms

QUANTILES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MOST_ROUNDS = 366
REFIT_DAYS = 28


def replay(
    nightly: NightlyRun,
    job: Job,
    as_of: dt.date | None = None,
    rounds: int = 8,
    *,
    quantiles: Sequence[float] = QUANTILES,
    actual_orders: Source | None = None,
    folder: str | Path | None = None,
    progress: Progress | None = None,
) -> Replay:
    """Orders `rounds` times, from `as_of`. By default, the last order is sold just as the sales end.

    The forecasts go to a temporary folder. On a cluster, give a `folder` that every node can reach.
    """
    if job.stock is None:
        raise InputError("A replay needs the job's [stock] section, with costs or a service level.")
    if not 1 <= rounds <= MOST_ROUNDS:
        raise InputError(f"A replay has from 1 to {MOST_ROUNDS} rounds. Got {rounds}.")
    if not all(0 < quantile < 1 for quantile in quantiles):
        raise InputError(f"A replay's quantiles lie between 0 and 1. Got {list(quantiles)}.")
    notes = ["A predecessor's stock is not sold through in a replay."] if job.launches.predecessors is not None else []
    job = _for_replay(job, rounds)
    periods = periods_needed(job)
    with hindsight(job, folder, None, periods) as (dataset, work, out):
        chain = read_chain(job, dataset, periods, read_links(job.launches, job.data).clear())
        firsts = _first_periods(chain, dataset, as_of, rounds)
        placed = None if actual_orders is None else _read_orders(actual_orders, job, dataset.timeline, firsts[0])
        runs: list[Result] = []
        for first in firsts:
            if progress:
                progress("replay", len(runs), rounds)
            runs.append(nightly(_forecast_only(job), out, last_day_before(dataset.timeline, first), report=False))
        script = Script(chain, dataset, firsts, runs, sorted(set(quantiles)), placed)
        played = list(work.map("replay", play_world, script.worlds, script))
    if progress:
        progress("replay", rounds, rounds)
    counts = sum((counts for _, counts in played), Counter[str]())
    return summarise(script, np.sum([totals for totals, _ in played], axis=0), counts, notes)


def _for_replay(job: Job, rounds: int) -> Job:
    """Tonight's open orders and overrides have no place in the past."""
    reuse = job.run.reuse_models_days if "reuse_models_days" in job.run.model_fields_set else REFIT_DAYS
    return changed(
        job,
        stock={"open_orders": None, "plan_horizon": 1},
        forecast={"quantiles": [0.5]},
        hierarchy={"overrides": None},
        run={"keep": rounds, "gate": False, "reuse_models_days": reuse},
        monitor={"recalibrate": False},
    )


def _forecast_only(job: Job) -> Job:
    """The replay places the orders itself."""
    return changed(job, stock={"limits": []}).model_copy(update={"purchasing": None})


def _read_orders(source: Source, job: Job, timeline: Timeline, first: int) -> pl.DataFrame:
    """As `Script.actual_orders`. An order is placed at the end of the period that holds its date."""
    table = open_table(source, job.data, keyed=True)
    date = job.data.date if table.has(job.data.date) and not table.has("date") else "date"
    rows = table.read({**dict.fromkeys(job.data.keys, "id"), date: "date", "quantity": "number"}).drop_nulls()
    if (rows["quantity"] < 0).any():
        raise InputError(f'{table.name}: "quantity" is negative in some rows. Give only what was ordered.')
    ends = pl.Series([last_day_before(timeline, period) for period in range(max(first - 1, 1), timeline.history + 1)])
    period = ends.search_sorted(rows.get_column(date)).cast(pl.Int64) - (first > 1)
    if not period.is_between(0, timeline.history - first - 1).any():
        raise InputError(
            f"{table.name} has no order between {timeline.dates[first - 1]} and {timeline.origin}, the dates replayed."
        )
    keys = [rows.get_column(key).cast(pl.String) for key in job.data.keys]
    return pl.DataFrame([*keys, rows["quantity"], period.alias("period")])


def _first_periods(chain: SupplyChain, dataset: Dataset, as_of: dt.date | None, rounds: int) -> list[int]:
    """The period after each origin. Origins are as far apart as the review periods and order days allow."""
    timeline, step, days, reach = dataset.timeline, 0, 0, 0
    for shard in dataset.shards:
        ids, table = dataset.ids(shard), dataset.inventory(shard)
        terms = resolve_terms(chain.stock, ids, None if table is None else aligned(table, ids, dataset.keys), Counter())
        step = np.gcd.reduce(terms.review_period.astype(int), initial=step)
        days = np.bitwise_or.reduce(np.nan_to_num(terms.order_days, nan=EVERY_DAY).astype(int), initial=days)
        week = (timeline.until(max(timeline.history - back, 1), 1) for back in range(7))
        reach = max(reach, *(plan_schedule(terms, earlier).end.max() for earlier in week))
    if chain.sources:
        # A warehouse may order on a day on which no store does.
        weekdays = [terms.order_days or () for terms in (chain.stock, *chain.stock.rules)]
        if chain.inventory is not None and "order_days" in chain.inventory.columns:
            weekdays += [
                Terms(order_days=text).order_days or () for text in chain.inventory["order_days"].drop_nulls().unique()
            ]
        days |= sum(1 << WEEKDAYS.index(day) for day in {day for named in weekdays for day in named})
    ordering = (days >> (timeline.dates.dt.weekday().to_numpy() - 1) & 1).astype(bool)
    usable = np.flatnonzero(ordering[: max(timeline.history - reach, 0)]) + 1
    step = step if days == EVERY_DAY else 1
    if as_of is None:
        firsts = usable[::-step][:rounds][::-1]
    else:
        firsts = usable[usable >= max(int((timeline.dates <= as_of).sum()), 1)][::step][:rounds]
    if len(firsts) < rounds:
        raise InputError(
            f"The sales end on {timeline.origin}, which leaves room for {len(firsts)} of the {rounds} rounds: each "
            f"order needs {reach} later periods to arrive and be sold. Give fewer rounds, or an earlier --as-of."
        )
    return firsts.tolist()
