"""The nightly job: its stages, in order."""

import datetime as dt
from pathlib import Path
from typing import Any

from engine import InputError
from engine.data.ingest import ingest, input_fingerprints
from engine.evaluation.monitoring import monitor
from engine.job import Job
from engine.pipeline.aggregates import forecast_levels
from engine.pipeline.decide import decide
from engine.pipeline.fit import fit
from engine.pipeline.forecast import forecast_leaves
from engine.pipeline.importance import permutation_importance
from engine.pipeline.lessons import learn, recall, retain
from engine.pipeline.overrides import read_overrides
from engine.pipeline.publish import describe, write_summaries
from engine.pipeline.reconcile import reconcile
from engine.pipeline.survey import survey
from engine.report import write_report
from engine.results import Result, open_run
from engine.runtime import Progress, Workspace, open_workspace
from engine.supply import periods_needed
from hierarchy import HierarchyError


def run(
    job: Job, out: str | Path, as_of: dt.date | None = None, *, report: bool = True, progress: Progress | None = None
) -> Result:
    inputs = input_fingerprints(job)
    with open_workspace(job, out, repr((inputs, as_of, report)), progress) as work:
        try:
            draft = Result(work.output, _forecast_and_order(job, work, as_of, report) | {"inputs": inputs})
        except HierarchyError as error:
            raise InputError(str(error)) from None
        with work.stage("monitor"):
            alerts = monitor(draft, work.earlier, job.monitor)
        if report:
            with work.stage("report"):
                write_report(draft)
        return open_run(work.publish(draft.manifest | {"new_alerts": [a.message for a in alerts if a.new]}))


def _forecast_and_order(job: Job, work: Workspace, as_of: dt.date | None, report: bool) -> dict[str, Any]:
    """Writes the run's tables, and returns its manifest."""
    dataset = ingest(job, work, as_of, periods_ahead(job))
    overrides, counts = read_overrides(job, dataset.timeline)
    surveyed, sample = survey(job, dataset, work)
    forecaster = fit(surveyed, sample, work)
    context, lessons = recall(surveyed, forecaster, work)
    base = forecast_leaves(context, forecaster, work)
    aggregates = forecast_levels(context, base.sums, sample, lessons.ensembles if lessons else None, work)
    reconciliation = reconcile(context, aggregates.evidence, overrides, work)
    lessons = lessons or learn(context, base, aggregates, reconciliation.solution, work)
    decisions = decide(context, reconciliation, lessons.calibrations.by_level, aggregates.estimate, base.sums, work)
    with work.stage("publish"):
        retain(lessons, context, forecaster, work)
        accuracy = lessons.calibrations.accuracy
        importance = permutation_importance(sample, forecaster.lens, surveyed.origins) if report else None
        write_summaries(context, forecaster, base, decisions, accuracy=accuracy, importance=importance)
    manifest = describe(context, forecaster, lessons, counts + base.counts + decisions.counts)
    return manifest | {"reconciliation": reconciliation.solution.reason}


def periods_ahead(job: Job) -> int:
    """The job's horizon, or further where ordering needs it."""
    return max(job.forecast.horizon, periods_needed(job) if job.stock else 0)
