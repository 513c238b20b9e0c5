"""Cheap fingerprints of a job's inputs, which change whenever a file does."""

from collections.abc import Iterator
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel

from engine.data.readers import open_sales, open_table
from engine.job import Job
from engine.job.section import Source
from engine.runtime.fingerprint import digest


def input_fingerprints(job: Job) -> dict[str, str]:
    """For every table that the job names, by its setting: `data.sales`, `data.tables[0]`, `stock.inventory`."""
    fingerprints = {}
    for setting, source in _sources(job, ""):
        table = open_sales(job.data) if setting == "data.sales" else open_table(source, job.data)
        fingerprints[setting] = digest(*(text for part in table.parts for text in (part.name, part.fingerprint)))
    return fingerprints


def _sources(section: BaseModel, prefix: str) -> Iterator[tuple[str, Any]]:
    """Found by their type, so that a new setting cannot be forgotten here."""
    for name, declared in get_type_hints(type(section), include_extras=True).items():
        value = getattr(section, name) if name in type(section).model_fields else None
        if isinstance(value, BaseModel):
            yield from _sources(value, f"{prefix}{name}.")
        elif isinstance(value, list) and _holds_source(declared):
            yield from ((f"{prefix}{name}[{place}]", source) for place, source in enumerate(value))
        elif value is not None and _holds_source(declared):
            yield prefix + name, value


def _holds_source(declared: Any) -> bool:
    return declared == Source or any(map(_holds_source, get_args(declared)))
