"""Cheap fingerprints of a job's inputs, which change whenever a file does."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from engine.job import Job
from engine.job.section import Source
from engine.readers import open_sales, open_table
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
    for name, declared in type(section).__annotations__.items():
        value = getattr(section, name, None)
        if isinstance(value, BaseModel):
            yield from _sources(value, f"{prefix}{name}.")
        elif declared == list[Source]:
            yield from ((f"{prefix}{name}[{place}]", source) for place, source in enumerate(value or ()))
        elif declared in (Source, Source | None) and value is not None:
            yield prefix + name, value
