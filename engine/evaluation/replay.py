"""Plays the job's ordering policy against recorded demand, beside simple rules, and counts the cost of each."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.dataset import Dataset
from engine.evaluation.past_runs import NightlyRun, changed, hindsight, last_day_before
from engine.evaluation.replay_rules import RULES
from engine.evaluation.replay_shard import MEASURES, Script, play_shard
from engine.job import Job
from engine.panel.arrays import Floats
from engine.results import Result
from engine.runtime import Progress
from engine.supply import periods_needed
from engine.supply.position import aligned
from engine.supply.schedule import EVERY_DAY, plan_schedule
from engine.supply.terms import resolve_terms

QUANTILES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MOST_ROUNDS = 366
REFIT_DAYS = 28
NOTES = {
    "series_without_costs": "{:,} series have no costs, so their target stands in for them.",
    "periods_out_of_stock": "In {:,} periods a series was out of stock: its sales count as its demand.",
}


@dataclass(frozen=True)
class Replay:
    summary: pl.DataFrame
    """A row per `policy`: "shelfcast", then "periods_of_cover", "safety_stock" and "mean".

    `cost` is `holding_cost + shortage_cost + waste_cost`. `demand`, `lost_units`, `wasted_units` and `mean_stock` are
    in units. `fill_rate` is the share of demand met from stock, and `turns` a year's sales over the mean stock.
    `saving` is what Shelfcast saves against the row's policy, and `saving_share` that over the row's cost.
    """
    by_quantile: pl.DataFrame
    """The same columns for Shelfcast's policy at a fixed service level, with `quantile` in place of `policy`."""
    by_period: pl.DataFrame
    """`policy`, `date`, `cost`, `lost_units` and `stock`, for the policies of the summary."""
    origins: list[dt.date]
    series: int
    in_money: bool
    """False if some series have no costs. They count 1 for a unit held, and what their target implies for one short."""
    notes: list[str]
    counts: Counter[str]


def replay(
    nightly: NightlyRun,
    job: Job,
    as_of: dt.date | None = None,
    rounds: int = 8,
    *,
    quantiles: Sequence[float] = QUANTILES,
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
    notes = ["Budgets and capacities are not applied in a replay."] if job.stock.limits else []
    job = _for_replay(job, rounds)
    with hindsight(job, folder, None, periods_needed(job)) as (dataset, work, out):
        firsts = _first_periods(job, dataset, as_of, rounds)
        runs: list[Result] = []
        for first in firsts:
            if progress:
                progress("replay", len(runs), rounds)
            runs.append(nightly(job, out, last_day_before(dataset.timeline, first), report=False))
        script = Script(job, dataset, firsts, runs, sorted(set(quantiles)))
        played = list(work.map("replay", play_shard, dataset.shards, script))
    if progress:
        progress("replay", rounds, rounds)
    counts = sum((counts for _, counts in played), Counter[str]())
    return _summarise(script, np.sum([totals for totals, _ in played], axis=0), counts, notes)


def _for_replay(job: Job, rounds: int) -> Job:
    """Tonight's open orders and overrides have no place in the past."""
    reuse = job.run.reuse_models_days if "reuse_models_days" in job.run.model_fields_set else REFIT_DAYS
    return changed(
        job,
        stock={"open_orders": None, "limits": []},
        forecast={"quantiles": [0.5]},
        hierarchy={"overrides": None},
        run={"keep": rounds, "gate": False, "reuse_models_days": reuse},
    )


def _first_periods(job: Job, dataset: Dataset, as_of: dt.date | None, rounds: int) -> list[int]:
    """The period after each origin. Origins are as far apart as the review periods and order days allow."""
    assert job.stock is not None
    timeline, step, days, reach = dataset.timeline, 0, 0, 0
    for shard in dataset.shards:
        ids, table = dataset.ids(shard), dataset.inventory(shard)
        terms = resolve_terms(job.stock, ids, None if table is None else aligned(table, ids, dataset.keys), Counter())
        step = np.gcd.reduce(terms.review_period.astype(int), initial=step)
        days = np.bitwise_or.reduce(np.nan_to_num(terms.order_days, nan=EVERY_DAY).astype(int), initial=days)
        week = (timeline.until(max(timeline.history - back, 1), 1) for back in range(7))
        reach = max(reach, *(plan_schedule(terms, earlier).end.max() for earlier in week))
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


def _summarise(script: Script, totals: Floats, counts: Counter[str], notes: list[str]) -> Replay:
    """`totals` is `(policies, periods, measures)`."""
    timeline, names = script.dataset.timeline, ["shelfcast", *RULES]
    counted = np.flatnonzero(totals[0, :, MEASURES.index("series")])
    cost = pl.col("holding_cost") + pl.col("shortage_cost") + pl.col("waste_cost")
    periods = pl.DataFrame(totals[:, counted].reshape(-1, len(MEASURES)), list(MEASURES), orient="row").with_columns(
        row=np.repeat(np.arange(len(totals)), len(counted)),
        date=timeline.dates.gather(np.tile(script.firsts[0] + counted, len(totals))),
        cost=cost,
    )
    sold, saving = pl.col("demand") - pl.col("lost_units"), pl.col("cost") - pl.col("cost").first()
    sums = periods.group_by("row").agg(pl.col("cost", *MEASURES).sum()).sort("row")
    figures = sums.select(
        *("cost", "holding_cost", "shortage_cost", "waste_cost", "demand", "lost_units", "wasted_units"),
        fill_rate=sold / pl.col("demand"),
        mean_stock=pl.col("stock") / len(counted),
        turns=pl.when(pl.col("stock") > 0).then(sold * timeline.calendar.periods_in_year / pl.col("stock")),
        saving=saving,
        saving_share=pl.when(pl.col("cost") > 0).then(saving / pl.col("cost")),
    ).fill_nan(None)
    by_period = periods.filter(pl.col("row") < len(names)).select(
        pl.col("row").replace_strict(dict(enumerate(names))).alias("policy"), "date", "cost", "lost_units", "stock"
    )
    notes = [*notes, *(note.format(counts[name]) for name, note in NOTES.items() if counts[name])]
    return Replay(
        summary=figures.head(len(names)).insert_column(0, pl.Series("policy", names)),
        by_quantile=figures.slice(len(names)).insert_column(0, pl.Series("quantile", script.quantiles, pl.Float64)),
        by_period=by_period,
        origins=[timeline.dates[first - 1] for first in script.firsts],
        series=script.dataset.series,
        in_money=not counts["series_without_costs"],
        notes=notes,
        counts=+counts,
    )
