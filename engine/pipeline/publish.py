"""Publish: score earlier nights, draw the report, and make the run the latest."""

from engine.evaluation.monitoring import monitor
from engine.job import Job
from engine.report import write_report
from engine.results import Result, open_run
from engine.runtime import Workspace


def publish(draft: Result, job: Job, work: Workspace, *, report: bool) -> Result:
    with work.stage("monitor"):
        alerts = monitor(draft, work.earlier, job.monitor)
    if report:
        with work.stage("report"):
            write_report(draft)
    return open_run(work.publish(draft.manifest | {"new_alerts": [alert.message for alert in alerts if alert.new]}))
