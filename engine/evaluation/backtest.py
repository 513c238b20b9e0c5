"""Walk-forward accuracy: the whole job at past origins, scored against the sales that followed."""

import datetime as dt
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import polars as pl

from engine import InputError
from engine.evaluation.backtest_result import Backtest
from engine.evaluation.backtest_scores import Folds, score
from engine.evaluation.past_runs import NightlyRun, changed, hindsight, last_day_before
from engine.job import Job
from engine.metrics.figures import BASELINES, figures
from engine.models import registry
from engine.panel.timeline import Timeline
from engine.results import Result
from engine.runtime import Progress

OWN = "forecast"
FOLDS = 4
MOST_FOLDS = 366
IN_UNITS = ("mae", "rmse", "pinball")


def backtest(
    nightly: NightlyRun,
    job: Job,
    as_of: dt.date | None = None,
    folds: int | None = None,
    step: int | None = None,
    window: int | None = None,
    models: Sequence[str] | None = None,
    *,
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
    window = window or job.data.history
    jobs = _jobs(job, models or [], window)
    report = progress or (lambda stage, done, total: None)
    with hindsight(changed(jobs[OWN], data={"history": None}), folder, as_of, 0) as (dataset, work, out):
        timeline = dataset.timeline
        firsts = _first_periods(timeline, job.forecast.horizon, folds, step)
        runs: dict[tuple[str, int], Result] = {}
        total = len(jobs) * len(firsts)
        for name, first in product(jobs, firsts):
            report("backtest", len(runs), total)
            fold = changed(jobs[name], run={"keep": total, "gate": False})
            runs[name, first] = nightly(fold, out, last_day_before(timeline, first), report=False)
        report("backtest", total, total)
        plan = Folds(firsts, job.forecast.horizon, window, job.forecast.quantiles, runs)
        sums = score(plan, dataset, job.aggregate_levels, work)
    if sums.is_empty():
        raise InputError(f"No sales were observed after {timeline.dates[firsts[0] - 1]}. Give an earlier --as-of.")
    by_level = figures(sums, ["level"])
    return Backtest(
        summary=by_level.group_by("model", maintain_order=True).agg(
            pl.sum("count"), pl.exclude("level", "count", *IN_UNITS).mean()
        ),
        by_level=by_level,
        by_horizon=figures(sums, ["level", "step"]),
        by_fold=figures(sums, ["level", "origin"]),
        by_class=figures(sums, ["level", "demand_class"]),
        sums=sums,
        origins=[timeline.dates[first - 1] for first in firsts],
        horizon=job.forecast.horizon,
        frequency=timeline.frequency,
        window=window,
        series=dataset.series,
        notes=_notes(job),
    )


def _jobs(job: Job, models: Sequence[str], window: int | None) -> dict[str, Job]:
    """By the model's name. Tonight's stock and overrides have no place in the past."""
    job = job.model_copy(update=dict.fromkeys(("stock", "network", "purchasing")))
    own = changed(job, data={"history": window}, forecast={"quantiles": [0.5]}, hierarchy={"overrides": None})
    alone = {
        name: changed(own, forecast={"models": [name], "aggregate_models": [name], "level_models": {}})
        for name in map(registry.check, models)
        if name not in BASELINES
    }
    return {OWN: own} | alone


def _first_periods(timeline: Timeline, horizon: int, folds: int | None, step: int | None) -> list[int]:
    """The period after each origin."""
    possible = range(timeline.history - horizon, 0, -(step or horizon))
    folds = folds or max(sum(first >= timeline.history / 2 for first in possible[:FOLDS]), 1)
    if len(possible) < folds:
        raise InputError(
            f"The sales have {timeline.history:,} periods up to {timeline.origin}, which leaves room for "
            f"{len(possible)} of the {folds} folds with a horizon of {horizon}. "
            "Give fewer folds, a shorter step or a shorter horizon."
        )
    return sorted(possible[:folds])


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
