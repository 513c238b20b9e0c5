"""Cheap fingerprints of a job's inputs, which change whenever a file does."""

from engine.data.readers import open_sales, open_table
from engine.job import Job
from engine.job.sources import sources
from engine.runtime.fingerprint import digest


def input_fingerprints(job: Job) -> dict[str, str]:
    """For every table that the job names, by its setting: `data.sales`, `data.tables[0]`, `stock.inventory`."""
    fingerprints = {}
    for setting, source in sources(job):
        table = open_sales(job.data) if setting == "data.sales" else open_table(source, job.data)
        fingerprints[setting] = digest(*(text for part in table.parts for text in (part.name, part.fingerprint)))
    return fingerprints
