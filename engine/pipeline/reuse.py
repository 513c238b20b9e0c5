"""Keep a fitted model for later nights, under a key made of everything that it was fitted with."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from engine.job import Job
from engine.job.monitor import Monitor
from engine.job.run import Run
from engine.pipeline.fitted_model import FittedModel
from engine.pipeline.survey import Context
from engine.runtime import Store, Workspace
from engine.runtime.checksums import checksum
from engine.runtime.fingerprint import digest
from engine.runtime.store import stored_in

_NIGHTLY: dict[str, Any] = {
    "data": {"sales": "", "tables": [], "lifecycle": None, "corrections": []},
    "forecast": {"horizon": 1, "quantiles": []},
    "hierarchy": {"overrides": None},
    "launches": {"predecessors": None},
    "stock": None,
    "network": None,
    "purchasing": None,
    "monitor": Monitor(),
    "output": None,
    "run": Run(),
}
"""Settings that change from night to night, with blanks. `fit` sees only the blanks, so it cannot depend on them."""


def for_fitting(context: Context) -> Context:
    job: Job = context.job
    sections = {
        name: getattr(job, name).model_copy(update=blank) if isinstance(blank, dict) else blank
        for name, blank in _NIGHTLY.items()
    }
    return replace(context, job=job.model_copy(update=sections))


def model_name(context: Context, inputs: Mapping[str, str], cache: Store) -> str:
    """`inputs` are the fingerprints of the job's tables, by setting."""
    dataset = context.dataset
    tables = {setting: mark for setting, mark in inputs.items() if setting.partition(".")[0] not in _NIGHTLY}
    facts = (tables, dataset.drivers, dataset.timeline.frequency, dataset.divisions, str(cache.folder))
    return f"models/{digest(for_fitting(context).job.model_dump_json(), repr(facts))}"


def load_model(name: str, context: Context, work: Workspace) -> FittedModel | None:
    """The kept model, if it is young enough and reaches far enough."""
    days, bands = context.job.run.reuse_models_days, len(context.bands)
    if not days or not (kept := work.cache.load_checked(name)):
        return None
    model: FittedModel = kept[0]
    age = (context.dataset.timeline.origin - model.leaves.origin).days
    return replace(model, bands=model.bands[:bands]) if 0 <= age <= days and len(model.bands) >= bands else None


def save_model(model: FittedModel, name: str, work: Workspace) -> None:
    work.cache.save_checked(name, model, {str(path): checksum(path) for path in stored_in(model)})
    work.cache.keep(name)
    work.cache.keep(model.folder)
