"""Walk-forward accuracy: the whole job at past origins, scored against the sales that followed."""

import datetime as dt
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from engine import InputError
from engine.evaluation.backtest_current import deal
from engine.evaluation.backtest_plan import OWN, contenders, first_periods
from engine.evaluation.backtest_result import Backtest
from engine.evaluation.backtest_scores import Folds, score
from engine.evaluation.current import CurrentForecasts
from engine.evaluation.differences import differences
from engine.evaluation.past_runs import NightlyRun, changed, hindsight, last_day_before
from engine.job import Job
from engine.job.section import Source
from engine.metrics.figures import figures
from engine.results import Result
from engine.runtime import Progress

MOST_FOLDS = 366
IN_UNITS = ("mae", "rmse", "pinball")


def backtest(
    nightly: NightlyRun,
    job: Job,
    as_of: dt.date | None = None,
    folds: int | None = None,
    step: int | None = None,
    window: int | None = None,
    models: Sequence[Any] | None = None,
    *,
    compare: Mapping[str, Mapping[str, Any]] | None = None,
    current: Source | None = None,
    folder: str | Path | None = None,
    progress: Progress | None = None,
) -> Backtest:
    """The last fold's horizon ends at `as_of`, by default with the sales. Origins are `step` periods apart.

    `folds` is by default 4, or as many as leave half of the history. Each sees `window` periods, by default all.
    The runs go to a temporary folder. On a cluster, give a `folder` that every node can reach.
    """
    if folds is not None and not 1 <= folds <= MOST_FOLDS:
        raise InputError(f"A backtest has from 1 to {MOST_FOLDS} folds. Got {folds}.")
    for name, periods in (("step", step), ("window", window)):
        if periods is not None and periods < 1:
            raise InputError(f"A backtest's {name} is 1 period or more. Got {periods}.")
    jobs = contenders(job, models or [], compare or {}, window)
    window, horizon = jobs[OWN].data.history, job.forecast.horizon
    report = progress or (lambda stage, done, total: None)
    with hindsight(changed(jobs[OWN], data={"history": None}), folder, as_of, 0) as (dataset, work, out):
        timeline = dataset.timeline
        theirs = None if current is None else CurrentForecasts.open(current, job.data, timeline)
        firsts = first_periods(timeline, horizon, folds, step, theirs)
        dealt = deal(theirs, dataset, firsts, horizon, work.scratch) if theirs else None
        runs: dict[tuple[str, int], Result] = {}
        total = len(jobs) * len(firsts)
        for name, first in product(jobs, firsts):
            report("backtest", len(runs), total)
            fold = changed(jobs[name], run={"keep": total, "gate": False}, monitor={"recalibrate": False})
            runs[name, first] = nightly(fold, out, last_day_before(timeline, first), report=False)
        report("backtest", total, total)
        plan = Folds(firsts, horizon, window, job.forecast.quantiles, runs, dealt)
        sums = score(plan, dataset, job.aggregate_levels, work)
    if sums.is_empty():
        raise InputError(f"No sales were observed after {timeline.dates[firsts[0] - 1]}. Give an earlier --as-of.")
    by_level, by_fold = figures(sums, ["level"]), figures(sums, ["level", "origin"])
    origins = {timeline.dates[first - 1]: first for first in firsts}
    return Backtest(
        summary=by_level.group_by("model", maintain_order=True).agg(
            pl.sum("count"), pl.exclude("level", "count", *IN_UNITS).mean()
        ),
        by_level=by_level,
        by_horizon=figures(sums, ["level", "step"]),
        by_fold=by_fold,
        by_class=figures(sums, ["level", "demand_class"]),
        differences=differences(by_fold, OWN, origins, horizon),
        sums=sums,
        origins=list(origins),
        horizon=horizon,
        frequency=timeline.frequency,
        window=window,
        series=dataset.series,
        notes=_notes(job) + (dealt.notes if dealt else []),
    )


def _notes(job: Job) -> list[str]:
    notes = {
        "Overrides are not applied in a backtest.": job.hierarchy.overrides is not None,
        "Prices and drivers after each origin are taken as known, as they were recorded.": (
            job.data.price or job.data.drivers
        ),
        "A leaf is scored only when fully in stock. An aggregate's sales are scaled up for its stock-outs.": (
            job.data.in_stock
        ),
    }
    return [note for note, applies in notes.items() if applies]
