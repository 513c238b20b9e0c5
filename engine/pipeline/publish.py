"""Publish: score earlier nights, draw the report, and make the run the latest, unless the gate holds it."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from upath import UPath

from engine import HeldError, InputError
from engine.evaluation.monitoring import monitor
from engine.job import Job
from engine.pipeline.load import loading, output_of
from engine.report import write_report
from engine.results import Result, open_run
from engine.runtime import Workspace, history
from engine.runtime.files import as_path
from engine.runtime.workspace import locked


def publish(draft: Result, job: Job, work: Workspace, *, report: bool) -> Result:
    """A held run is made whole too, so that releasing it is one step. No later night reads it until then."""
    held = [f"Held before publishing: {fault['message']}" for fault in draft.manifest.get("held", ())]
    draft = replace(draft, manifest=draft.manifest | {"notes": held + draft.manifest["notes"]})
    with work.stage("monitor"):
        alerts = monitor(draft, work.earlier, job.monitor)
    if report:
        with work.stage("report"):
            write_report(draft)
    manifest = draft.manifest | {"new_alerts": [alert.message for alert in alerts if alert.new]}
    if held:
        raise HeldError(open_run(work.hold(manifest | {"job_file": job.output and job.output.job_file})))
    with ExitStack() as transaction:
        if job.output:
            with work.stage("load"):
                transaction.enter_context(loading(draft, job.output))
        return open_run(work.publish(manifest))


def release(out: str | Path | UPath) -> Result:
    """`out` is an output folder whose newest run is held, or the folder of any held run."""
    given = as_path(out)
    root = given.parent.parent if history.is_held(given) and given.parent.name == "runs" else given
    nothing = InputError(f"{out} has no held night to release. Give the folder that `shelfcast run --out` wrote.")
    if not (root / "runs").is_dir():
        raise nothing
    with locked(root):
        if (folder := history.waiting(root) if root == given else given) is None:
            raise nothing
        manifest = (held := open_run(folder)).manifest
        released = {"at": datetime.now(UTC).isoformat(timespec="seconds"), "reasons": manifest["held"]}
        with loading(held, output_of(held)):
            history.write_manifest(folder, manifest | {"held": [], "released": released})
            try:
                folder = history.make_latest(root, folder)
            except BaseException:
                history.write_manifest(folder, manifest)
                raise
        return open_run(folder)
