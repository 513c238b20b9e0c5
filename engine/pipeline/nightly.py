"""The nightly job: its stages, in order."""

import datetime as dt
from pathlib import Path

from engine import InputError
from engine.data.ingest import ingest, input_fingerprints
from engine.data.sources.fetch import fetched, snapshots
from engine.evaluation.monitoring import recalibrate
from engine.job import Job
from engine.pipeline.decide import decide
from engine.pipeline.effort import with_affordable_defaults
from engine.pipeline.fit import fit
from engine.pipeline.gate import find_precedent, review
from engine.pipeline.overrides import read_overrides
from engine.pipeline.predict import predict
from engine.pipeline.publish import publish
from engine.pipeline.reconcile import reconcile
from engine.pipeline.reuse import for_fitting, load_model, model_name, save_model
from engine.pipeline.summaries import summarise_run
from engine.pipeline.survey import survey
from engine.results import Result
from engine.runtime import Progress, Workspace, open_workspace
from engine.supply.chain import read_chain
from engine.supply.horizon import periods_needed
from hierarchy import HierarchyError


def run(
    job: Job, out: str | Path, as_of: dt.date | None = None, *, report: bool = True, progress: Progress | None = None
) -> Result:
    job.forecast.check_models()
    with fetched(job, out, progress) as job:
        inputs = input_fingerprints(job)
        with open_workspace(job, out, repr((inputs, as_of, report)), progress) as work:
            try:
                draft = _forecast_and_order(job, inputs, as_of, work)
            except HierarchyError as error:
                raise InputError(str(error)) from None
            return publish(draft, job, work, report=report)


def _forecast_and_order(job: Job, inputs: dict[str, str], as_of: dt.date | None, work: Workspace) -> Result:
    """A whole run, which nobody can see until it is published."""
    ordering = periods_needed(job)
    dataset = ingest(job, work, as_of, periods_ahead(job, ordering))
    planned = read_overrides(job, dataset.timeline)
    context, surveyed = survey(job, dataset, work)
    context = with_affordable_defaults(context)
    chain = read_chain(job, dataset, ordering, surveyed.links)

    name, reuse = model_name(context, inputs, work.cache), job.run.reuse_models_days > 0
    model = load_model(name, context, work)
    model = model or work.phase("fit", fit, for_fitting(context), surveyed, work.cache if reuse else work.scratch, work)
    forecasts = work.phase("forecast", predict, model, context, surveyed, work)
    reconciliation = reconcile(context, forecasts, planned.overrides, work)
    precedent = find_precedent(job, dataset, work)
    on_trial = precedent.new_periods if job.run.gate else 0
    published = precedent.published if job.monitor.recalibrate else None
    widenings = recalibrate(published, dataset.timeline) if published else {}
    widened = model.widened({level: widening.factor for level, widening in widenings.items()})
    decisions = decide(context, widened, forecasts, reconciliation, chain, on_trial, work)

    counts, notes = planned.findings(reconciliation.adjustment)
    manifest = summarise_run(context, model, widenings, forecasts, decisions, counts, work)
    manifest |= {
        "place": chain.place,
        "stores": chain.stores,
        "ordering_periods": ordering,
        "notes": manifest["notes"] + notes,
    }
    manifest |= {"snapshots": snapshots(job)}
    draft = Result(
        work.output,
        manifest
        | {"inputs": inputs, "reconciliation": reconciliation.solutions[0].reason | model.bands[0].reconciliation},
    )
    draft = review(draft, job, dataset, as_of, precedent, decisions.feeds, work) if job.run.gate else draft
    if reuse and not draft.manifest.get("held"):
        save_model(model, name, work)
    return draft


def periods_ahead(job: Job, ordering: int) -> int:
    """The job's horizon, or the periods that ordering needs if those are more."""
    return max(job.forecast.horizon, ordering)
