"""What a backtest runs: which jobs, and from which origins."""

from collections.abc import Mapping, Sequence
from typing import Any

from engine import InputError
from engine.evaluation.current import CURRENT, CurrentForecasts
from engine.evaluation.past_runs import changed
from engine.job import Job, load_job
from engine.job.section import listed
from engine.metrics.figures import BASELINES
from engine.models import registry
from engine.models.objects import told_apart
from engine.panel.timeline import Timeline

OWN = "forecast"
FOLDS = 4


def contenders(
    job: Job, models: Sequence[Any], compare: Mapping[str, Mapping[str, Any]], window: int | None
) -> dict[str, Job]:
    """By the name under which each is scored. The job's own comes first."""
    reserved = (OWN, CURRENT, *BASELINES)
    jobs = {OWN: _for_the_past(job, window)}
    for name in told_apart(list(map(registry.check, listed(models))), reserved):
        if name not in BASELINES:
            alone = {"models": [name], "aggregate_models": [name], "level_models": {}}
            jobs[str(name)] = changed(jobs[OWN], forecast=alone)
    if not isinstance(compare, Mapping) or not all(isinstance(each, Mapping) for each in compare.values()):
        raise InputError('compare gives settings a name, as in {"simple": {"forecast.ensemble": "simple"}}.')
    for name, settings in compare.items():
        if name in (*jobs, *reserved):
            raise InputError(f'The backtest has a model called "{name}" already. Give the settings another name.')
        jobs[str(name)] = other = _for_the_past(load_job(job, settings), window)
        if unlike := [setting for setting, value in _scored(other).items() if value != _scored(job)[setting]]:
            raise InputError(f'"{name}" changes {unlike[0]}, and so what is scored. Run a backtest of its own.')
    for each in jobs.values():
        each.forecast.check_models()
    return jobs


def _for_the_past(job: Job, window: int | None) -> Job:
    """Tonight's stock and overrides have no place there."""
    job = job.model_copy(update=dict.fromkeys(("stock", "network", "purchasing", "output")))
    history = {"history": window or job.data.history}
    return changed(job, data=history, forecast={"quantiles": [0.5]}, hierarchy={"overrides": None})


def _scored(job: Job) -> dict[str, Any]:
    data = {f"data.{name}": getattr(job.data, name) for name in ("keys", "target", "frequency", "week_start")}
    return data | {"forecast.horizon": job.forecast.horizon, "hierarchy.levels": job.aggregate_levels}


def first_periods(
    timeline: Timeline, horizon: int, folds: int | None, step: int | None, current: CurrentForecasts | None
) -> list[int]:
    """The period after each origin. With a current system, the origins are among its own."""
    last, possible = timeline.history - horizon, list[int]()
    for first in reversed(current.first_periods() if current else range(last + 1)):
        if 0 < first <= (possible[-1] - (step or horizon) if possible else last):
            possible.append(first)
    folds = folds or max(sum(first >= timeline.history / 2 for first in possible[:FOLDS]), 1)
    if len(possible) < folds:
        theirs = f"With the origins in {current.table.name}, that" if current else "That"
        raise InputError(
            f"The sales have {timeline.history:,} periods up to {timeline.origin}. {theirs} leaves room for "
            f"{len(possible)} of the {folds} folds with a horizon of {horizon}. "
            "Give fewer folds, a shorter step or a shorter horizon."
        )
    return sorted(possible[:folds])
