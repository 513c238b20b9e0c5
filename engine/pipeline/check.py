"""`check`: all that a night would find wrong before it forecasts."""

import datetime as dt

from engine.data.ingest import Dataset, input_fingerprints
from engine.data.ingest.check import Check
from engine.data.ingest.check import check as check_tables
from engine.job import Job
from engine.pipeline.gate import preview
from engine.pipeline.nightly import periods_ahead
from engine.pipeline.overrides import refuse_stray_overrides
from engine.runtime import Workspace
from engine.supply.horizon import periods_needed


def check(job: Job, as_of: dt.date | None) -> Check:
    def inspect(dataset: Dataset, work: Workspace) -> list[str]:
        refuse_stray_overrides(job, dataset)
        faults = preview(job, dataset, as_of, work) if job.run.gate else []
        return [f"This night would be held. {fault.message}" for fault in faults]

    job.forecast.check_models()
    input_fingerprints(job)  # Opens every table that the job names.
    return check_tables(job, as_of, periods_ahead(job, periods_needed(job)), inspect=inspect)
